"""Low-rank ZCA whitening. The full matrix for images of 224 x 224 pixels would take 10 GB."""

import torch
from torch import Tensor, nn

IMAGES_PER_COMPONENT = 4  # sample images required for each fitted principal component
SINGULAR_VALUE_EPSILON = 1e-9
STD_EPSILON = 1e-6


class ZcaWhitening(nn.Module):
    """Shrinks the leading `rank` principal components to the variance of the next component.

    The remaining components are unchanged, apart from a common scale.

    Attributes:
        mean: The mean image, of shape (pixel_count,).
        axes: The leading principal axes, of shape (rank, pixel_count).
        shrinkage: The fraction of each leading component that is subtracted, of shape (rank,).
        scale: The scalar that gives the output a standard deviation of 1.
    """

    mean: Tensor
    axes: Tensor
    shrinkage: Tensor
    scale: Tensor

    def __init__(self, rank: int, image_size: int):
        super().__init__()
        pixel_count = image_size**2
        self.register_buffer("mean", torch.zeros(pixel_count))
        self.register_buffer("axes", torch.zeros(rank, pixel_count))
        self.register_buffer("shrinkage", torch.zeros(rank))
        self.register_buffer("scale", torch.tensor(1.0))

    @torch.no_grad()
    def fit(self, sample_images: Tensor) -> None:
        """Fit the transform to images in [0, 1] of shape (image_count, 1, height, width).

        With fewer than `IMAGES_PER_COMPONENT * rank` images, fewer components are fitted.
        """
        pixels = sample_images.flatten(1)  # (image_count, pixel_count)
        self.mean.copy_(pixels.mean(dim=0))
        _, singular_values, axes = torch.linalg.svd((pixels - self.mean).cpu(), full_matrices=False)

        rank = min(len(self.axes), len(singular_values) // IMAGES_PER_COMPONENT)
        self.axes[:rank] = axes[:rank]
        kept_fractions = singular_values[rank] / (singular_values[:rank] + SINGULAR_VALUE_EPSILON)
        self.shrinkage[:rank] = 1 - kept_fractions
        self.scale /= self(sample_images).std() + STD_EPSILON

    def forward(self, scaled_images: Tensor) -> Tensor:
        """Whiten images in [0, 1] of shape (batch_size, 1, height, width)."""
        centered_pixels = scaled_images.flatten(1) - self.mean  # (batch_size, pixel_count)
        components = centered_pixels @ self.axes.T  # (batch_size, rank)
        excess = (components * self.shrinkage) @ self.axes  # (batch_size, pixel_count)
        return (self.scale * (centered_pixels - excess)).view_as(scaled_images)
