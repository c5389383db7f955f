"""Labeled subsets of an image array, and weighted combinations of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenscan.imaging.types import ImageArray

Indices = NDArray[np.int64]
"""Integer indices of images, classes or groups."""

LabelMatrix = NDArray[np.bool]
"""Shape (image_count, class_count): whether each image has each label."""


@dataclass(frozen=True)
class ImageDataset:
    """A labeled subset of an image array. The pixels are not copied.

    Attributes:
        images: The whole array, usually memory-mapped. Shape (total_count, size, size).
        indices: The indices in `images` of the dataset's images. Shape (image_count,).
        labels: The class index of each image, shape (image_count,). For multi-label data, a
            `LabelMatrix`.
    """

    images: ImageArray
    indices: Indices
    labels: NDArray[Any]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True)
class WeightedDataset:
    """A training set with the sampling weights and loss terms of a class-imbalance method.

    Attributes:
        datasets: The real images, followed by any datasets that the method adds.
        sampling_weights: For each image of the concatenated `datasets`, how often it is sampled
            in one pass over the data.
        loss_weights: The loss factor of each class, shape (class_count,). For multi-label data,
            shape (2, class_count): row 0 for negative images and row 1 for positive images.
        logit_offsets: Added to the logits during training only. Shape (class_count,).
    """

    datasets: list[ImageDataset]
    sampling_weights: NDArray[np.float64]
    loss_weights: NDArray[np.float64] | float = 1
    logit_offsets: NDArray[np.float64] | float = 0

    @classmethod
    def from_datasets(cls, *datasets: ImageDataset) -> Self:
        """Concatenate `datasets`, with a sampling weight of 1 for every image."""
        image_count = sum(len(dataset) for dataset in datasets)
        return cls(list(datasets), np.ones(image_count))

    @property
    def real_dataset(self) -> ImageDataset:
        """The real images, including those with a sampling weight of 0."""
        return self.datasets[0]

    @property
    def sampled_real_dataset(self) -> ImageDataset:
        """The real images that have a positive sampling weight."""
        real_dataset = self.real_dataset
        is_sampled = self.sampling_weights[: len(real_dataset)] > 0
        return ImageDataset(
            real_dataset.images, real_dataset.indices[is_sampled], real_dataset.labels[is_sampled]
        )

    @property
    def labels(self) -> Indices:
        """The labels of the concatenated datasets."""
        return np.concatenate([dataset.labels for dataset in self.datasets])

    @property
    def is_multi_label(self) -> bool:
        """Whether the labels are a `LabelMatrix`."""
        return self.real_dataset.labels.ndim > 1

    def get_effective_class_counts(self, class_count: int) -> NDArray[np.float64]:
        """Return the number of images of each class that one pass over the data samples."""
        return np.asarray(np.bincount(self.labels, self.sampling_weights, class_count), np.float64)

    def sample_indices(self, sample_count: int, rng: np.random.Generator) -> Indices:
        """Sample indices into the concatenated datasets, by stratified weighted sampling.

        Image i occurs once, at a random time, in each interval of length 1 / sampling_weights[i],
        so no image is omitted for long. The earliest `sample_count` occurrences are returned.
        """
        weights = self.sampling_weights
        interval_counts = np.ceil(weights * sample_count / weights.sum()).astype(int)
        interval_counts[weights > 0] += 1  # covers the interval in which the sample ends
        image_indices = np.repeat(np.arange(len(weights)), interval_counts)
        first_occurrences = np.repeat(interval_counts.cumsum() - interval_counts, interval_counts)
        interval_indices = np.arange(len(image_indices)) - first_occurrences
        times = (interval_indices + rng.random(len(image_indices))) / weights[image_indices]
        return np.asarray(image_indices[times.argsort()[:sample_count]])

    def compute_prior_correction(self, class_count: int) -> NDArray[np.float64]:
        """Return the logit offsets that restore the class prior of the real images.

        Adding them to a trained network's logits cancels the prior shift that the sampling
        weights, loss weights and training offsets cause. Shape (class_count,).
        """
        if self.is_multi_label:
            negative_weights, positive_weights = np.broadcast_to(
                self.loss_weights, (2, class_count)
            )
            return np.asarray(np.log(negative_weights / positive_weights) + self.logit_offsets)
        real_counts = np.bincount(self.real_dataset.labels, minlength=class_count)
        weighted_counts = self.get_effective_class_counts(class_count) * self.loss_weights
        return np.log(real_counts / weighted_counts) + self.logit_offsets
