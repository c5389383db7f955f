"""Small records with fixed values for the reporting tests. Nothing is trained or evaluated."""

from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

from evenscan.audit.records import (
    AuditFinding,
    AuditResult,
    AuditTrial,
    ExplainedImage,
    SliceMetrics,
    TrialResult,
)
from evenscan.data.splits import SPLIT_NAMES, VALIDATION
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.evaluation.records import (
    COMPARED_METRIC_NAMES,
    AggregatedFoldMetrics,
    ArmComparison,
    BaselineScores,
    CheckpointScores,
    ClassIntervals,
    ClassMetrics,
    ComparedMetrics,
    Comparison,
    ComparisonVerdict,
    Estimate,
    FittedOperatingPoint,
    HeadlineIntervals,
    Interval,
    MetricValues,
    ReliabilityBin,
    ReliabilityCurves,
    SplitMetrics,
    SplitSummary,
    VarianceSource,
    WarningRates,
)
from evenscan.evaluation.registration import Registration, RegistrationDecision
from evenscan.experiments.arms import ResolvedArmConfig
from evenscan.experiments.records import CheckpointCandidate, CrossvalResult, TrainingSummary
from evenscan.export.records import ExportPrecision, PackageSummary
from evenscan.gan.records import (
    FailureMode,
    GeneratorEntry,
    GeneratorMetrics,
    GeneratorQuality,
    LossPoint,
    NearestDistances,
)
from evenscan.imbalance.config import BalanceConfig
from evenscan.models.config import ClassifierConfig
from evenscan.reporting.report_data import (
    ClassGenerator,
    CrossvalData,
    DatasetSummary,
    GeneratorData,
    GeneratorFailure,
    ReportData,
)
from evenscan.training.config import CheckpointCriterion, CrossvalConfig, TrainConfig
from evenscan.training.records import EpochMetrics

# These names contain characters that HTML, Markdown, mathtext and spreadsheets interpret.
COMMON_CLASS = "=<b>$a|b$*"
SITE_NAME = "@<i>site"
RARE_CLASS = "COVID"
CLASS_NAMES = [COMMON_CLASS, RARE_CLASS]
CLASS_COUNTS = {COMMON_CLASS: 700, RARE_CLASS: 46}
FLAGGED_IMAGE_ID = "0123abcd"
BASELINE = "baseline"
SYNTHETIC_ARM = "injected"
"""The only arm name for which `make_crossval_data` enables synthetic images."""


def make_metric_values(value: float) -> MetricValues:
    """Return metrics that all equal `value`."""
    class_metrics = ClassMetrics(**dict.fromkeys(ClassMetrics.model_fields, value))
    fields = dict.fromkeys(MetricValues.model_fields, value)
    return MetricValues(**fields | {"per_class": dict.fromkeys(CLASS_NAMES, class_metrics)})


def make_split_summary() -> SplitSummary:
    """Return results on 746 images, with every metric at 0.929 (0.907 to 0.945)."""
    interval = Interval(low=0.907, high=0.945)
    metrics = SplitMetrics(
        **dict(make_metric_values(0.929)),
        image_count=746,
        intervals=HeadlineIntervals(
            accuracy=interval, balanced_accuracy=interval, macro_f1=interval
        ),
        leaked_count=0,
        calibration_error=0.01,
        calibration_error_before=0.05,
        warning_rates=WarningRates(
            out_of_distribution=0.01,
            low_confidence=0.06,
            any_warning=0.07,
            wrong_without_warning=0.03,
        ),
    )
    class_intervals = ClassIntervals(recall=Interval(low=0.8, high=0.98), specificity=interval)
    bins = [ReliabilityBin(image_count=746, probability=0.9, accuracy=0.929)]
    return SplitSummary(
        metrics=metrics,
        class_intervals=dict.fromkeys(CLASS_NAMES, class_intervals),
        class_counts=CLASS_COUNTS,
        confusion_matrix=[[650, 50], [3, 43]],
        reliability=ReliabilityCurves(before=bins, after=bins),
    )


def make_operating_point(**overrides: object) -> FittedOperatingPoint:
    """Return an operating point for 90% sensitivity, fitted on 40 validation images."""
    operating_point = FittedOperatingPoint(
        label=RARE_CLASS,
        measure="sensitivity",
        target=0.9,
        threshold=0.25,
        image_count=40,
        group_count=40,
        has_few_images=False,
        uses_out_of_fold=False,
    )
    return operating_point.model_copy(update=overrides)


def make_package_summary(operating_point: FittedOperatingPoint | None = None) -> PackageSummary:
    """Return the summary of an int8 package."""
    return PackageSummary(
        model_name="chest/abc123",
        precision=ExportPrecision.INT8,
        quantization_notes=["int8 agrees with float32 on 99.5% of the validation images."],
        decision_objective="macro_f1",
        operating_point=operating_point,
        class_thresholds={},
        low_confidence_threshold=0.6,
        validation=make_split_summary(),
        holdout=make_split_summary(),
    )


def make_arm_config(siir: float = 0.0) -> ResolvedArmConfig:
    """Return the default configuration, with `siir` as the fraction of synthetic images."""
    return ResolvedArmConfig(classifier=ClassifierConfig(), balance=BalanceConfig(siir=siir))


def make_training_summary() -> TrainingSummary:
    """Return the summary of a one-epoch run of the baseline arm."""
    checkpoint = CheckpointCandidate(
        run_number=1,
        draw_number=1,
        criterion=CheckpointCriterion.BEST_LOSS,
        epoch_number=1,
        selection_score=0.9,
        scores=CheckpointScores(),
    )
    epoch = EpochMetrics(
        number=1, images_seen=2200, train_loss=0.4, validation_loss=0.3, validation_accuracy=0.9
    )
    return TrainingSummary(
        arm_config=make_arm_config(),
        parameter_count=1000,
        device_description="cpu, fp32",
        injected_counts={RARE_CLASS: 50},
        repeated_counts={},
        separability={},
        selected_checkpoint=checkpoint,
        candidates=[checkpoint],
        pruning=None,
        epochs=[epoch],
        arm_name=BASELINE,
        real_image_counts={COMMON_CLASS: 2000, RARE_CLASS: 200},
        train_config=TrainConfig(),
        recipe={},
        excluded_arms={},
    )


def make_audit_result(
    finding: AuditFinding = AuditFinding.NONE_FOUND, thumbnail_macro_f1: float = 0.7
) -> AuditResult:
    """Return an audit in which the model has a macro-F1 of 0.9."""

    def make_trial(macro_f1: float, *, has_shortcut: bool = False) -> TrialResult:
        return TrialResult(
            image_count=300,
            accuracy=macro_f1,
            balanced_accuracy=macro_f1,
            macro_f1=macro_f1,
            auroc={RARE_CLASS: 0.8},
            revealed_classes=[RARE_CLASS] if has_shortcut else [],
        )

    site_metrics = SliceMetrics(
        value=SITE_NAME,
        image_count=20,
        class_counts={COMMON_CLASS: 20, RARE_CLASS: 0},
        accuracy=0.95,
        accuracy_interval=Interval(low=0.8, high=1.0),
        recall={COMMON_CLASS: 0.95},
        recall_intervals={COMMON_CLASS: Interval(low=0.75, high=1.0)},
    )
    error = ExplainedImage(
        image_id=FLAGGED_IMAGE_ID,
        label=COMMON_CLASS,
        predicted_class=RARE_CLASS,
        probability=0.99,
        heatmap="AAAA",
    )
    return AuditResult(
        finding=finding,
        summary="Audit details.",
        trials={
            AuditTrial.MAJORITY_CLASS: make_trial(0.4),
            AuditTrial.BORDER_ONLY: make_trial(0.6, has_shortcut=finding == AuditFinding.SHORTCUT),
            AuditTrial.THUMBNAIL_ONLY: make_trial(thumbnail_macro_f1),
            AuditTrial.MODEL: make_trial(0.9),
        },
        border_fraction=0.125,
        slices={"site": [site_metrics]},
        confident_errors=[error],
        label_issues=[],
        label_issues_split=VALIDATION,
        burned_in_image_ids=[],
    )


def make_prediction_table() -> PredictionTable:
    """Return predictions for four images."""
    is_rare = np.array([False, False, True, True])
    rare_probabilities = np.array([0.1, 0.6, 0.4, 0.9])
    columns = {
        f"p_{COMMON_CLASS}": 1 - rare_probabilities,
        f"p_{RARE_CLASS}": rare_probabilities,
        f"is_{COMMON_CLASS}": ~is_rare,
        f"is_{RARE_CLASS}": is_rare,
    }
    return PredictionTable(pd.DataFrame(columns), CLASS_NAMES)


def make_compared_metrics(value: float) -> ComparedMetrics:
    """Return metrics that all equal `value`, with intervals of 0.02 to either side."""
    estimate = Estimate(value=value, low=value - 0.02, high=value + 0.02)
    return ComparedMetrics(**dict.fromkeys(COMPARED_METRIC_NAMES, estimate))


def make_crossval_data(
    outcomes: dict[str, tuple[ComparisonVerdict, float]], rare_group_count: int = 200
) -> CrossvalData:
    """Return a cross-validation in which the baseline scores 0.85 and is selected.

    Args:
        outcomes: The verdict and the difference from the baseline of each other arm, by name.
        rare_group_count: The number of groups with the rare class in the folds.
    """
    arms: dict[str, BaselineScores] = {BASELINE: BaselineScores(scores=make_compared_metrics(0.85))}
    for arm_name, (verdict, difference) in outcomes.items():
        arms[arm_name] = ArmComparison(
            scores=make_compared_metrics(0.85 + difference),
            differences=make_compared_metrics(difference),
            verdict=verdict,
            limited_by=VarianceSource.SEEDS,
        )
    fold_metrics = AggregatedFoldMetrics(
        **dict(make_metric_values(0.85)), image_count=1500, std=make_metric_values(0.01)
    )
    results = {
        arm_name: CrossvalResult(
            out_of_fold_metrics=fold_metrics,
            validation_metrics=fold_metrics,
            arm_config=make_arm_config(siir=0.2 if arm_name == SYNTHETIC_ARM else 0.0),
            crossval_config=CrossvalConfig(),
            confusion_matrices=[[[3, 1], [0, 2]], [[4, 0], [1, 1]]],
            parameter_count=1000,
            leaked_count=0,
            max_repeated_count=0,
        )
        for arm_name in arms
    }
    comparison = Comparison(
        image_count=1500,
        rare_group_count=rare_group_count,
        fold_count=2,
        seed_count=1,
        margin=0.02,
        baseline=BASELINE,
        rare_class=RARE_CLASS,
        arms=arms,
    )
    return CrossvalData(results, comparison, BASELINE, make_prediction_table())


def make_generator_data(
    failure_mode: FailureMode = FailureMode.MEMORIZATION, unseen_image_count: int = 40
) -> GeneratorData:
    """Return one generator, for the rare class, whose pool is empty. That of fold 1 memorized."""
    metrics = dict.fromkeys(GeneratorMetrics.model_fields, 1)
    loss_point = LossPoint(image_size=7, images_seen=8, critic_loss=1.0, generator_loss=1.0)
    generator = ClassGenerator(
        entry=GeneratorEntry(
            weights_path="", samples_path="", real_image_count=100, loss_curve=[loss_point]
        ),
        sample_grid=Image.new("L", (8, 8)),
        quality=GeneratorQuality(
            metrics=GeneratorMetrics(**metrics | {"unseen_image_count": unseen_image_count}),
            failure_mode=failure_mode,
            distances=NearestDistances(synthetic=[0.0], unseen=[0.3]),
        ),
        pool_grid=None,
    )
    return GeneratorData(
        shared_generator=None,
        class_generators={RARE_CLASS: generator},
        failures=[GeneratorFailure(RARE_CLASS, "fold-1", FailureMode.MEMORIZATION)],
        feature_network="resnet50",
    )


def make_report_data(
    *,
    is_phantom: bool = False,
    is_multi_label: bool = False,
    holdout_rare_group_count: int = 46,
    **overrides: object,
) -> ReportData:
    """Return a run without GANs, search or cross-validation, with `overrides` as its fields."""
    dataset = DatasetSummary(
        class_names=CLASS_NAMES,
        rare_class=RARE_CLASS,
        is_phantom=is_phantom,
        is_multi_label=is_multi_label,
        data_hash="feed",
        notes=[],
        source_counts=CLASS_COUNTS,
        split_counts=dict.fromkeys(SPLIT_NAMES, CLASS_COUNTS),
        reserved_counts=CLASS_COUNTS,
        thinned_counts=None,
        holdout_rare_group_count=holdout_rare_group_count,
    )
    registration = Registration(
        name="chest",
        version=2,
        package_hash="abc123",
        decision=RegistrationDecision.PROMOTED,
        reason="Registration details.",
        champion=2,
    )
    data = ReportData(
        dataset=dataset,
        generators=None,
        search_results={},
        crossval=None,
        training=make_training_summary(),
        package=make_package_summary(),
        holdout_predictions=make_prediction_table(),
        audit=make_audit_result(),
        registration=registration,
        params_yaml="seed: 0\n",
    )
    return replace(data, **overrides)
