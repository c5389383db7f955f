"""Data augmentation of a whole batch at once, on its device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from evenscan.models.config import AugmentConfig

# The width of each side of a swapped border, as a fraction of the image size.
MIN_BORDER_WIDTH = 0.02
MAX_BORDER_WIDTH = 0.18
BORDER_FADE_PROBABILITY = 0.5
MID_GRAY = 0.5


def augment_batch(images: Tensor, config: AugmentConfig, progress: float) -> Tensor:
    """Apply random transformations to each image. None is mirrored: a chest is not symmetric.

    Args:
        images: Values in [0, 1], of shape (batch_size, 1, image_size, image_size).
        config: The strength of each transformation.
        progress: The completed fraction of the training run. From `config.until` on, only the
            borders are swapped.
    """
    if config.frame:
        images = _swap_borders(images, config.frame)
    jitter_strengths = config.model_dump(exclude={"until", "frame"}).values()
    if any(jitter_strengths) and progress < config.until:
        images = _apply_random_affine(images, config)
        images = _jitter_contrast_and_brightness(images, config.tone)
    return images


def _swap_borders(images: Tensor, probability: float) -> Tensor:
    """With `probability`, give each image the border of the previous image in the batch.

    Borders and the markers in them identify the hospital. Taken from a random image, they carry no
    information about the class. Half of the new borders are faded toward a uniform gray, as those
    of a cropped or masked image are.
    """
    image_size = images.shape[-1]
    device = images.device
    # Four random values per image, which unpack to tensors of shape (batch_size, 1, 1, 1).
    random_shape = (4, len(images), 1, 1, 1)
    swap_draws, fade_draws, fade_strengths, gray_levels = torch.rand(random_shape, device=device)
    widths = torch.empty(random_shape, device=device).uniform_(MIN_BORDER_WIDTH, MAX_BORDER_WIDTH)

    is_swapped = swap_draws < probability
    top, bottom, left, right = torch.where(is_swapped, widths, 0)
    x = (torch.arange(image_size, device=device) + 0.5) / image_size  # pixel centers in (0, 1)
    y = x.view(-1, 1)
    is_border = (y < top) | (y > 1 - bottom) | (x < left) | (x > 1 - right)

    is_faded = fade_draws < BORDER_FADE_PROBABILITY
    donor_images = images.roll(shifts=1, dims=0)
    donor_images = donor_images.lerp(gray_levels, torch.where(is_faded, fade_strengths, 0))
    return torch.where(is_border, donor_images, images)


def _apply_random_affine(images: Tensor, config: AugmentConfig) -> Tensor:
    """Rotate, scale, translate and shear each image. Uncovered pixels become black."""
    angle = _sample_uniform(images, math.radians(config.rotation_degrees))
    scale = 1 + _sample_uniform(images, config.zoom)
    # Grid coordinates span [-1, 1], so the image is 2 units wide.
    shift_x = _sample_uniform(images, 2 * config.shift)
    shift_y = _sample_uniform(images, 2 * config.shift)
    shear = _sample_uniform(images, math.radians(config.shear_degrees)).tan()

    # The linear part is scale * rotation(angle) @ [[1, shear], [0, 1]].
    cos = scale * angle.cos()
    sin = scale * angle.sin()
    top_row = [cos, cos * shear - sin, shift_x]
    bottom_row = [sin, sin * shear + cos, shift_y]
    matrices = torch.stack([*top_row, *bottom_row], dim=1).view(-1, 2, 3)  # (batch_size, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def _jitter_contrast_and_brightness(images: Tensor, strength: float) -> Tensor:
    """Scale each image's contrast by 1 ± `strength`, and shift it by ± `strength` / 2 at most."""
    contrast = 1 + _sample_uniform(images, strength).view(-1, 1, 1, 1)
    brightness = _sample_uniform(images, strength / 2).view(-1, 1, 1, 1)
    return ((images - MID_GRAY) * contrast + MID_GRAY + brightness).clamp(0, 1)


def _sample_uniform(images: Tensor, limit: float) -> Tensor:
    """Return one uniform random value in [-limit, limit] per image, of shape (batch_size,)."""
    return torch.empty(len(images), device=images.device).uniform_(-limit, limit)
