"""Build the data for `dvc metrics show` and `dvc plots show`."""

import numpy as np
from numpy.typing import ArrayLike

from evenscan.reporting.records import ArmPlotRow, ConfusionPlotRow, DvcPlots, ReportMetrics
from evenscan.reporting.report_data import DatasetSummary, ReportData


def build_report_metrics(data: ReportData) -> ReportMetrics:
    """Build the content of reports/metrics.json."""
    crossval = data.crossval
    return ReportMetrics(
        data_kind="phantom" if data.dataset.is_phantom else "real",
        arm_name=data.training.arm_name,
        audit_finding=data.audit.finding,
        holdout=data.holdout_metrics,
        validation=data.package.validation.metrics,
        fold_metrics=crossval.selected_result.out_of_fold_metrics if crossval else None,
        pooled_metrics=crossval.pooled_metrics if crossval else None,
    )


def build_dvc_plots(data: ReportData) -> DvcPlots:
    """Build the rows of the files in reports/plots."""
    crossval_confusion = []
    arms = []
    if data.crossval:
        summed_matrix = np.sum(data.crossval.selected_result.confusion_matrices, axis=0)
        crossval_confusion = _expand_confusion_matrix(summed_matrix, data.dataset)
        arms = [
            ArmPlotRow(arm_name=arm_name, validation_macro_f1=result.validation_metrics.macro_f1)
            for arm_name, result in data.crossval.results.items()
        ]
    holdout_matrix = data.package.holdout.confusion_matrix
    return DvcPlots(
        holdout_confusion=_expand_confusion_matrix(holdout_matrix, data.dataset),
        crossval_confusion=crossval_confusion,
        epochs=data.training.epochs,
        arms=arms,
    )


def _expand_confusion_matrix(matrix: ArrayLike, dataset: DatasetSummary) -> list[ConfusionPlotRow]:
    """Return one row for each prediction that `matrix` counts, or none for multi-label data."""
    if dataset.is_multi_label:
        return []
    rows = []
    for (true_index, predicted_index), count in np.ndenumerate(np.asarray(matrix)):
        row = ConfusionPlotRow(
            true_class=dataset.class_names[true_index],
            predicted_class=dataset.class_names[predicted_index],
        )
        rows.extend([row] * int(count))
    return rows
