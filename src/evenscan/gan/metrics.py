"""Quality metrics of a generator's samples, and the detection of its failure modes."""

import numpy as np
import torch
from torch import Tensor

from evenscan.gan.feature_extractor import FeatureExtractor
from evenscan.gan.image_grid import resize_images
from evenscan.gan.memorization import NearestNeighborIndex, compute_normalized_thumbnails
from evenscan.gan.records import FailureMode, GeneratorMetrics, GeneratorQuality, NearestDistances
from evenscan.imaging.types import ImageArray

MANIFOLD_NEIGHBOR_COUNT = 3
BLUR_FACTOR = 4
"""Quality is low if real images that are downsampled by this factor have a lower KID."""
MIN_BLURRED_SIZE = 2  # pixels
MAX_NEAREST_DISTANCE_RATIO = 1.5
"""Quality is low if samples lie this many times as far from the training set as unseen images."""
MIN_DIVERSITY_RATIO = 0.4
MAX_MEMORIZED_FRACTION = 0.5


def compute_kid(features: Tensor, reference_features: Tensor) -> float:
    """Compute the Kernel Inception Distance (Binkowski et al. 2018).

    The estimate is unbiased, so two samples of one distribution give about 0 at any sample size.

    Args:
        features: Tensor of shape (image_count, feature_count).
        reference_features: Tensor of shape (reference_count, feature_count).
    """
    within_mean = _compute_off_diagonal_mean(_compute_cubic_kernel(features, features))
    reference_mean = _compute_off_diagonal_mean(
        _compute_cubic_kernel(reference_features, reference_features)
    )
    cross_mean = _compute_cubic_kernel(features, reference_features).mean()
    return float(within_mean + reference_mean - 2 * cross_mean)


def compute_manifold_coverage(features: Tensor, reference_features: Tensor) -> float:
    """Compute the fraction of `features` in the reference manifold (Kynkaanniemi et al. 2019).

    The manifold is the union of the balls that reach from each reference point to its k-th nearest
    neighbor. With real images as the reference, the result is the precision; with samples as the
    reference, it is the recall.
    """
    radii = _compute_kth_neighbor_distances(reference_features, MANIFOLD_NEIGHBOR_COUNT)
    is_covered = (torch.cdist(features, reference_features) <= radii).any(1)
    return float(is_covered.float().mean())


def compute_diversity(images: ImageArray) -> float:
    """Compute the median thumbnail distance from an image to the most similar other image."""
    thumbnails = compute_normalized_thumbnails(images)
    return float(_compute_kth_neighbor_distances(thumbnails, 1).median())


def evaluate_generator(
    samples: ImageArray,
    unseen_images: ImageArray,
    neighbor_index: NearestNeighborIndex,
    feature_extractor: FeatureExtractor,
) -> GeneratorQuality:
    """Compute a generator's metrics and failure mode. The result has no `nearest_pairs`.

    Args:
        samples: The generator's samples, of shape (sample_count, size, size).
        unseen_images: Real images of its class that it was not trained on, of the same size.
        neighbor_index: The index of its training images.
        feature_extractor: Provides the features for KID, precision and recall.
    """
    image_size = samples.shape[-1]
    unseen_count = len(unseen_images)
    blurred_size = max(MIN_BLURRED_SIZE, image_size // BLUR_FACTOR)
    blurred_images = resize_images(unseen_images, np.arange(unseen_count), blurred_size)

    sample_features = feature_extractor(samples)
    unseen_features = feature_extractor(unseen_images)
    blurred_features = feature_extractor(blurred_images, image_size)

    sample_distances = neighbor_index.find_nearest(samples).distances
    unseen_distances = neighbor_index.find_nearest(unseen_images).distances
    threshold = neighbor_index.compute_memorization_threshold(unseen_images)

    # Neighbors are nearer in a larger set, so the samples are limited to the same count.
    sample_diversity = compute_diversity(samples[:unseen_count])
    unseen_diversity = compute_diversity(unseen_images)

    metrics = GeneratorMetrics(
        kid=compute_kid(sample_features, unseen_features),
        blurred_kid=compute_kid(blurred_features, unseen_features),
        precision=compute_manifold_coverage(sample_features, unseen_features),
        recall=compute_manifold_coverage(unseen_features, sample_features),
        diversity_ratio=sample_diversity / (unseen_diversity or 1),
        synthetic_nearest_distance=float(sample_distances.median()),
        unseen_nearest_distance=float(unseen_distances.median()),
        memorized_fraction=float((sample_distances < threshold).float().mean()),
        unseen_image_count=unseen_count,
    )
    return GeneratorQuality(
        metrics=metrics,
        failure_mode=detect_failure_mode(metrics),
        distances=NearestDistances(
            synthetic=sample_distances.tolist(), unseen=unseen_distances.tolist()
        ),
    )


def detect_failure_mode(metrics: GeneratorMetrics) -> FailureMode:
    """Return the first that applies of memorization, mode collapse and low quality."""
    if metrics.memorized_fraction > MAX_MEMORIZED_FRACTION:
        return FailureMode.MEMORIZATION
    if not metrics.has_enough_unseen_images:
        return FailureMode.NONE
    if metrics.diversity_ratio < MIN_DIVERSITY_RATIO:
        return FailureMode.MODE_COLLAPSE
    max_distance = MAX_NEAREST_DISTANCE_RATIO * metrics.unseen_nearest_distance
    if metrics.synthetic_nearest_distance > max_distance or metrics.kid > metrics.blurred_kid:
        return FailureMode.LOW_QUALITY
    return FailureMode.NONE


def _compute_cubic_kernel(left_features: Tensor, right_features: Tensor) -> Tensor:
    feature_count = left_features.shape[1]
    return (left_features.double() @ right_features.double().T / feature_count + 1) ** 3


def _compute_off_diagonal_mean(matrix: Tensor) -> Tensor:
    off_diagonal_count = len(matrix) * (len(matrix) - 1)
    return (matrix.sum() - matrix.trace()) / max(1, off_diagonal_count)


def _compute_kth_neighbor_distances(points: Tensor, k: int) -> Tensor:
    """Return each point's distance to its k-th nearest neighbor, or the farthest if fewer exist."""
    rank = min(k + 1, len(points))  # the nearest point is the point itself
    return torch.cdist(points, points).kthvalue(rank).values
