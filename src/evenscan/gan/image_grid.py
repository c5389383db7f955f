"""Resizing and tiling of images. The report uses this module, so it does not import torch."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from evenscan.data.datasets import Indices
from evenscan.imaging.types import ImageArray


def resize_images(images: ImageArray, indices: Indices, image_size: int) -> ImageArray:
    """Resize `images[indices]` bilinearly, to shape (len(indices), image_size, image_size)."""
    output_size = (image_size, image_size)
    resized_images = [
        Image.fromarray(images[index]).resize(output_size, Image.Resampling.BILINEAR)
        for index in indices
    ]
    return np.array(resized_images)


def make_image_grid(rows: Sequence[ImageArray], cell_size: int = 112) -> Image.Image:
    """Tile images in a grid. Nearest-neighbor scaling keeps their pixels visible.

    Args:
        rows: For each row, an array of shape (column_count, size, size). `size` may vary by row.
        cell_size: The height and width of each image in the grid, in pixels.
    """
    scaled_rows = []
    for images in rows:
        row_image = Image.fromarray(np.hstack(list(images)))
        row_size = (cell_size * len(images), cell_size)
        scaled_rows.append(np.asarray(row_image.resize(row_size, Image.Resampling.NEAREST)))
    return Image.fromarray(np.vstack(scaled_rows))
