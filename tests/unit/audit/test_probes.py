"""Tests of the probes and of occlusion."""

import numpy as np
import pandas as pd
import pytest

from evenscan.audit.probes import (
    fit_column_probe,
    fit_majority_probe,
    make_border_mask,
    wrap_with_occlusion,
)
from evenscan.data.datasets import ImageDataset

IMAGES = np.zeros((5, 16, 16), np.uint8)
TRAINING = ImageDataset(IMAGES, np.arange(4), np.array([0, 0, 0, 1]))


def test_occlusion_replaces_only_the_masked_pixels():
    images = np.full((70, 16, 16), 9, np.uint8)
    border_mask = make_border_mask(16, border_fraction=0.125)
    get_occluded_images = wrap_with_occlusion(
        predict=lambda images, indices: images[indices],
        get_mask=lambda index: border_mask,
        fill_image=np.zeros((16, 16), np.uint8),
    )
    expected = np.zeros_like(images)
    expected[:, 2:14, 2:14] = 9
    assert np.array_equal(get_occluded_images(images, np.arange(70)), expected)


def test_majority_probe_predicts_the_training_class_frequencies():
    logits = fit_majority_probe(TRAINING)(IMAGES, np.array([4]))
    assert np.exp(logits[0]) == pytest.approx([0.75, 0.25])


def test_column_probe_smooths_each_value_toward_the_overall_frequencies():
    probe = fit_column_probe(TRAINING, pd.Series(["north", "north", "north", "south", "unseen"]))
    probabilities = np.exp(probe(IMAGES, np.array([0, 3, 4])))
    assert probabilities[:, 1] == pytest.approx([0.25 / 4, 1.25 / 2, 0.25])
