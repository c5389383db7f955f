"""Summarize a packaged model's predictions for one split."""

import numpy as np
from numpy.typing import NDArray

from evenscan.evaluation.bootstrap import compute_confidence_intervals
from evenscan.evaluation.calibration import compute_calibration_error, compute_reliability_bins
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.records import ReliabilityCurves, SplitMetrics, SplitSummary, WarningRates


def compute_warning_rates(
    predictions: Predictions, is_out_of_distribution: NDArray[np.bool]
) -> WarningRates:
    """Compute the fractions of images for which the served model would return each warning."""
    rule = predictions.decision_rule
    confidences = rule.compute_confidence(predictions.probabilities)
    has_low_confidence = confidences < rule.low_confidence_threshold
    has_warning = is_out_of_distribution | has_low_confidence
    return WarningRates(
        out_of_distribution=is_out_of_distribution.mean(),
        low_confidence=has_low_confidence.mean(),
        any_warning=has_warning.mean(),
        wrong_without_warning=(predictions.is_misclassified & ~has_warning).mean(),
    )


def summarize_predictions(
    predictions: Predictions, is_out_of_distribution: NDArray[np.bool]
) -> SplitSummary:
    """Compute metrics, confidence intervals, calibration and warning rates.

    Args:
        predictions: The network's raw logits with the packaged decision rule.
        is_out_of_distribution: The detector's result, of shape (image_count,).
    """
    store = predictions.store
    uncalibrated = Predictions.from_logits(store, predictions.indices, predictions.logits)
    intervals = compute_confidence_intervals(predictions)
    metrics = SplitMetrics(
        **dict(predictions.compute_metrics()),
        intervals=intervals.headline,
        leaked_count=predictions.leaked_count,
        calibration_error=compute_calibration_error(predictions),
        calibration_error_before=compute_calibration_error(uncalibrated),
        warning_rates=compute_warning_rates(predictions, is_out_of_distribution),
    )
    return SplitSummary(
        metrics=metrics,
        class_intervals=intervals.per_class,
        class_counts=store.count_classes(predictions.indices),
        confusion_matrix=predictions.confusion_matrix.tolist(),
        reliability=ReliabilityCurves(
            before=compute_reliability_bins(uncalibrated),
            after=compute_reliability_bins(predictions),
        ),
    )
