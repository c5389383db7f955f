"""Tables that compare the cross-validated arms."""

from evenscan.evaluation.records import (
    COMPARED_METRIC_NAMES,
    ComparedMetrics,
)
from evenscan.reporting.labels import VERDICT_LABELS
from evenscan.reporting.metric_tables import get_class_metric_cell, get_metric_cell
from evenscan.reporting.report_data import CrossvalData
from evenscan.reporting.table_types import Cell, Proportion, Row, Table


def _get_compared_metric_titles(rare_class: str) -> list[str]:
    titles = {
        "macro_f1": "Macro-F1",
        "balanced_accuracy": "Balanced accuracy",
        "rare_recall": f"{rare_class} recall",
        "rare_precision": f"{rare_class} precision",
        "rare_auprc": f"{rare_class} AUPRC",
    }
    return [titles[metric_name] for metric_name in COMPARED_METRIC_NAMES]


def _get_compared_metric_cells(metrics: ComparedMetrics, *, is_difference: bool) -> list[Cell]:
    return [
        Proportion.from_estimate(getattr(metrics, metric_name), is_difference=is_difference)
        for metric_name in COMPARED_METRIC_NAMES
    ]


def build_pooled_metrics_table(crossval: CrossvalData) -> Table:
    """Build a table of each arm's pooled out-of-fold metrics."""
    comparison = crossval.comparison
    rows = []
    for arm_name, arm in comparison.arms.items():
        cells = _get_compared_metric_cells(arm.scores, is_difference=False)
        rows.append(Row(arm_name, cells, is_highlighted=arm_name == crossval.selected_arm))
    caption = "Metrics of the pooled out-of-fold predictions (%), with 95% confidence intervals"
    header = ["Arm", *_get_compared_metric_titles(comparison.rare_class)]
    return Table("remedies", caption, header, rows)


def build_difference_table(crossval: CrossvalData) -> Table | None:
    """Build a table of the differences from the baseline, or None if there is only one arm."""
    comparison = crossval.comparison
    if not comparison.compared_arms:
        return None
    rows = []
    for arm_name, arm in comparison.compared_arms.items():
        cells = _get_compared_metric_cells(arm.differences, is_difference=True)
        cells.append(VERDICT_LABELS[arm.verdict])
        rows.append(Row(arm_name, cells, is_highlighted=arm_name == crossval.selected_arm))
    caption = (
        f"Difference from the reference arm “{comparison.baseline}” in percentage points, with "
        "simultaneous 95% confidence intervals"
    )
    header = ["Arm", *_get_compared_metric_titles(comparison.rare_class), "Verdict"]
    return Table("differences", caption, header, rows)


def build_arm_config_table(crossval: CrossvalData) -> Table:
    """Build a table of each arm's imbalance methods and hyperparameters."""
    header = [
        "Arm",
        "Class-imbalance methods",
        "Learning rate",
        "Dropout",
        "Parameters",
        "Validation macro-F1",
    ]
    rows = []
    for arm_name, result in crossval.results.items():
        cells: list[Cell] = [
            result.arm_config.balance.describe_methods(),
            result.arm_config.classifier.learning_rate,
            result.arm_config.classifier.dropout,
            result.parameter_count,
            get_metric_cell(result.validation_metrics, "macro_f1"),
        ]
        rows.append(Row(arm_name, cells, is_highlighted=arm_name == crossval.selected_arm))
    return Table("arms", "Configuration of each arm, after any hyperparameter search", header, rows)


def build_arm_recall_table(crossval: CrossvalData, class_names: list[str]) -> Table:
    """Build a table of each arm's per-class recall."""
    rows = []
    for arm_name, result in crossval.results.items():
        cells = [
            get_class_metric_cell(result.out_of_fold_metrics, class_name, "recall")
            for class_name in class_names
        ]
        rows.append(Row(arm_name, cells, is_highlighted=arm_name == crossval.selected_arm))
    caption = "Per-class recall on real images (%), as mean ± standard deviation over training runs"
    return Table("recall", caption, ["Arm", *class_names], rows)
