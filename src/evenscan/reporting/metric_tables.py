"""Tables of classification metrics and confusion matrices."""

from collections.abc import Sequence

import numpy as np

from evenscan.evaluation.records import (
    AggregatedFoldMetrics,
    MetricValues,
)
from evenscan.reporting.report_data import ReportData
from evenscan.reporting.table_types import Cell, Proportion, Row, Table

FINAL_MODEL_LABEL = "Final model, test set"

# Column titles by field of `MetricValues`.
WEIGHTED_AVERAGE_COLUMNS = {
    "weighted_recall": "Recall",
    "micro_specificity": "Specificity",
    "weighted_f1": "F1",
    "weighted_precision": "Precision",
    "accuracy": "Accuracy",
}
MACRO_AVERAGE_COLUMNS = {
    "macro_recall": "Recall",
    "macro_specificity": "Specificity",
    "macro_f1": "F1",
    "macro_precision": "Precision",
    "accuracy": "Accuracy",
    "g_mean": "G-mean",
    "macro_auroc": "AUROC",
}
# Column titles by field of `ClassMetrics`.
PER_CLASS_COLUMNS = {
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "precision": "Precision",
    "auroc": "AUROC",
}


def build_average_table(
    name: str, caption: str, columns: dict[str, str], data: ReportData
) -> Table:
    """Build a table with a row for each cross-validated arm and a row for the final model."""

    def get_cells(metrics: MetricValues) -> list[Cell]:
        return [get_metric_cell(metrics, metric_name) for metric_name in columns]

    rows = []
    if data.crossval:
        for arm_name, result in data.crossval.results.items():
            rows.append(Row(f"{arm_name}, cross-validation", get_cells(result.out_of_fold_metrics)))
    rows.append(Row(FINAL_MODEL_LABEL, get_cells(data.holdout_metrics), is_highlighted=True))
    return Table(name, caption, ["Model", *columns.values()], rows)


def build_per_class_table(
    name: str, subject: str, metrics: MetricValues, class_names: list[str]
) -> Table:
    """Build a table of metrics with one row per class."""
    rows = []
    for class_name in class_names:
        cells = [
            get_class_metric_cell(metrics, class_name, metric_name)
            for metric_name in PER_CLASS_COLUMNS
        ]
        rows.append(Row(class_name, cells))
    header = ["Class", *PER_CLASS_COLUMNS.values()]
    return Table(name, f"Per-class metrics of {subject} (%)", header, rows)


def build_crossval_per_class_table(data: ReportData) -> Table | None:
    """Build the selected arm's per-class table, or None without cross-validation."""
    if data.crossval is None:
        return None
    subject = f"the arm “{data.crossval.selected_arm}” in cross-validation"
    metrics = data.crossval.selected_result.out_of_fold_metrics
    return build_per_class_table("classes-folds", subject, metrics, data.dataset.class_names)


def get_metric_cell(metrics: MetricValues, metric_name: str) -> Proportion:
    """Return a field of `metrics`, with its standard deviation if it is a mean over folds."""
    std = None
    if isinstance(metrics, AggregatedFoldMetrics):
        std = getattr(metrics.std, metric_name)
    return Proportion(getattr(metrics, metric_name), std=std)


def get_class_metric_cell(metrics: MetricValues, class_name: str, metric_name: str) -> Proportion:
    """Return a metric of one class, with its standard deviation if it is a mean over folds."""
    std = None
    if isinstance(metrics, AggregatedFoldMetrics):
        std = getattr(metrics.std.per_class[class_name], metric_name)
    return Proportion(getattr(metrics.per_class[class_name], metric_name), std=std)


def build_holdout_confusion_table(data: ReportData) -> Table | None:
    """Build the test set's confusion matrix, or None for multi-label data."""
    if data.dataset.is_multi_label:
        return None
    matrix = data.package.holdout.confusion_matrix
    class_names = data.dataset.class_names
    return _build_confusion_table("confusion-holdout", FINAL_MODEL_LABEL, matrix, class_names)


def build_crossval_confusion_table(data: ReportData) -> Table | None:
    """Build the folds' mean confusion matrix, or None if it does not apply."""
    if data.dataset.is_multi_label or data.crossval is None:
        return None
    mean_matrix = np.mean(data.crossval.selected_result.confusion_matrices, axis=0).tolist()
    caption = f"Arm “{data.crossval.selected_arm}”, mean over the folds"
    return _build_confusion_table("confusion-folds", caption, mean_matrix, data.dataset.class_names)


def _build_confusion_table(
    name: str, caption: str, matrix: Sequence[Sequence[float]], class_names: list[str]
) -> Table:
    rows = [Row(class_name, counts) for class_name, counts in zip(class_names, matrix, strict=True)]
    return Table(name, caption, ["True class", *class_names], rows)
