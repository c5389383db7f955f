"""The content of reports/metrics.json and reports/plots, which DVC reads."""

from typing import Literal

from pydantic import Field

from evenscan.audit.records import AuditFinding
from evenscan.evaluation.records import AggregatedFoldMetrics, ComparedMetrics, SplitMetrics
from evenscan.training.records import EpochMetrics
from evenscan.utils.records import Record


class ReportMetrics(Record):
    """The content of reports/metrics.json.

    Attributes:
        holdout: The packaged model's metrics on the holdout split.
        validation: Its metrics on the validation split.
        fold_metrics: The selected arm's metrics, aggregated over its cross-validation runs. This
            and the next key are absent if cross-validation is disabled.
        pooled_metrics: The metrics of that arm's pooled out-of-fold predictions.
    """

    data_kind: Literal["phantom", "real"] = Field(alias="data")
    arm_name: str = Field(alias="arm")
    audit_finding: AuditFinding = Field(alias="audit")
    holdout: SplitMetrics
    validation: SplitMetrics
    fold_metrics: AggregatedFoldMetrics | None = Field(
        default=None, alias="cv", exclude_if=lambda value: value is None
    )
    pooled_metrics: ComparedMetrics | None = Field(
        default=None, alias="pooled", exclude_if=lambda value: value is None
    )


class ConfusionPlotRow(Record):
    """One prediction. DVC's confusion templates count the rows themselves."""

    true_class: str = Field(alias="truth")
    predicted_class: str = Field(alias="predicted")


class ArmPlotRow(Record):
    """One arm's mean validation macro-F1 over its cross-validation runs."""

    arm_name: str = Field(alias="arm")
    validation_macro_f1: float


class DvcPlots(Record):
    """The rows of each plot of dvc.yaml. A field's alias is the stem of its file name.

    The confusion plots are empty for multi-label data. `crossval_confusion` and `arms` are empty
    if cross-validation is disabled.
    """

    holdout_confusion: list[ConfusionPlotRow] = Field(alias="holdout-confusion")
    crossval_confusion: list[ConfusionPlotRow] = Field(alias="cv-confusion")
    epochs: list[EpochMetrics]
    arms: list[ArmPlotRow]
