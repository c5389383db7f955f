"""Border swapping, and the end of jitter during a training run."""

import pytest
import torch

from evenscan.models.config import AugmentConfig
from evenscan.training.augmentation import augment_batch
from support.classifier_inputs import NO_JITTER

CENTER = (..., slice(9, -9), slice(9, -9))  # inside the widest border of a 50-pixel image


@pytest.fixture
def images():
    torch.manual_seed(0)
    return torch.rand(400, 1, 50, 50)


@pytest.mark.parametrize("probability", [0.3, 1])
def test_borders_are_swapped_with_the_given_probability_and_centers_are_kept(images, probability):
    config = AugmentConfig(**NO_JITTER, frame=probability)
    is_pixel_changed = augment_batch(images, config, progress=0.5) != images
    is_image_changed = is_pixel_changed.flatten(1).any(dim=1)
    assert is_image_changed.float().mean() == pytest.approx(probability, abs=0.06)
    assert not is_pixel_changed[CENTER].any()


def test_corner_marker_does_not_predict_the_class_after_border_swapping(images):
    labels = torch.rand(len(images)) < 0.5
    images[:, 0, 0, 0] = labels.float()
    augmented_images = augment_batch(images, AugmentConfig(**NO_JITTER, frame=1), progress=0.5)
    predictions = augmented_images[:, 0, 0, 0] > 0.5
    assert (predictions == labels).float().mean() == pytest.approx(0.5, abs=0.08)


def test_jitter_stops_at_until_and_border_swapping_continues(images):
    config = AugmentConfig(until=0.6, frame=1)
    is_changed_before = augment_batch(images, config, progress=0.59) != images
    is_changed_after = augment_batch(images, config, progress=0.6) != images
    assert is_changed_before[CENTER].any()
    assert not is_changed_after[CENTER].any()
    assert is_changed_after[..., 0, :].all()
