"""The quality metrics and failure modes of generators."""

import numpy as np
import pytest
import torch

from evenscan.gan.metrics import (
    compute_kid,
    compute_manifold_coverage,
    detect_failure_mode,
    evaluate_generator,
)
from evenscan.gan.records import FailureMode, GeneratorMetrics
from support.gan_inputs import perturb_intensities

FEATURES, REFERENCE_FEATURES = torch.randn(2, 300, 8, generator=torch.Generator().manual_seed(0))
PASSING_METRICS = GeneratorMetrics(
    kid=0.1,
    blurred_kid=0.2,
    precision=0.9,
    recall=0.9,
    diversity_ratio=1,
    synthetic_nearest_distance=0.3,
    unseen_nearest_distance=0.3,
    memorized_fraction=0,
    unseen_image_count=40,
)


def test_kid_is_near_zero_only_for_equal_distributions():
    assert abs(compute_kid(FEATURES, REFERENCE_FEATURES)) < 0.02
    assert compute_kid(FEATURES + 1, REFERENCE_FEATURES) > 1


def test_narrow_distribution_has_full_precision_and_no_recall():
    narrow_features = 0.1 * FEATURES
    assert compute_manifold_coverage(narrow_features, REFERENCE_FEATURES) == 1
    assert compute_manifold_coverage(REFERENCE_FEATURES, narrow_features) == 0


@pytest.mark.parametrize("failure_mode", FailureMode)
def test_evaluation_detects_failure_mode(
    failure_mode, phantom_sets, neighbor_index, feature_extractor
):
    novel_images = phantom_sets.novel
    samples = {
        FailureMode.NONE: novel_images,
        FailureMode.MEMORIZATION: perturb_intensities(phantom_sets.training),
        FailureMode.MODE_COLLAPSE: perturb_intensities(novel_images[[0, 1] * 20]),
        FailureMode.LOW_QUALITY: np.random.default_rng(0).integers(
            0, 255, novel_images.shape, np.uint8
        ),
    }[failure_mode]
    quality = evaluate_generator(samples, phantom_sets.unseen, neighbor_index, feature_extractor)
    assert quality.failure_mode == failure_mode


@pytest.mark.parametrize(
    ("changes", "expected_failure_mode"),
    [
        ({}, FailureMode.NONE),
        ({"kid": 0.3}, FailureMode.LOW_QUALITY),
        ({"synthetic_nearest_distance": 0.5}, FailureMode.LOW_QUALITY),
        ({"kid": 0.3, "diversity_ratio": 0.3}, FailureMode.MODE_COLLAPSE),
        ({"kid": 0.3, "diversity_ratio": 0.3, "unseen_image_count": 3}, FailureMode.NONE),
        ({"memorized_fraction": 0.6, "unseen_image_count": 3}, FailureMode.MEMORIZATION),
    ],
)
def test_failure_mode_thresholds_and_precedence(changes, expected_failure_mode):
    metrics = PASSING_METRICS.model_copy(update=changes)
    assert detect_failure_mode(metrics) == expected_failure_mode
