"""The batch schedule and the loading of batches."""

import numpy as np
import pytest
import torch

from evenscan.data.datasets import ImageDataset, WeightedDataset
from evenscan.training.batches import build_batch_schedule, load_batch, sample_real_images
from evenscan.training.config import TrainingBudget
from support.classifier_inputs import make_blank_dataset

CPU = torch.device("cpu")


def make_uniform_dataset(gray_levels, image_size):
    """Return uniform images whose labels are their gray levels."""
    images = np.stack([np.full((image_size, image_size), level, np.uint8) for level in gray_levels])
    return ImageDataset(images, np.arange(len(gray_levels)), np.array(gray_levels))


def get_gray_levels(scaled_images):
    return (255 * scaled_images.mean(dim=(1, 2, 3))).round().tolist()


@pytest.mark.parametrize(
    ("max_epoch_images", "steps_per_epoch", "batch_size"), [(None, 3, 8), (10, 2, 8), (5, 1, 5)]
)
def test_epoch_length_depends_on_the_real_images_and_the_budget(
    max_epoch_images, steps_per_epoch, batch_size
):
    training_set = WeightedDataset.from_datasets(make_blank_dataset([20]), make_blank_dataset([99]))
    budget = TrainingBudget(epochs=2, max_epoch_images=max_epoch_images)
    schedule = build_batch_schedule(training_set, budget, 8, np.random.default_rng(0))
    assert schedule.steps_per_epoch == steps_per_epoch
    assert schedule.step_count == 2 * steps_per_epoch
    assert schedule.batch_size == batch_size


def test_batch_from_datasets_of_different_image_sizes_keeps_images_and_labels_aligned():
    datasets = [make_uniform_dataset([10, 20], 16), make_uniform_dataset([30, 40, 50], 4)]
    images, labels = load_batch(datasets, np.array([4, 1, 2, 0]), 8, CPU)
    assert images.shape == (4, 1, 8, 8)
    assert get_gray_levels(images) == labels.tolist() == [20, 10, 50, 30]


def test_real_image_sample_excludes_synthetic_and_dropped_images():
    datasets = [make_uniform_dataset([10, 20, 30], 8), make_uniform_dataset([40], 8)]
    training_set = WeightedDataset(datasets, sampling_weights=np.array([1.0, 0.0, 1.0, 1.0]))
    images = sample_real_images(training_set, 99, 8, CPU, np.random.default_rng(0))
    assert sorted(get_gray_levels(images)) == [10, 30]
