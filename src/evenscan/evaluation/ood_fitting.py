"""Fit the out-of-distribution detector of a model package."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from evenscan.data.datasets import Indices
from evenscan.imaging.types import ImageArray
from evenscan.inference.ood_detector import (
    FloatArray,
    OodDetector,
    compute_gradient_descriptor,
    normalize_features,
)

MAX_PRINCIPAL_AXES = 64
SINGULAR_VALUES_PER_AXIS = 4  # at most a quarter of the axes are principal
VARIANCE_EPSILON = 1e-12
RIDGE_PENALTY = 0.1
FALSE_POSITIVE_RATES = (0.01, 0.005)  # of the feature test and of the orientation test

# The orientation test learns to detect these.
CORRUPTIONS: tuple[Callable[[ImageArray], ImageArray], ...] = (
    np.flipud,
    np.invert,
    partial(np.rot90, k=1),
    partial(np.rot90, k=2),
    partial(np.rot90, k=3),
)


def compute_gradient_descriptors(images: ImageArray, indices: Indices) -> FloatArray:
    """Compute the descriptors of `images[indices]`, of shape (len(indices), descriptor_size)."""
    return np.array([compute_gradient_descriptor(images[index]) for index in indices])


def fit_ood_detector(
    training_images: ImageArray,
    training_features: FloatArray,
    validation_features: FloatArray,
    validation_descriptors: FloatArray,
) -> OodDetector:
    """Fit both tests on training images, and set their thresholds on validation images.

    Args:
        training_images: uint8 array of shape (training_count, image_size, image_size).
        training_features: The network's features, of shape (training_count, channel_count).
        validation_features: Shape (validation_count, channel_count).
        validation_descriptors: The result of `compute_gradient_descriptors` for those images.
    """
    features = normalize_features(training_features)
    feature_mean = features.mean(axis=0)
    principal_axes, explained_fractions = _fit_principal_axes(features - feature_mean)
    detector = OodDetector(
        feature_mean=feature_mean,
        principal_axes=principal_axes,
        explained_fractions=explained_fractions,
        orientation_weights=_fit_orientation_weights(training_images),
        score_thresholds=np.zeros(len(FALSE_POSITIVE_RATES)),
    )
    validation_scores = detector.compute_scores(validation_features, validation_descriptors)
    return replace(detector, score_thresholds=_fit_score_thresholds(validation_scores))


def _fit_principal_axes(centered_features: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fit probabilistic PCA, in which all axes but the principal ones share one noise variance.

    Returns:
        The principal axes, of shape (axis_count, channel_count), and the fraction of the variance
        along each that exceeds the noise variance.
    """
    _, singular_values, axes = np.linalg.svd(centered_features, full_matrices=False)
    axis_count = min(MAX_PRINCIPAL_AXES, len(singular_values) // SINGULAR_VALUES_PER_AXIS)
    channel_count = centered_features.shape[1]
    # These variances omit the division by the image count, which cancels in their ratio.
    noise_variance = (singular_values[axis_count:] ** 2).sum() / (channel_count - axis_count)
    variances = np.maximum(singular_values[:axis_count] ** 2, noise_variance + VARIANCE_EPSILON)
    return axes[:axis_count], 1 - noise_variance / variances


def _fit_orientation_weights(images: ImageArray) -> FloatArray:
    """Fit a ridge regression that separates images from flipped, inverted and rotated copies.

    If the images have no consistent orientation, it finds no signal, which is harmless.
    """
    corrupted_images = [
        CORRUPTIONS[index % len(CORRUPTIONS)](image) for index, image in enumerate(images)
    ]
    descriptors = np.array(
        [compute_gradient_descriptor(image) for image in (*images, *corrupted_images)], np.float64
    )
    descriptors -= descriptors.mean(axis=0)
    covariance = descriptors.T @ descriptors / len(descriptors)
    regularized_covariance = covariance + RIDGE_PENALTY * np.eye(descriptors.shape[1])
    corrupted_mean = descriptors[len(images) :].mean(axis=0)
    return np.linalg.solve(regularized_covariance, corrupted_mean).astype(np.float32)


def _fit_score_thresholds(validation_scores: FloatArray) -> FloatArray:
    """Return each test's threshold, given scores of shape (image_count, test_count)."""
    sorted_scores = np.sort(validation_scores, axis=0)
    thresholds = []
    for test_index, false_positive_rate in enumerate(FALSE_POSITIVE_RATES):
        # A new image scores above the k-th highest of n scores with probability k / (n + 1).
        rank = max(1, math.floor((len(sorted_scores) + 1) * false_positive_rate))
        thresholds.append(sorted_scores[-rank, test_index])
    return np.array(thresholds)
