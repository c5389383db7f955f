"""Tests of the interval of a proportion of grouped images."""

import numpy as np
import pytest
from scipy import stats

from evenscan.evaluation.binomial_interval import compute_binomial_interval


@pytest.mark.parametrize("images_per_group", [1, 10])
@pytest.mark.parametrize(("correct_count", "group_count"), [(0, 2), (1, 1), (5, 5), (6, 7)])
def test_identical_images_of_a_group_count_as_one(correct_count, group_count, images_per_group):
    groups = np.arange(group_count).repeat(images_per_group)
    interval = compute_binomial_interval(groups < correct_count, groups)
    expected = stats.binomtest(correct_count, group_count).proportion_ci(method="exact")
    assert (interval.low, interval.high) == pytest.approx(expected)


def test_single_group_with_mixed_outcomes_has_a_wide_interval():
    interval = compute_binomial_interval(np.arange(50) % 2 == 0, np.zeros(50, int))
    assert interval.high - interval.low > 0.9


@pytest.mark.parametrize("group_count", [2, 5, 40])
def test_interval_covers_the_true_proportion_of_correlated_images(group_count):
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(300):
        groups = np.arange(group_count).repeat(rng.integers(1, 8, group_count))
        group_accuracies = rng.beta(1.6, 0.4, group_count)  # the mean is 0.8
        is_correct = rng.random(len(groups)) < group_accuracies[groups]
        interval = compute_binomial_interval(is_correct, groups)
        is_covered.append(interval.low <= 0.8 <= interval.high)
    assert np.mean(is_covered) >= 0.94
