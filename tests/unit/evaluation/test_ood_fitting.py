"""Tests of a fitted out-of-distribution detector, on phantom images and simulated features."""

import numpy as np
import pytest

from evenscan.evaluation.ood_fitting import compute_gradient_descriptors, fit_ood_detector
from support.factories import make_phantom_image

IMAGE_COUNT = 200
CHANNEL_COUNT = 40
LATENT_SIZE = 4


def simulate_features(seed):
    """Simulate features that lie near one low-dimensional subspace."""
    basis = np.random.default_rng(0).random((LATENT_SIZE, CHANNEL_COUNT))
    rng = np.random.default_rng(seed)
    latents = rng.random((IMAGE_COUNT, LATENT_SIZE))
    return latents @ basis + 0.05 * rng.random((IMAGE_COUNT, CHANNEL_COUNT))


def make_phantom_images(first_seed):
    return np.stack([make_phantom_image(first_seed + index) for index in range(IMAGE_COUNT)])


def compute_descriptors(images):
    return compute_gradient_descriptors(np.ascontiguousarray(images), np.arange(len(images)))


@pytest.fixture(scope="module")
def detector():
    return fit_ood_detector(
        training_images=make_phantom_images(0),
        training_features=simulate_features(1),
        validation_features=simulate_features(2),
        validation_descriptors=compute_descriptors(make_phantom_images(IMAGE_COUNT)),
    )


@pytest.fixture(scope="module")
def new_images():
    return make_phantom_images(2 * IMAGE_COUNT)


def test_in_distribution_images_are_rarely_flagged(detector, new_images):
    descriptors = compute_descriptors(new_images)
    assert detector.is_out_of_distribution(simulate_features(3), descriptors).mean() <= 0.04


def test_features_outside_the_training_subspace_are_flagged(detector, new_images):
    features = np.random.default_rng(4).random((IMAGE_COUNT, CHANNEL_COUNT))
    assert detector.is_out_of_distribution(features, compute_descriptors(new_images)).all()


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda images: images[:, ::-1],
        lambda images: np.rot90(images, axes=(1, 2)),
        np.invert,
        lambda images: np.full_like(images, 90),
    ],
    ids=["flipped", "rotated", "inverted", "blank"],
)
def test_corrupted_images_are_flagged_despite_normal_features(detector, new_images, corrupt):
    descriptors = compute_descriptors(corrupt(new_images))
    assert detector.is_out_of_distribution(simulate_features(3), descriptors).all()
