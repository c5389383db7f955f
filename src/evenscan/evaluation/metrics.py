"""Classification metrics for single-label and multi-label data.

The metrics derive from weighted confusion counts, so that thousands of bootstrap resamples take a
few matrix products. scikit-learn would need one call per resample; the tests compare against it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenscan.data.datasets import LabelMatrix
from evenscan.evaluation.records import (
    AggregatedFoldMetrics,
    ClassificationMetrics,
    ClassMetrics,
    MetricValues,
    SubsetScores,
)

Counts = NDArray[Any]
"""Image counts or sample weights, as integers or floats."""
Values = NDArray[np.float64]

CHANCE_AUROC = 0.5


@dataclass(frozen=True)
class ConfusionCounts:
    """Weighted image counts. Each array may have a leading axis over resamples.

    Attributes:
        true_positives: Shape (..., class_count).
        support: The images that have each class, of shape (..., class_count).
        predicted_positives: The images predicted as each class, of shape (..., class_count).
        total: All images, of shape (..., 1).
        exact_matches: The images whose predicted labels equal their true labels, of shape (..., 1).
    """

    true_positives: Counts
    support: Counts
    predicted_positives: Counts
    total: Counts
    exact_matches: Counts

    @classmethod
    def concatenate(cls, blocks: Sequence["ConfusionCounts"]) -> "ConfusionCounts":
        """Concatenate along the resample axis."""
        return cls(
            true_positives=np.concatenate([block.true_positives for block in blocks]),
            support=np.concatenate([block.support for block in blocks]),
            predicted_positives=np.concatenate([block.predicted_positives for block in blocks]),
            total=np.concatenate([block.total for block in blocks]),
            exact_matches=np.concatenate([block.exact_matches for block in blocks]),
        )

    @property
    def negatives(self) -> Counts:
        """The images that do not have each class, of shape (..., class_count)."""
        return np.asarray(self.total - self.support)

    @property
    def false_positives(self) -> Counts:
        """The images wrongly predicted as each class, of shape (..., class_count)."""
        return np.asarray(self.predicted_positives - self.true_positives)


@dataclass(frozen=True)
class PerClassMetricArrays:
    """One-vs-rest metrics of shape (..., class_count). An undefined metric is 0."""

    precision: Values
    recall: Values
    f1: Values
    specificity: Values


@dataclass(frozen=True)
class AggregateMetricArrays:
    """Metrics over all classes, with one value per resample. `MetricValues` defines them."""

    accuracy: Values
    balanced_accuracy: Values
    macro_precision: Values
    macro_recall: Values
    macro_f1: Values
    macro_specificity: Values
    weighted_precision: Values
    weighted_recall: Values
    weighted_f1: Values
    weighted_specificity: Values
    micro_specificity: Values
    g_mean: Values


def compute_confusion_counts(
    y_true: LabelMatrix, y_pred: LabelMatrix, sample_weights: Counts | None = None
) -> ConfusionCounts:
    """Compute per-class confusion counts.

    Args:
        y_true: Boolean array of shape (image_count, class_count).
        y_pred: Boolean array of the same shape.
        sample_weights: Array of shape (resample_count, image_count), or None for unit weights and
            no resample axis.
    """
    weights = np.ones(len(y_true)) if sample_weights is None else sample_weights.astype(float)
    is_exact_match = (y_true == y_pred).all(axis=1, keepdims=True)
    return ConfusionCounts(
        true_positives=weights @ (y_true & y_pred),
        support=weights @ y_true,
        predicted_positives=weights @ y_pred,
        total=weights @ np.ones_like(is_exact_match),
        exact_matches=weights @ is_exact_match,
    )


def compute_per_class_metrics(counts: ConfusionCounts) -> PerClassMetricArrays:
    """Compute each class's precision, recall, F1 and specificity."""
    true_positives = counts.true_positives
    true_negatives = counts.negatives - counts.false_positives
    return PerClassMetricArrays(
        precision=_divide_or_zero(true_positives, counts.predicted_positives),
        recall=_divide_or_zero(true_positives, counts.support),
        f1=_divide_or_zero(2 * true_positives, counts.support + counts.predicted_positives),
        specificity=_divide_or_zero(true_negatives, counts.negatives),
    )


def compute_aggregate_metrics(
    counts: ConfusionCounts, is_multi_label: bool = False
) -> AggregateMetricArrays:
    """Compute accuracy and averages over the classes.

    Besides macro averages, there are the ones that the reproduced paper reports: averages weighted
    by support, and micro-averaged specificity.
    """
    per_class = compute_per_class_metrics(counts)
    is_present = counts.support > 0  # a resample can lack a class
    macro_average = partial(_average_over_classes, class_weights=is_present)
    weighted_average = partial(_average_over_classes, class_weights=counts.support)

    if is_multi_label:
        # Recall alone would reward predicting every label for every image.
        balanced_accuracy = macro_average((per_class.recall + per_class.specificity) / 2)
    else:
        balanced_accuracy = macro_average(per_class.recall)
    negatives = counts.negatives.sum(axis=-1)
    true_negatives = negatives - counts.false_positives.sum(axis=-1)
    return AggregateMetricArrays(
        accuracy=_divide_or_zero(counts.exact_matches, counts.total)[..., 0],
        balanced_accuracy=balanced_accuracy,
        macro_precision=macro_average(per_class.precision),
        macro_recall=macro_average(per_class.recall),
        macro_f1=macro_average(per_class.f1),
        macro_specificity=macro_average(per_class.specificity),
        weighted_precision=weighted_average(per_class.precision),
        weighted_recall=weighted_average(per_class.recall),
        weighted_f1=weighted_average(per_class.f1),
        weighted_specificity=weighted_average(per_class.specificity),
        micro_specificity=_divide_or_zero(true_negatives, negatives),
        g_mean=macro_average(np.sqrt(per_class.recall * per_class.specificity)),
    )


def compute_auroc(is_positive: NDArray[np.bool], scores: NDArray[np.floating[Any]]) -> float:
    """Compute the area under the ROC curve, or 0.5 if there is no positive or no negative.

    It is the Mann-Whitney U statistic divided by the number of positive-negative pairs. This is
    exact, whereas scikit-learn's trapezoidal rule accumulates rounding errors.

    Args:
        is_positive: Boolean array of shape (image_count,).
        scores: Array of the same shape. NaN, which a diverged network yields, ranks highest.
    """
    from scipy.stats import rankdata  # slow to import, and not every stage computes an AUROC

    positive_count = int(is_positive.sum())
    negative_count = len(is_positive) - positive_count
    if positive_count == 0 or negative_count == 0:
        return CHANCE_AUROC
    ranks = rankdata(np.where(np.isnan(scores), np.inf, scores).astype(np.float64))
    u_statistic = ranks[is_positive].sum() - positive_count * (positive_count + 1) / 2
    return float(u_statistic / (positive_count * negative_count))


def compute_average_precision(
    is_positive: NDArray[np.bool], scores: Values, sample_weights: Counts
) -> Values:
    """Compute the area under the precision-recall curve for each row of `sample_weights`.

    Args:
        is_positive: Boolean array of shape (image_count,).
        scores: Array of shape (image_count,).
        sample_weights: Array of shape (resample_count, image_count).

    Returns:
        Array of shape (resample_count,).
    """
    order = np.argsort(-scores)
    # The curve has one point per distinct score, at the last image of each run of ties.
    threshold_positions = np.flatnonzero(np.diff(scores[order], append=np.inf))
    sorted_weights = sample_weights[:, order]
    true_positives = (sorted_weights * is_positive[order]).cumsum(axis=1)[:, threshold_positions]
    predicted_positives = sorted_weights.cumsum(axis=1)[:, threshold_positions]
    new_true_positives = np.diff(true_positives, prepend=0)
    weighted_precisions = new_true_positives * true_positives / np.maximum(predicted_positives, 1)
    positive_counts = np.maximum(true_positives[:, -1], 1)
    return np.asarray(weighted_precisions.sum(axis=1) / positive_counts, np.float64)


def compute_subset_scores(metrics: ClassificationMetrics, rare_class: str) -> SubsetScores:
    """Extract the scores that checkpoint selection and `register.accept` use."""
    return SubsetScores(
        recall=metrics.macro_recall,
        f1=metrics.macro_f1,
        precision=metrics.macro_precision,
        rare_precision=metrics.per_class[rare_class].precision,
    )


def aggregate_fold_metrics(fold_metrics: Sequence[ClassificationMetrics]) -> AggregatedFoldMetrics:
    """Compute each metric's mean and sample standard deviation over two or more folds."""
    means = _reduce_metrics(fold_metrics, np.mean)
    return AggregatedFoldMetrics(
        **dict(means),
        image_count=sum(metrics.image_count for metrics in fold_metrics),
        std=_reduce_metrics(fold_metrics, partial(np.std, ddof=1)),
    )


def _reduce_metrics(
    fold_metrics: Sequence[MetricValues], reduce: Callable[[list[float]], Any]
) -> MetricValues:
    """Apply `reduce` to the list of each metric's values in the folds."""

    def reduce_field(records: Sequence[MetricValues | ClassMetrics], field_name: str) -> float:
        return float(reduce([getattr(record, field_name) for record in records]))

    per_class = {}
    for class_name in fold_metrics[0].per_class:
        class_metrics = [metrics.per_class[class_name] for metrics in fold_metrics]
        per_class[class_name] = ClassMetrics(
            **{name: reduce_field(class_metrics, name) for name in ClassMetrics.model_fields}
        )
    scalar_names = [name for name in MetricValues.model_fields if name != "per_class"]
    scalars = {name: reduce_field(fold_metrics, name) for name in scalar_names}
    return MetricValues(**scalars, per_class=per_class)


def _average_over_classes(values: Values, class_weights: Counts) -> Values:
    return _divide_or_zero((values * class_weights).sum(axis=-1), class_weights.sum(axis=-1))


def _divide_or_zero(numerator: Counts, denominator: Counts) -> Values:
    """Divide elementwise. `numerator` must be 0 wherever `denominator` is, which gives 0."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1), np.float64)
