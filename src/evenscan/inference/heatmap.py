"""Render class activation maps as PNG overlays."""

import base64
import io
import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

HEATMAP_SIZE = 112  # pixels
MAX_OPACITY = 0.6
UNIFORM_INTENSITY = 0.5  # of a map that is the same at every position


def render_heatmap(
    activation_maps: NDArray[np.float32],
    class_index: int,
    heatmap_offset: float,
    is_multi_label: bool = False,
) -> str:
    """Render one class's activation map as an overlay to stretch over the image.

    Args:
        activation_maps: One image's maps, of shape (position_count, class_count). The positions
            form a square grid in row-major order.
        class_index: The class to explain.
        heatmap_offset: How far above and left of its grid cell's center each position's
            receptive field is centered, as a fraction of the image size.
        is_multi_label: Whether the classes are independent.

    Returns:
        A base64 RGBA PNG that is colored where the evidence for the class is above its mean over
        the image. It is never fully transparent: a constant map gives a uniform color.
    """
    class_map = activation_maps[:, class_index]
    # An activation that raises every logit equally does not change a softmax, so it is not
    # evidence.
    baseline = 0 if is_multi_label else activation_maps.mean(axis=1)
    grid_size = math.isqrt(len(activation_maps))
    evidence = (class_map - baseline).reshape(grid_size, -1)

    intensity = _normalize_evidence(_upsample_map(evidence, heatmap_offset))
    png_file = io.BytesIO()
    _apply_colormap(intensity).save(png_file, "PNG")
    return base64.b64encode(png_file.getvalue()).decode()


def _upsample_map(evidence: NDArray[np.float32], heatmap_offset: float) -> NDArray[np.float32]:
    """Resize a square map to `HEATMAP_SIZE`, shifted up and left by `heatmap_offset`."""
    grid_size = len(evidence)
    padded_map = Image.fromarray(np.pad(evidence, grid_size, "edge"))
    start = grid_size * (1 + heatmap_offset)
    end = start + grid_size
    resized_map = padded_map.resize(
        (HEATMAP_SIZE, HEATMAP_SIZE), Image.Resampling.BICUBIC, box=(start, start, end, end)
    )
    return np.asarray(resized_map)


def _normalize_evidence(evidence: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale a map so that its mean and lower values become 0, and its maximum becomes 1.

    The sign of the evidence has no meaning, because the maps lack the biases of the last layer,
    the calibration and the decision rule. The predicted class can be negative at every position.
    """
    if np.isclose(evidence.min(), evidence.max()):
        return np.full_like(evidence, UNIFORM_INTENSITY)
    excess = (evidence - evidence.mean()).clip(min=0)
    return np.asarray(excess / excess.max())


def _apply_colormap(intensity: NDArray[np.float32]) -> Image.Image:
    """Map intensities in [0, 1] to colors from transparent red to translucent yellow."""
    red = np.ones_like(intensity)
    green = intensity**2
    blue = np.zeros_like(intensity)
    alpha = MAX_OPACITY * intensity
    rgba = np.stack([red, green, blue, alpha], axis=-1)
    return Image.fromarray(np.rint(255 * rgba).astype(np.uint8))
