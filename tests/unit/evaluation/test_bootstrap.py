"""Tests of the cluster bootstrap."""

import numpy as np
import pytest
from scipy import stats

from evenscan.evaluation.bootstrap import compute_confidence_intervals
from support.factories import make_predictions

Y_TRUE = np.array([0] * 160 + [1] * 40)
Y_PRED = np.array([1] * 40 + [0] * 120 + [1] * 40)


def compute_intervals(groups=None):
    return compute_confidence_intervals(make_predictions(Y_TRUE, np.eye(2)[Y_PRED], groups))


def test_interval_of_independent_images_matches_the_normal_approximation():
    interval = compute_intervals().headline.accuracy
    expected_width = 2 * 1.96 * (0.8 * 0.2 / 200) ** 0.5
    assert interval.high - interval.low == pytest.approx(expected_width, rel=0.15)


def test_correlated_images_widen_the_interval():
    independent = compute_intervals().headline.accuracy
    grouped = compute_intervals(groups=np.arange(200) // 10).headline.accuracy
    assert grouped.low < independent.low - 0.05


def test_perfect_recall_gets_the_clopper_pearson_interval():
    interval = compute_intervals().per_class["b"].recall
    expected = stats.binomtest(40, 40).proportion_ci(method="exact")
    assert (interval.low, interval.high) == pytest.approx(expected)


def test_absent_class_has_no_interval():
    predictions = make_predictions([0, 1, 0, 1], np.eye(3)[[0, 1, 2, 1]])
    assert list(compute_confidence_intervals(predictions).per_class) == ["a", "b"]


def test_interval_of_perfect_recall_counts_groups_and_not_images():
    interval = compute_intervals(groups=np.arange(200) // 10).per_class["b"].recall
    assert interval.low == pytest.approx(stats.binomtest(4, 4).proportion_ci().low)


def test_predictions_without_errors_have_intervals_of_positive_width():
    y_true = np.array([0] * 9 + [1] * 2)
    intervals = compute_confidence_intervals(make_predictions(y_true, np.eye(2)[y_true]))
    assert intervals.headline.accuracy.low == pytest.approx(0.025 ** (1 / 11))
    assert intervals.headline.macro_f1.low < intervals.headline.accuracy.low
    assert intervals.headline.balanced_accuracy.low < intervals.headline.accuracy.low
    assert intervals.per_class["a"].specificity.low == pytest.approx(0.025 ** (1 / 2))
