"""The confidence interval of a proportion of few, possibly correlated, images."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

from evenscan.data.datasets import Indices
from evenscan.evaluation.records import Interval

LOWER_QUANTILE = 0.025
UPPER_QUANTILE = 0.975


def compute_binomial_interval(is_correct: NDArray[np.bool], group_indices: Indices) -> Interval:
    """Compute the 95% Clopper-Pearson interval at the effective sample size of grouped images.

    This is the method of Korn and Graubard (1998). Unlike a bootstrap interval, it never has zero
    width. If each image is its own group, it is the ordinary Clopper-Pearson interval.

    Args:
        is_correct: One outcome per image, for at least one image.
        group_indices: Each image's group.
    """
    sample_size = _estimate_effective_sample_size(is_correct, group_indices)
    correct_count = sample_size * is_correct.mean()
    error_count = sample_size - correct_count
    low = betaincinv(correct_count, error_count + 1, LOWER_QUANTILE) if is_correct.any() else 0
    high = 1 if is_correct.all() else betaincinv(correct_count + 1, error_count, UPPER_QUANTILE)
    return Interval(low=low, high=high)


def _estimate_effective_sample_size(is_correct: NDArray[np.bool], group_indices: Indices) -> float:
    """Return the number of independent images that would give the proportion the same variance."""
    image_count = len(is_correct)
    _, image_groups, group_sizes = np.unique(group_indices, return_inverse=True, return_counts=True)
    min_sample_size = image_count**2 / (group_sizes**2).sum()  # with perfectly correlated groups

    proportion = is_correct.mean()
    group_residuals = np.bincount(image_groups, is_correct) - proportion * group_sizes
    if np.allclose(group_residuals, 0):  # the outcomes give no estimate of the correlation
        return float(min_sample_size)
    variance = (group_residuals**2).sum() / image_count**2
    sample_size = min(image_count, proportion * (1 - proportion) / variance)

    # A variance that is estimated from few groups is itself uncertain.
    image_quantile = stdtrit(image_count - 1, UPPER_QUANTILE)
    group_quantile = stdtrit(len(group_sizes) - 1, UPPER_QUANTILE)
    return float(max(min_sample_size, sample_size * (image_quantile / group_quantile) ** 2))
