import numpy as np
import pytest

from evenscan.data.datasets import ImageDataset, WeightedDataset

IMAGES = np.zeros((8, 2, 2), np.uint8)
REAL_DATASET = ImageDataset(IMAGES, indices=np.array([4, 5, 6, 7]), labels=np.array([0, 0, 0, 1]))
WEIGHTED_DATASET = WeightedDataset([REAL_DATASET], sampling_weights=np.array([1.0, 1.0, 0.0, 2.0]))


def test_sample_counts_are_proportional_to_sampling_weights():
    indices = WEIGHTED_DATASET.sample_indices(400, np.random.default_rng(0))
    assert np.bincount(indices).tolist() == [100, 100, 0, 200]


def test_sampled_real_dataset_omits_images_with_zero_weight():
    assert WEIGHTED_DATASET.sampled_real_dataset.indices.tolist() == [4, 5, 7]


def test_prior_correction_cancels_sampling_weights():
    assert WEIGHTED_DATASET.compute_prior_correction(2) == pytest.approx(np.log([3 / 2, 1 / 2]))
    assert not WeightedDataset.from_datasets(REAL_DATASET).compute_prior_correction(2).any()
