"""Procedural chest phantoms in four imbalanced, overlapping classes.

They let a new project run without any data. Coordinates range from -1 to 1, with y pointing down,
and intensities from 0 to 1. The numeric literals are the ranges of the random shape parameters.
Changing the order of the random draws changes every phantom.
"""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evenscan.imaging.types import ImageArray
from evenscan.utils.seeding import derive_seed

CLASS_FRACTIONS = {"Clear": 0.52, "Patches": 0.24, "Lobar": 0.15, "Streaks": 0.09}
IMAGE_SIZE = 128

Layer = NDArray[np.floating]
"""One component of a phantom. Shape (IMAGE_SIZE, IMAGE_SIZE)."""


@dataclass(frozen=True)
class PhantomSource:
    """A `FileSource` of class directories whose PNG files are generated when they are read."""

    image_count: int

    def list_files(self) -> list[str]:
        return sorted(
            f"{label}/{number:06}.png"
            for label, fraction in CLASS_FRACTIONS.items()
            for number in range(round(self.image_count * fraction))
        )

    def read_bytes(self, name: str, max_bytes: int = -1) -> bytes:
        """Return the whole file, whatever `max_bytes` is."""
        label = name.split("/")[0]
        pixels = generate_phantom(label, derive_seed("phantom", name))
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=0)
        return buffer.getvalue()

    def get_size(self, name: str) -> int:
        """Return the approximate size of the file, without generating it."""
        return IMAGE_SIZE**2

    def get_change_token(self, name: str) -> object:
        return None

    def get_display_path(self, name: str) -> str:
        return f"phantom/{name}"


class _Canvas:
    """A coordinate grid with a random tilt, zoom and shift, and the shapes drawn on it."""

    def __init__(self, rng: np.random.Generator):
        self.rng = rng
        grid_y, grid_x = np.mgrid[-1 : 1 : IMAGE_SIZE * 1j, -1 : 1 : IMAGE_SIZE * 1j].astype(
            np.float32
        )
        tilt = rng.uniform(-0.1, 0.1)
        zoom = rng.uniform(0.88, 1.12)
        self.x: Layer = zoom * (grid_x + tilt * grid_y) + rng.uniform(-0.08, 0.08)
        self.y: Layer = zoom * (grid_y - tilt * grid_x) + rng.uniform(-0.08, 0.08)

    def draw_ellipse(
        self, center: tuple[float, float], radii: tuple[float, float], sharpness: float = 12
    ) -> Layer:
        """Return a soft mask that is near 1 inside the ellipse. Pairs are in (x, y) order."""
        distance = np.hypot((self.x - center[0]) / radii[0], (self.y - center[1]) / radii[1])
        mask: Layer = 0.5 + 0.5 * np.tanh(sharpness * (1 - distance))
        return mask

    def draw_noise(self, resolution: int) -> Layer:
        """Return Gaussian noise that is sampled at `resolution` and upsampled bicubically."""
        noise = Image.fromarray(self.rng.standard_normal((resolution, resolution), np.float32))
        return np.asarray(noise.resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC))


def generate_phantom(label: str, seed: int) -> ImageArray:
    """Generate a phantom of the class `label`, with shape (IMAGE_SIZE, IMAGE_SIZE).

    Anatomy and pose have the same distribution in every class. Only the opacity in the lungs
    depends on `label`.
    """
    rng = np.random.default_rng(seed)
    uniform = rng.uniform
    canvas = _Canvas(rng)

    torso = canvas.draw_ellipse(center=(0, 0.35), radii=(uniform(0.8, 0.95), 1.2))
    neck = canvas.draw_ellipse(center=(0, -0.9), radii=(0.22, 0.5))
    body = np.maximum(torso, neck)
    lung_offset = uniform(0.35, 0.41)
    lungs = _draw_lungs(canvas, lung_offset)
    ribs = _draw_ribs(canvas)
    spine = np.exp(-((canvas.x / 0.07) ** 2))

    severity = uniform(0.08, 0.4)  # the mildest cases are below the noise, so the classes overlap
    opacity = _draw_opacity(canvas, label, lung_offset)

    image = body * (uniform(0.6, 0.72) + 0.12 * spine + 0.035 * ribs + 0.03 * canvas.draw_noise(8))
    image += lungs * (0.06 * ribs + severity * opacity - uniform(0.38, 0.46))
    image += 0.022 * canvas.draw_noise(32) + 0.01 * canvas.draw_noise(IMAGE_SIZE) + 0.07
    gamma = uniform(0.85, 1.2)
    return np.asarray(255 * image.clip(0, 1) ** gamma, np.uint8)


def _draw_lungs(canvas: _Canvas, lung_offset: float) -> Layer:
    """Draw two lungs centered at x = ±`lung_offset`, occluded by the heart and the diaphragm."""
    uniform = canvas.rng.uniform
    lung_radii = (uniform(0.25, 0.31), uniform(0.58, 0.72))
    right_lung = canvas.draw_ellipse(center=(-lung_offset, 0), radii=lung_radii)
    left_lung = canvas.draw_ellipse(center=(lung_offset, 0), radii=lung_radii)
    heart = canvas.draw_ellipse(
        center=(uniform(0.08, 0.18), uniform(0.2, 0.32)),
        radii=(uniform(0.22, 0.32), uniform(0.24, 0.32)),
        sharpness=8,
    )
    diaphragm = canvas.draw_ellipse(center=(-lung_offset, uniform(0.72, 0.88)), radii=(0.45, 0.35))
    return (right_lung + left_lung) * (1 - heart) * (1 - diaphragm)


def _draw_ribs(canvas: _Canvas) -> Layer:
    frequency = canvas.rng.uniform(24, 33)
    curvature = canvas.rng.uniform(0.3, 0.7)
    phase = canvas.rng.uniform(0, 6.3)
    ribs: Layer = np.sin(frequency * (canvas.y - curvature * canvas.x**2) + phase).clip(0)
    return ribs


def _draw_opacity(canvas: _Canvas, label: str, lung_offset: float) -> Layer:
    """Draw the finding that defines the class `label`. It is zero for the class `Clear`."""
    uniform = canvas.rng.uniform
    affected_lung_x = canvas.rng.choice([-lung_offset, lung_offset])
    opacity = np.zeros_like(canvas.x)
    if label == "Patches":
        for lung_x in (affected_lung_x, -affected_lung_x, affected_lung_x, -affected_lung_x):
            opacity += canvas.draw_ellipse(
                center=(lung_x * uniform(0.9, 1.4), uniform(-0.35, 0.35)),
                radii=(uniform(0.08, 0.14), 0.12),
                sharpness=2,
            )
    elif label == "Lobar":
        opacity += canvas.draw_ellipse(
            center=(affected_lung_x, uniform(-0.35, 0.3)),
            radii=(0.35, uniform(0.16, 0.28)),
            sharpness=4,
        )
    elif label == "Streaks":
        angle_around_hilum = np.arctan2(canvas.y, np.abs(canvas.x) - 0.08)
        frequency = uniform(12, 18)
        opacity += 0.7 * np.sin(frequency * angle_around_hilum + canvas.draw_noise(6)).clip(0)
    return opacity
