"""Nearest-neighbor detection of samples that reproduce a generator's training images."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from evenscan.compute.device import resize_and_rescale
from evenscan.data.datasets import Indices
from evenscan.gan.image_grid import resize_images
from evenscan.imaging.types import ImageArray

THUMBNAIL_SIZE = 32  # pixels
CHUNK_SIZE = 256  # images
MEMORIZATION_DISTANCE_RATIO = 0.5
"""The memorization threshold, relative to the median nearest distance of unseen real images."""


def compute_normalized_thumbnails(images: ImageArray) -> Tensor:
    """Convert images to zero-mean unit vectors, which are invariant to brightness and contrast.

    Args:
        images: uint8 array of shape (image_count, size, size).

    Returns:
        A tensor of shape (image_count, THUMBNAIL_SIZE ** 2).
    """
    thumbnails = resize_and_rescale(torch.tensor(images), THUMBNAIL_SIZE).flatten(1)
    return functional.normalize(thumbnails - thumbnails.mean(1, keepdim=True))


class NearestNeighbors(NamedTuple):
    """The nearest training image of each query image.

    Attributes:
        distances: The Euclidean distances between normalized thumbnails, from 0 to 2.
        indices: The training images' indices in the array that the index was built from.
    """

    distances: Tensor
    indices: Indices


class NearestNeighborIndex:
    """An exhaustive nearest-neighbor search among a generator's training images.

    Args:
        images: uint8 array of shape (image_count, stored_size, stored_size).
        training_indices: The indices in `images` of the training images.
        image_size: The generator's resolution in pixels. The training images are first resized to
            it, so that they have no more detail than its samples.
    """

    def __init__(self, images: ImageArray, training_indices: Indices, image_size: int):
        thumbnail_chunks = []
        for start in range(0, len(training_indices), CHUNK_SIZE):
            chunk = resize_images(images, training_indices[start : start + CHUNK_SIZE], image_size)
            thumbnail_chunks.append(compute_normalized_thumbnails(chunk))
        self._thumbnails = torch.cat(thumbnail_chunks)
        self._training_indices = training_indices

    def find_nearest(self, images: ImageArray) -> NearestNeighbors:
        """Find the nearest training image of each of `images`, which must not be empty."""
        distance_chunks = []
        position_chunks = []
        for start in range(0, len(images), CHUNK_SIZE):
            thumbnails = compute_normalized_thumbnails(images[start : start + CHUNK_SIZE])
            distances, positions = torch.cdist(thumbnails, self._thumbnails).min(1)
            distance_chunks.append(distances)
            position_chunks.append(positions)
        indices = self._training_indices[torch.cat(position_chunks).numpy()]
        return NearestNeighbors(torch.cat(distance_chunks), indices)

    def compute_memorization_threshold(self, unseen_images: ImageArray) -> float:
        """Return the distance below which a sample counts as memorized.

        Args:
            unseen_images: Real images outside the training set, at the generator's resolution.
        """
        median_distance = float(self.find_nearest(unseen_images).distances.median())
        return MEMORIZATION_DISTANCE_RATIO * median_distance

    def is_memorized(self, images: ImageArray, threshold: float) -> NDArray[np.bool]:
        """Return, for each image, whether a training image is nearer to it than `threshold`."""
        return (self.find_nearest(images).distances < threshold).numpy()
