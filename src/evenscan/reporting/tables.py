"""Assemble the tables of the report. Each is also written to reports/tables/<name>.csv."""

from dataclasses import dataclass, fields

from evenscan.reporting.audit_tables import build_audit_table, build_slice_tables
from evenscan.reporting.comparison_tables import (
    build_arm_config_table,
    build_arm_recall_table,
    build_difference_table,
    build_pooled_metrics_table,
)
from evenscan.reporting.metric_tables import (
    MACRO_AVERAGE_COLUMNS,
    WEIGHTED_AVERAGE_COLUMNS,
    build_average_table,
    build_crossval_confusion_table,
    build_crossval_per_class_table,
    build_holdout_confusion_table,
    build_per_class_table,
)
from evenscan.reporting.report_data import ReportData
from evenscan.reporting.table_types import Table
from evenscan.reporting.training_tables import (
    build_checkpoint_table,
    build_class_count_table,
    build_generator_table,
)


@dataclass(frozen=True)
class ReportTables:
    """The tables of the report. A table is None if the run did not produce its data.

    Attributes:
        slices: One table for each metadata column of the audit.
    """

    class_counts: Table
    pooled_metrics: Table | None
    arm_differences: Table | None
    arm_configs: Table | None
    arm_recalls: Table | None
    weighted_averages: Table
    macro_averages: Table
    holdout_per_class: Table
    crossval_per_class: Table | None
    holdout_confusion: Table | None
    crossval_confusion: Table | None
    generators: Table | None
    checkpoints: Table | None
    audit_trials: Table
    slices: list[Table]

    def list_tables(self) -> list[Table]:
        """Return every table that is present."""
        values = [getattr(self, field.name) for field in fields(self)]
        return [value for value in values if isinstance(value, Table)] + self.slices


def build_tables(data: ReportData) -> ReportTables:
    """Build every table that `data` has the results for."""
    crossval = data.crossval
    class_names = data.dataset.class_names
    return ReportTables(
        class_counts=build_class_count_table(data),
        pooled_metrics=build_pooled_metrics_table(crossval) if crossval else None,
        arm_differences=build_difference_table(crossval) if crossval else None,
        arm_configs=build_arm_config_table(crossval) if crossval else None,
        arm_recalls=build_arm_recall_table(crossval, class_names) if crossval else None,
        weighted_averages=build_average_table(
            "paper-weighted",
            "Averages weighted by class size, with micro-averaged specificity (%)",
            WEIGHTED_AVERAGE_COLUMNS,
            data,
        ),
        macro_averages=build_average_table(
            "paper-macro",
            "Macro averages, in which every class has the same weight (%)",
            MACRO_AVERAGE_COLUMNS,
            data,
        ),
        holdout_per_class=build_per_class_table(
            "classes-holdout", "the final model on the test set", data.holdout_metrics, class_names
        ),
        crossval_per_class=build_crossval_per_class_table(data),
        holdout_confusion=build_holdout_confusion_table(data),
        crossval_confusion=build_crossval_confusion_table(data),
        generators=build_generator_table(data),
        checkpoints=build_checkpoint_table(data),
        audit_trials=build_audit_table(data.audit, class_names),
        slices=build_slice_tables(data.audit, class_names),
    )
