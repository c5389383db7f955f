"""The stored results of evaluation. Metrics are fractions in [0, 1] unless stated otherwise."""

import math
from enum import StrEnum
from typing import Literal

from pydantic import Field

from evenscan.utils.records import Record

# Removes floating-point error from products such as 60 * (1 - 0.95) before they are compared.
ROUNDING_DIGITS = 9


def _is_none(value: object) -> bool:
    """Tell `Field(exclude_if=...)` to omit a key that has no value."""
    return value is None


class Interval(Record):
    """A 95% confidence interval."""

    low: float
    high: float


class Estimate(Record):
    """A point estimate and its confidence interval."""

    value: float
    low: float
    high: float


class ClassMetrics(Record):
    """The one-vs-rest metrics of one class. `auroc` is 0.5 where it is undefined."""

    precision: float
    recall: float
    f1: float
    specificity: float
    auroc: float


class MetricValues(Record):
    """One value for each classification metric.

    Macro averages cover the classes that occur. Weighted averages use each class's support.

    Attributes:
        accuracy: The fraction of images whose predicted labels are exactly the true labels.
        balanced_accuracy: Macro recall. For multi-label data, the macro average of
            (recall + specificity) / 2.
        g_mean: The macro average of sqrt(recall * specificity).
        per_class: The metrics by class name.
    """

    accuracy: float
    balanced_accuracy: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    macro_specificity: float
    weighted_precision: float
    weighted_recall: float
    weighted_f1: float
    weighted_specificity: float
    micro_specificity: float
    g_mean: float
    macro_auroc: float
    per_class: dict[str, ClassMetrics]


class ClassificationMetrics(MetricValues):
    """The metrics of one model on `image_count` images."""

    image_count: int = Field(alias="images")


class AggregatedFoldMetrics(ClassificationMetrics):
    """The mean of each metric over cross-validation runs. `image_count` is their sum.

    Attributes:
        std: The sample standard deviation of each metric over those runs.
    """

    std: MetricValues


class HeadlineIntervals(Record):
    """Cluster bootstrap intervals of the headline metrics."""

    accuracy: Interval
    balanced_accuracy: Interval
    macro_f1: Interval


class ClassIntervals(Record):
    """Cluster bootstrap intervals for one class."""

    recall: Interval
    specificity: Interval


class WarningRates(Record):
    """The fractions of images for which the served model returns a warning.

    Attributes:
        wrong_without_warning: The fraction of all images that are misclassified with no warning.
    """

    out_of_distribution: float = Field(alias="unlike")
    low_confidence: float = Field(alias="unsure")
    any_warning: float = Field(alias="any")
    wrong_without_warning: float = Field(alias="wrong_without")


class SplitMetrics(ClassificationMetrics):
    """The metrics of a packaged model on one split, as in reports/metrics.json.

    Attributes:
        leaked_count: The number of images that were excluded because they are in the model's
            lineage.
        calibration_error: The expected calibration error after calibration.
        calibration_error_before: The same error of the uncalibrated network.
    """

    intervals: HeadlineIntervals = Field(alias="interval")
    leaked_count: int = Field(alias="dropped")
    calibration_error: float
    calibration_error_before: float
    warning_rates: WarningRates = Field(alias="warnings")


class ReliabilityBin(Record):
    """One bin of a reliability diagram: its mean probability and its observed accuracy."""

    image_count: int = Field(alias="images")
    probability: float
    accuracy: float = Field(alias="right")


class ReliabilityCurves(Record):
    """The non-empty reliability bins before and after calibration."""

    before: list[ReliabilityBin]
    after: list[ReliabilityBin]


class SplitSummary(Record):
    """Everything that is reported about a packaged model on one split.

    Attributes:
        class_intervals: Intervals by class name, for the classes that occur.
        class_counts: The number of evaluated images by class name.
        confusion_matrix: Image counts. Rows are true classes and columns are predicted classes.
    """

    metrics: SplitMetrics = Field(alias="scores")
    class_intervals: dict[str, ClassIntervals]
    class_counts: dict[str, int] = Field(alias="counts")
    confusion_matrix: list[list[int]] = Field(alias="confusion")
    reliability: ReliabilityCurves


def compute_required_group_count(target: float) -> int:
    """Return the fewest independent cases whose threshold can be expected to reach `target`.

    The lowest of n scores is expected to lie below a fraction n / (n + 1) of new scores.
    """
    return math.ceil(round(target / (1 - target), ROUNDING_DIGITS))


class FittedOperatingPoint(Record):
    """A probability threshold for one class, and how it was fitted.

    Attributes:
        label: The class name.
        target: The requested value of `measure`.
        image_count: The number of images that the threshold was fitted on.
        group_count: The number of groups, or independent cases, among them.
        has_few_images: Whether the validation set alone had too few images or groups for `target`.
        uses_out_of_fold: Whether out-of-fold predictions were added for that reason.
    """

    label: str
    measure: Literal["sensitivity", "specificity"]
    target: float = Field(alias="wanted")
    threshold: float
    image_count: int = Field(alias="images")
    group_count: int = Field(alias="groups")
    has_few_images: bool = Field(alias="few")
    uses_out_of_fold: bool = Field(alias="out_of_fold")

    @property
    def unsupported_target_warning(self) -> str | None:
        """What `group_count` supports if it is too small for `target`, which is not stated."""
        required_count = compute_required_group_count(self.target)
        if self.group_count >= required_count:
            return None
        # Rounded down, so that it cannot be displayed as the target.
        supported_percent = 1000 * self.group_count // (self.group_count + 1) / 10
        return (
            f"The requested {self.measure} for {self.label} needs at least {required_count:,} "
            f"independent cases, but the threshold was fitted on {self.group_count:,}. That count "
            f"supports an expected {self.measure} of only {supported_percent:.1f}%."
        )


class SubsetScores(Record):
    """A checkpoint's macro recall, F1 and precision, and its precision for the rare class."""

    recall: float
    f1: float
    precision: float
    rare_precision: float


class CheckpointScores(Record):
    """A checkpoint's scores on three subsets. All are None unless `train.choose_by` is left-out.

    Attributes:
        train: On the real images that it was trained on.
        left_out: On the training images that undersampling left out.
        unseen: On the test set.
    """

    train: SubsetScores | None = Field(default=None, exclude_if=_is_none)
    left_out: SubsetScores | None = Field(default=None, exclude_if=_is_none)
    unseen: SubsetScores | None = Field(default=None, exclude_if=_is_none)


class ComparisonVerdict(StrEnum):
    """How an arm's macro-F1 compares with the baseline's."""

    BETTER = "better"
    WORSE = "worse"
    NO_DIFFERENCE = "no difference"
    """The interval of the difference contains zero and lies within `compare.margin` of it."""
    INCONCLUSIVE = "too few images to tell"


class VarianceSource(StrEnum):
    """What contributes most to the width of an interval."""

    SEEDS = "seeds"
    """The variation between training runs."""
    IMAGES = "images"
    """The sampling of patient groups."""


class ComparedMetrics(Record):
    """An estimate of each metric that arms are compared on. `rare_*` are of the rare class."""

    macro_f1: Estimate
    balanced_accuracy: Estimate
    rare_recall: Estimate
    rare_precision: Estimate
    rare_auprc: Estimate


COMPARED_METRIC_NAMES = tuple(ComparedMetrics.model_fields)


class BaselineScores(Record):
    """An arm's metrics on its pooled out-of-fold predictions, with 95% intervals."""

    scores: ComparedMetrics


class ArmComparison(BaselineScores):
    """An arm's pooled metrics, and how they compare with the baseline's.

    Attributes:
        differences: The arm minus the baseline, in [-1, 1], with simultaneous 95% intervals.
        limited_by: The larger source of uncertainty in the difference of macro-F1.
    """

    differences: ComparedMetrics
    verdict: ComparisonVerdict
    limited_by: VarianceSource


class Comparison(Record):
    """The content of data/comparison.json.

    Attributes:
        image_count: The number of images that every arm predicted with every seed.
        rare_group_count: The number of groups among them that contain the rare class.
        margin: The value of `compare.margin`.
        baseline: The name of the first arm.
        arms: The results by arm name, starting with the baseline's.
    """

    image_count: int = Field(alias="images")
    rare_group_count: int = Field(alias="rare_groups")
    fold_count: int = Field(alias="folds")
    seed_count: int = Field(alias="seeds")
    margin: float
    baseline: str
    rare_class: str
    arms: dict[str, ArmComparison | BaselineScores]

    @property
    def compared_arms(self) -> dict[str, ArmComparison]:
        """The results of every arm except the baseline."""
        return {name: arm for name, arm in self.arms.items() if isinstance(arm, ArmComparison)}


class ExternalClassMetrics(Record):
    """The metrics of one class of an external dataset.

    Attributes:
        auroc: One-vs-rest, or None if every image has this class.
        predicted_counts: The number of this class's images by predicted class name.
    """

    image_count: int = Field(alias="images")
    recall: float
    recall_interval: Interval = Field(alias="interval")
    auroc: float | None
    predicted_counts: dict[str, int] = Field(alias="answers")
    warning_rates: WarningRates = Field(alias="warnings")


class ExclusionCounts(Record):
    """The number of external images that were not evaluated, by the first reason that applies.

    Attributes:
        training_duplicates: Duplicates of images in the model's lineage.
        same_patient_id: Images whose patient ID is in the model's lineage.
        project_duplicates: Duplicates of the project's other images, if they are excluded.
        same_group: Other images in the same group as an excluded image.
        no_class: Images with none of the model's classes. None for a multi-label model.
        several_classes: Images with several of the model's classes. None for a multi-label model.
    """

    training_duplicates: int = Field(alias="copies")
    same_patient_id: int
    project_duplicates: int = Field(alias="own_source")
    same_group: int
    no_class: int | None = Field(default=None, exclude_if=_is_none)
    several_classes: int | None = Field(default=None, exclude_if=_is_none)


class ExternalMetrics(Record):
    """The metrics of a packaged model on an external dataset.

    Attributes:
        per_class: The metrics by class name, for the classes that occur.
        project_duplicate_count: The number of evaluated images that the project's data has too.
    """

    image_count: int = Field(alias="images")
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    intervals: HeadlineIntervals = Field(alias="interval")
    warning_rates: WarningRates = Field(alias="warnings")
    per_class: dict[str, ExternalClassMetrics] = Field(alias="classes")
    project_duplicate_count: int = Field(alias="from_own_source")
    exclusion_counts: ExclusionCounts = Field(alias="left_out")


class ExternalEvaluation(Record):
    """The result of evaluating an external source.

    Attributes:
        unknown_label_counts: For the images that have none of the model's classes, the number of
            images by source label, in descending order.
    """

    metrics: ExternalMetrics
    unknown_label_counts: dict[str, int]
