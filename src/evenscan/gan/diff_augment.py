"""Differentiable augmentation (Zhao et al. 2020), which keeps the critic from overfitting."""

import torch
from torch import Tensor

MAX_SHIFT_FRACTION = 1 / 8  # of the image size, at a strength of 1
HEIGHT_DIM = 2
WIDTH_DIM = 3


def apply_diff_augment(images: Tensor, strength: float) -> Tensor:
    """Randomly translate each image by whole pixels, and change its contrast and brightness.

    The critic must receive both real and generated images through this function.

    Args:
        images: Tensor of shape (batch_size, channels, size, size).
        strength: The value of `gan.augment`. 0 returns `images` itself.
    """
    if not strength:
        return images
    max_shift = round(strength * images.shape[-1] * MAX_SHIFT_FRACTION)
    images = _translate_randomly(images, HEIGHT_DIM, max_shift)
    images = _translate_randomly(images, WIDTH_DIM, max_shift)
    centered_noise = torch.rand(2, len(images), 1, 1, 1, device=images.device) - 0.5
    contrast_change, brightness_change = strength * centered_noise
    return torch.addcmul(brightness_change, images, 1 + contrast_change)


def _translate_randomly(images: Tensor, dim: int, max_shift: int) -> Tensor:
    """Shift each image along `dim` by up to `max_shift` pixels, repeating the edge pixels."""
    batch_size = len(images)
    image_size = images.shape[dim]
    shifts = torch.randint(-max_shift, max_shift + 1, (batch_size, 1), device=images.device)
    positions = torch.arange(image_size, device=images.device)
    source_positions = (positions + shifts).clamp(0, image_size - 1)
    index_shape = [batch_size, 1, 1, 1]
    index_shape[dim] = image_size
    return images.gather(dim, source_positions.view(index_shape).expand_as(images))
