"""The cluster bootstrap. It resamples whole groups, since a patient's images are correlated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenscan.data.datasets import Indices
from evenscan.evaluation.binomial_interval import (
    LOWER_QUANTILE,
    UPPER_QUANTILE,
    compute_binomial_interval,
)
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.metrics import (
    ConfusionCounts,
    Counts,
    Values,
    compute_aggregate_metrics,
    compute_confusion_counts,
    compute_per_class_metrics,
)
from evenscan.evaluation.records import ClassIntervals, HeadlineIntervals, Interval

RESAMPLE_COUNT = 2000
RESAMPLES_PER_BLOCK = 50  # bounds the memory of the weight matrix
BOOTSTRAP_SEED = 0


@dataclass(frozen=True)
class ConfidenceIntervals:
    """95% intervals of the headline metrics, and by class name for the classes that occur."""

    headline: HeadlineIntervals
    per_class: dict[str, ClassIntervals]


def generate_bootstrap_weights(
    group_indices: Indices, resample_count: int = RESAMPLE_COUNT
) -> Iterator[Counts]:
    """Yield how often each image is drawn, in blocks of shape (RESAMPLES_PER_BLOCK, image_count).

    The seed is fixed, so two models that are evaluated on the same images get paired resamples.

    Args:
        group_indices: Each image's group, numbered from 0 without gaps.
        resample_count: A multiple of `RESAMPLES_PER_BLOCK`.
    """
    rng = np.random.default_rng(BOOTSTRAP_SEED)
    group_count = group_indices.max() + 1
    for _ in range(resample_count // RESAMPLES_PER_BLOCK):
        resamples = rng.integers(group_count, size=(RESAMPLES_PER_BLOCK, group_count))
        group_weights = [np.bincount(resample, minlength=group_count) for resample in resamples]
        yield np.array(group_weights)[:, group_indices]


def bootstrap_confusion_counts(predictions: Predictions) -> ConfusionCounts:
    """Compute the confusion counts of `RESAMPLE_COUNT` resamples."""
    blocks = [
        compute_confusion_counts(predictions.y_true, predictions.y_pred, sample_weights)
        for sample_weights in generate_bootstrap_weights(predictions.group_indices)
    ]
    return ConfusionCounts.concatenate(blocks)


def compute_confidence_intervals(predictions: Predictions) -> ConfidenceIntervals:
    """Compute 95% percentile intervals of the headline metrics, recall and specificity."""
    counts = bootstrap_confusion_counts(predictions)
    aggregates = compute_aggregate_metrics(counts, predictions.decision_rule.is_multi_label)
    headline = HeadlineIntervals(
        accuracy=_compute_percentile_interval(aggregates.accuracy),
        balanced_accuracy=_compute_percentile_interval(aggregates.balanced_accuracy),
        macro_f1=_compute_percentile_interval(aggregates.macro_f1),
    )

    class_arrays = compute_per_class_metrics(counts)
    class_counts = predictions.store.count_classes(predictions.indices)
    is_correct = predictions.y_true == predictions.y_pred
    group_indices = predictions.group_indices
    per_class = {}
    for class_index, (class_name, positive_count) in enumerate(class_counts.items()):
        if positive_count == 0:  # a slice or an external dataset may lack a class
            continue
        is_positive = predictions.y_true[:, class_index]
        has_positives = counts.support[:, class_index] > 0
        recalls = class_arrays.recall[has_positives, class_index]
        specificities = class_arrays.specificity[:, class_index]
        per_class[class_name] = ClassIntervals(
            recall=_compute_proportion_interval(
                recalls, is_correct[is_positive, class_index], group_indices[is_positive]
            ),
            specificity=_compute_proportion_interval(
                specificities, is_correct[~is_positive, class_index], group_indices[~is_positive]
            ),
        )
    if is_correct.all() and per_class:
        headline = _compute_error_free_intervals(group_indices, per_class)
    return ConfidenceIntervals(headline, per_class)


def _compute_percentile_interval(resampled_values: Values) -> Interval:
    low, high = np.quantile(resampled_values, [LOWER_QUANTILE, UPPER_QUANTILE])
    return Interval(low=low, high=high)


def _compute_proportion_interval(
    resampled_values: Values, is_correct: NDArray[np.bool], group_indices: Indices
) -> Interval:
    """Compute the interval of the proportion `is_correct.mean()`.

    If all or none of the images are correct, or all are of one group, every resample gives the
    same value. The binomial interval then replaces the empty percentile interval.
    """
    interval = _compute_percentile_interval(resampled_values)
    if len(is_correct) == 0:
        return interval
    if interval.low == interval.high or is_correct.all():
        return compute_binomial_interval(is_correct, group_indices)
    return interval


def _compute_error_free_intervals(
    group_indices: Indices, per_class: dict[str, ClassIntervals]
) -> HeadlineIntervals:
    """Compute the headline intervals of predictions with no error, which no resample varies.

    The mean of the lower bounds of recall is a conservative bound for both macro averages.
    """
    mean_low = np.mean([intervals.recall.low for intervals in per_class.values()])
    macro_interval = Interval(low=float(mean_low), high=1)
    return HeadlineIntervals(
        accuracy=compute_binomial_interval(np.ones(len(group_indices), bool), group_indices),
        balanced_accuracy=macro_interval,
        macro_f1=macro_interval,
    )
