"""The order of the training images, and the loading of batches onto the device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from evenscan.compute.device import copy_to_device, resize_and_rescale
from evenscan.data.datasets import ImageDataset, Indices, WeightedDataset
from evenscan.training.config import TrainingBudget


@dataclass(frozen=True)
class BatchSchedule:
    """The images of every step of a training run.

    The schedule depends only on the seed, so a resumed run recomputes it and skips to its step.

    Attributes:
        batch_indices: Indices into the concatenated datasets of a `WeightedDataset`, of shape
            (step_count, batch_size).
        steps_per_epoch: The number of steps between two validation passes.
    """

    batch_indices: Indices
    steps_per_epoch: int

    @property
    def step_count(self) -> int:
        """The number of steps in all epochs."""
        return len(self.batch_indices)

    @property
    def batch_size(self) -> int:
        """The number of images per step. Every batch is full."""
        return int(self.batch_indices.shape[1])


def build_batch_schedule(
    training_set: WeightedDataset,
    budget: TrainingBudget,
    max_batch_size: int,
    rng: np.random.Generator,
) -> BatchSchedule:
    """Sample the batches of all epochs. They are below `max_batch_size` only if an epoch is."""
    epoch_image_count = budget.get_epoch_image_count(len(training_set.real_dataset))
    batch_size = min(max_batch_size, epoch_image_count)
    steps_per_epoch = math.ceil(epoch_image_count / batch_size)
    step_count = budget.epochs * steps_per_epoch
    indices = training_set.sample_indices(step_count * batch_size, rng)
    return BatchSchedule(indices.reshape(step_count, batch_size), steps_per_epoch)


def load_batch(
    datasets: Sequence[ImageDataset], batch_indices: Indices, image_size: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Load and resize images from datasets whose stored image sizes may differ.

    Args:
        datasets: The datasets, which are indexed as if concatenated.
        batch_indices: The images to load, of shape (batch_size,).
        image_size: The height and width of the result, in pixels.
        device: The device of the result.

    Returns:
        Images in [0, 1] of shape (batch_size, 1, image_size, image_size), and their labels. They
        are grouped by dataset, and keep the order of `batch_indices` within each dataset.
    """
    image_batches = []
    label_batches = []
    dataset_start = 0
    for dataset in datasets:
        dataset_end = dataset_start + len(dataset)
        is_in_dataset = (batch_indices >= dataset_start) & (batch_indices < dataset_end)
        if is_in_dataset.any():
            local_indices = batch_indices[is_in_dataset] - dataset_start
            stored_images = copy_to_device(dataset.images[dataset.indices[local_indices]], device)
            image_batches.append(resize_and_rescale(stored_images, image_size))
            label_batches.append(dataset.labels[local_indices])
        dataset_start = dataset_end
    return torch.cat(image_batches), copy_to_device(np.concatenate(label_batches), device)


def sample_real_images(
    training_set: WeightedDataset,
    image_count: int,
    image_size: int,
    device: torch.device,
    rng: np.random.Generator,
) -> Tensor:
    """Load up to `image_count` random real images, none of which undersampling has dropped.

    Returns:
        Images in [0, 1] of shape (image_count, 1, image_size, image_size).
    """
    real_dataset = training_set.sampled_real_dataset
    indices = rng.permutation(len(real_dataset))[:image_count]
    images, _ = load_batch([real_dataset], indices, image_size, device)
    return images
