"""Compare arms with the baseline, allowing for the sampling of patients and for training noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from evenscan.data.datasets import Indices, LabelMatrix
from evenscan.data.experiment_data import ExperimentData
from evenscan.evaluation.bootstrap import generate_bootstrap_weights
from evenscan.evaluation.config import CompareConfig
from evenscan.evaluation.metrics import (
    Counts,
    Values,
    compute_aggregate_metrics,
    compute_average_precision,
    compute_confusion_counts,
    compute_per_class_metrics,
)
from evenscan.evaluation.prediction_tables import OutOfFoldPredictions
from evenscan.evaluation.records import (
    COMPARED_METRIC_NAMES,
    ArmComparison,
    BaselineScores,
    ComparedMetrics,
    Comparison,
    ComparisonVerdict,
    Estimate,
    VarianceSource,
)

SIGNIFICANCE_LEVEL = 0.05
RESAMPLE_COUNT = 400  # enough to estimate a variance; no quantile is taken
METRIC_COUNT = len(COMPARED_METRIC_NAMES)
MACRO_F1_INDEX = COMPARED_METRIC_NAMES.index("macro_f1")
IS_MACRO_AVERAGE = np.isin(COMPARED_METRIC_NAMES, ["macro_f1", "balanced_accuracy"])


@dataclass(frozen=True)
class GroundTruth:
    """The images that every arm was evaluated on.

    Attributes:
        y_true: Boolean array of shape (image_count, class_count).
        group_indices: Each image's group, numbered from 0.
        folds: Each image's fold number.
    """

    y_true: LabelMatrix
    group_indices: Indices
    folds: Indices
    rare_class_index: int
    is_multi_label: bool = False

    @property
    def rare_group_count(self) -> int:
        """The number of groups that contain the rare class."""
        return len(set(self.group_indices[self.y_true[:, self.rare_class_index]]))


@dataclass(frozen=True)
class ArmPredictions:
    """One arm's out-of-fold predictions.

    Attributes:
        y_pred: Boolean array of shape (seed_count, image_count, class_count).
        rare_probabilities: The rare class's probability, of shape (seed_count, image_count).
    """

    y_pred: LabelMatrix
    rare_probabilities: Values


@dataclass(frozen=True)
class MetricSamples:
    """An arm's metrics, or the paired differences of two arms, along `COMPARED_METRIC_NAMES`.

    Attributes:
        pooled: On all images, averaged over seeds. Shape (METRIC_COUNT,).
        per_resample: The same for each bootstrap resample. Shape (RESAMPLE_COUNT, METRIC_COUNT).
        per_run: On each training run's fold. Shape (seed_count * fold_count, METRIC_COUNT).
    """

    pooled: Values
    per_resample: Values
    per_run: Values

    def __sub__(self, other: Self) -> "MetricSamples":
        return MetricSamples(
            pooled=self.pooled - other.pooled,
            per_resample=self.per_resample - other.per_resample,
            per_run=self.per_run - other.per_run,
        )


@dataclass(frozen=True)
class HalfWidths:
    """The interval half-widths from two sources of variance, each of shape (METRIC_COUNT,).

    Attributes:
        sampling: From the sampling of groups.
        training: From the variation between training runs.
    """

    sampling: Values
    training: Values

    @property
    def combined(self) -> Values:
        """Banerjee's (1961) half-width, which keeps its coverage whichever source dominates."""
        return np.hypot(self.sampling, self.training)


def compare_out_of_fold_predictions(
    out_of_fold: OutOfFoldPredictions, data: ExperimentData, config: CompareConfig
) -> Comparison:
    """Compare each arm with the first, on the images that all arms predicted with all seeds."""
    store = data.store
    arm_names = out_of_fold.arm_names
    seed_count = out_of_fold.seed_count
    rare_class = data.rare_class
    rare_class_index = store.class_names.index(rare_class)
    common_predictions = out_of_fold.select_common_images()

    one_row_per_image = common_predictions.select_arm(arm_names[0]).select_seed(1)
    indices = one_row_per_image.indices
    ground_truth = GroundTruth(
        y_true=store.label_matrix[indices],
        group_indices=store.get_group_indices(indices),
        folds=one_row_per_image.folds,
        rare_class_index=rare_class_index,
        is_multi_label=store.is_multi_label,
    )
    arms = {}
    for arm_name in arm_names:
        table = common_predictions.select_arm(arm_name)
        arms[arm_name] = ArmPredictions(
            y_pred=table.y_pred.reshape(seed_count, len(indices), -1),
            rare_probabilities=table.probabilities[:, rare_class_index].reshape(seed_count, -1),
        )
    return Comparison(
        image_count=len(indices),
        rare_group_count=ground_truth.rare_group_count,
        fold_count=len(data.splits.folds),
        seed_count=seed_count,
        margin=config.margin,
        baseline=arm_names[0],
        rare_class=rare_class,
        arms=compare_arms(ground_truth, arms, config.margin),
    )


def compare_arms(
    ground_truth: GroundTruth, arms: dict[str, ArmPredictions], margin: float
) -> dict[str, ArmComparison | BaselineScores]:
    """Estimate each arm's pooled metrics, and its paired differences from the first arm.

    Args:
        ground_truth: The images that all of `arms` predicted.
        arms: The predictions by arm name. The first arm is the baseline.
        margin: The equivalence margin for the difference in macro-F1.
    """
    baseline_name, *other_names = arms
    baseline_samples = _compute_metric_samples(ground_truth, arms[baseline_name])
    results: dict[str, ArmComparison | BaselineScores] = {
        baseline_name: BaselineScores(scores=_estimate_scores(ground_truth, baseline_samples))
    }
    alphas = _compute_bonferroni_alphas(len(other_names))
    for arm_name in other_names:
        samples = _compute_metric_samples(ground_truth, arms[arm_name])
        difference_samples = samples - baseline_samples
        half_widths = _compute_half_widths(ground_truth, difference_samples, alphas)
        differences = _build_estimates(difference_samples, half_widths, min_value=-1)
        results[arm_name] = ArmComparison(
            scores=_estimate_scores(ground_truth, samples),
            differences=differences,
            verdict=_decide_verdict(differences.macro_f1, margin),
            limited_by=_get_dominant_variance_source(half_widths),
        )
    return results


def _compute_bonferroni_alphas(comparison_count: int) -> Values:
    """Return each metric's significance level for `comparison_count` arms against the baseline.

    The tests of macro-F1 are one family, and the tests of all other metrics are a second.
    """
    metrics_per_family = np.full(METRIC_COUNT, METRIC_COUNT - 1)
    metrics_per_family[MACRO_F1_INDEX] = 1
    return np.asarray(SIGNIFICANCE_LEVEL / max(1, comparison_count) / metrics_per_family)


def _estimate_scores(ground_truth: GroundTruth, samples: MetricSamples) -> ComparedMetrics:
    half_widths = _compute_half_widths(ground_truth, samples, SIGNIFICANCE_LEVEL)
    return _build_estimates(samples, half_widths, min_value=0)


def _compute_half_widths(
    ground_truth: GroundTruth, samples: MetricSamples, alpha: Values | float
) -> HalfWidths:
    """Compute two-sided half-widths at `alpha`, which may have one value per metric."""
    # Resampling cannot reveal an error that did not occur in the sample, so the standard error
    # also includes the effect of misclassifying one group of the rare class.
    class_count = ground_truth.y_true.shape[1]
    rare_class_weights = np.where(IS_MACRO_AVERAGE, 1 / class_count, 1)
    single_error_effect = rare_class_weights / ground_truth.rare_group_count
    sampling_error = np.hypot(samples.per_resample.std(axis=0), single_error_effect)

    run_count = len(samples.per_run)
    training_error = samples.per_run.std(axis=0, ddof=1) / np.sqrt(run_count)
    quantile = 1 - alpha / 2
    return HalfWidths(
        sampling=stats.norm.ppf(quantile) * sampling_error,
        training=stats.t.ppf(quantile, df=run_count - 1) * training_error,
    )


def _build_estimates(
    samples: MetricSamples, half_widths: HalfWidths, min_value: float
) -> ComparedMetrics:
    """Center an interval on each pooled value, and clip it to [`min_value`, 1]."""
    values = np.clip(samples.pooled, min_value, 1)
    lows = np.clip(samples.pooled - half_widths.combined, min_value, 1)
    highs = np.clip(samples.pooled + half_widths.combined, min_value, 1)
    estimates = {
        name: Estimate(value=values[index], low=lows[index], high=highs[index])
        for index, name in enumerate(COMPARED_METRIC_NAMES)
    }
    return ComparedMetrics(**estimates)


def _decide_verdict(difference: Estimate, margin: float) -> ComparisonVerdict:
    if difference.low > 0:
        return ComparisonVerdict.BETTER
    if difference.high < 0:
        return ComparisonVerdict.WORSE
    if -margin < difference.low and difference.high < margin:
        return ComparisonVerdict.NO_DIFFERENCE
    return ComparisonVerdict.INCONCLUSIVE


def _get_dominant_variance_source(half_widths: HalfWidths) -> VarianceSource:
    if half_widths.training[MACRO_F1_INDEX] > half_widths.sampling[MACRO_F1_INDEX]:
        return VarianceSource.SEEDS
    return VarianceSource.IMAGES


def _compute_metric_samples(ground_truth: GroundTruth, arm: ArmPredictions) -> MetricSamples:
    def compute_for_each_seed(sample_weights: Counts) -> Values:
        """Return an array of shape (seed_count, len(sample_weights), METRIC_COUNT)."""
        seed_metrics = [
            _compute_compared_metrics(ground_truth, y_pred, rare_probabilities, sample_weights)
            for y_pred, rare_probabilities in zip(arm.y_pred, arm.rare_probabilities, strict=True)
        ]
        return np.array(seed_metrics)

    unit_weights = np.ones((1, len(ground_truth.folds)))
    is_in_fold = np.unique(ground_truth.folds)[:, None] == ground_truth.folds
    resample_blocks = [
        compute_for_each_seed(sample_weights).mean(axis=0)
        for sample_weights in generate_bootstrap_weights(ground_truth.group_indices, RESAMPLE_COUNT)
    ]
    return MetricSamples(
        pooled=compute_for_each_seed(unit_weights).mean(axis=(0, 1)),
        per_resample=np.concatenate(resample_blocks),
        per_run=compute_for_each_seed(is_in_fold.astype(int)).reshape(-1, METRIC_COUNT),
    )


def _compute_compared_metrics(
    ground_truth: GroundTruth,
    y_pred: LabelMatrix,
    rare_probabilities: Values,
    sample_weights: Counts,
) -> Values:
    """Compute one seed's metrics, as an array of shape (len(sample_weights), METRIC_COUNT)."""
    rare_class_index = ground_truth.rare_class_index
    is_rare = ground_truth.y_true[:, rare_class_index]
    counts = compute_confusion_counts(ground_truth.y_true, y_pred, sample_weights)
    aggregates = compute_aggregate_metrics(counts, ground_truth.is_multi_label)
    per_class = compute_per_class_metrics(counts)
    columns = {
        "macro_f1": aggregates.macro_f1,
        "balanced_accuracy": aggregates.balanced_accuracy,
        "rare_recall": per_class.recall[:, rare_class_index],
        "rare_precision": per_class.precision[:, rare_class_index],
        "rare_auprc": compute_average_precision(is_rare, rare_probabilities, sample_weights),
    }
    return np.stack([columns[name] for name in COMPARED_METRIC_NAMES], axis=1)
