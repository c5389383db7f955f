"""Charts of evaluation results: arm differences, ROC, precision-recall, calibration and audit."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_curve

from evenscan.audit.records import AuditResult, AuditTrial
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.evaluation.records import (
    Comparison,
    ComparisonVerdict,
    ReliabilityBin,
    ReliabilityCurves,
)
from evenscan.inference.decision_rule import Probabilities
from evenscan.reporting.chart_style import (
    BLUE,
    FULL_WIDTH,
    GRAY,
    GREEN,
    ORANGE,
    RED,
    THIRD_WIDTH,
    create_figure,
    render_as_svg,
    truncate_label,
)
from evenscan.reporting.labels import VERDICT_LABELS

VERDICT_COLORS = {
    ComparisonVerdict.BETTER: GREEN,
    ComparisonVerdict.WORSE: RED,
    ComparisonVerdict.NO_DIFFERENCE: BLUE,
    ComparisonVerdict.INCONCLUSIVE: GRAY,
}
UNMODIFIED_MODEL_TRIALS = (AuditTrial.MODEL, AuditTrial.MODEL_ON_MASKED_IMAGES)
MAX_TRIAL_LABEL_LENGTH = 36
MAX_LEGEND_CLASS_COUNT = 8  # the per-class table has the AUROC of every class
CURVE_HEIGHT = 3.0  # in inches
CURVE_LINE_WIDTH = 1.3


@render_as_svg
def plot_arm_differences(comparison: Comparison) -> Figure:
    """Draw a forest plot of each arm's difference in macro-F1 from the baseline."""
    arms = comparison.compared_arms
    figure = create_figure(FULL_WIDTH, 0.8 + 0.32 * len(arms))
    axes = figure.subplots()
    margin_points = 100 * comparison.margin
    axes.axvspan(-margin_points, margin_points, color=GRAY, alpha=0.12, linewidth=0)
    axes.axvline(0, color=GRAY, linewidth=0.8)
    for row_index, arm in enumerate(arms.values()):
        difference = arm.differences.macro_f1
        color = VERDICT_COLORS[arm.verdict]
        interval_points = [100 * difference.low, 100 * difference.high]
        axes.plot(interval_points, [row_index] * 2, color=color, linewidth=2)
        axes.plot(100 * difference.value, row_index, "s", color=color, markersize=7)
        axes.text(
            1.02,
            row_index,
            VERDICT_LABELS[arm.verdict],
            transform=axes.get_yaxis_transform(),
            va="center",
            color=color,
        )
    _set_row_labels(axes, [truncate_label(arm_name) for arm_name in arms])
    baseline = truncate_label(comparison.baseline)
    axes.set_xlabel(f"Difference in macro-F1 from “{baseline}” (percentage points)")
    axes.spines["left"].set_visible(False)
    return figure


@render_as_svg
def plot_audit_trials(audit: AuditResult) -> Figure:
    """Plot each trial's macro-F1: the model in blue, and trials that show a shortcut in orange."""
    figure = create_figure(FULL_WIDTH, 0.6 + 0.28 * len(audit.trials))
    axes = figure.subplots()
    colors = []
    for trial_name, trial in audit.trials.items():
        if trial.revealed_classes:
            colors.append(ORANGE)
        elif trial_name in UNMODIFIED_MODEL_TRIALS:
            colors.append(BLUE)
        else:
            colors.append(GRAY)
    percentages = [100 * trial.macro_f1 for trial in audit.trials.values()]
    bars = axes.barh(range(len(percentages)), percentages, height=0.62, color=colors)
    axes.bar_label(bars, fmt="%.1f", padding=4)
    labels = [audit.get_trial_label(trial_name) for trial_name in audit.trials]
    _set_row_labels(axes, [truncate_label(label, MAX_TRIAL_LABEL_LENGTH) for label in labels])
    axes.set(xlabel="Macro-F1 (%)", xlim=(0, 106))  # with room for the label of a bar at 100
    return figure


def _set_row_labels(axes: Axes, labels: list[str]) -> None:
    """Label the y positions 0, 1, ... from top to bottom."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(left=False)


@render_as_svg
def plot_roc_curves(predictions: PredictionTable) -> Figure:
    """Plot the one-vs-rest ROC curve of each class."""
    figure = create_figure(THIRD_WIDTH, CURVE_HEIGHT)
    axes = figure.subplots()
    areas = {}
    for class_name, y_true, probabilities in _iterate_classes(predictions):
        false_positive_rates, true_positive_rates, _ = roc_curve(y_true, probabilities)
        axes.plot(false_positive_rates, true_positive_rates, linewidth=CURVE_LINE_WIDTH)
        areas[class_name] = auc(false_positive_rates, true_positive_rates)
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    _format_curve_axes(axes, areas, legend_title="AUROC")
    return figure


@render_as_svg
def plot_precision_recall_curves(predictions: PredictionTable) -> Figure:
    """Plot the one-vs-rest precision-recall curve of each class."""
    figure = create_figure(THIRD_WIDTH, CURVE_HEIGHT)
    axes = figure.subplots()
    areas = {}
    for class_name, y_true, probabilities in _iterate_classes(predictions):
        precisions, recalls, _ = precision_recall_curve(
            y_true, probabilities, drop_intermediate=True
        )
        axes.plot(recalls, precisions, linewidth=CURVE_LINE_WIDTH, drawstyle="steps-post")
        areas[class_name] = average_precision_score(y_true, probabilities)
    axes.set(xlabel="Recall", ylabel="Precision")
    _format_curve_axes(axes, areas, legend_title="AUPRC")
    return figure


def _iterate_classes(
    predictions: PredictionTable,
) -> Iterator[tuple[str, NDArray[np.bool], Probabilities]]:
    """Yield each class's name, true labels and probabilities."""
    return zip(
        predictions.class_names, predictions.y_true.T, predictions.probabilities.T, strict=True
    )


def _format_curve_axes(axes: Axes, areas: dict[str, float], legend_title: str) -> None:
    """Set the limits, and add a legend of `areas`: the area under each line, by class name."""
    axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.02))
    if len(areas) > MAX_LEGEND_CLASS_COUNT:
        return
    labels = [f"{area:.3f} {truncate_label(class_name)}" for class_name, area in areas.items()]
    axes.legend(
        axes.get_lines(),
        labels,
        title=legend_title,
        loc="best",
        fontsize=8,
        handlelength=1,
        frameon=True,
        edgecolor="none",
    )


@render_as_svg
def plot_reliability_diagram(curves: ReliabilityCurves) -> Figure:
    """Plot observed accuracy against predicted probability, before and after calibration."""
    figure = create_figure(THIRD_WIDTH, CURVE_HEIGHT)
    axes = figure.subplots()
    axes.axline((0.5, 0.5), slope=1, color=GRAY, linewidth=0.6)
    _scatter_reliability_bins(axes, curves.before, "Uncalibrated", ORANGE)
    _scatter_reliability_bins(axes, curves.after, "Calibrated", BLUE)
    axes.set(xlabel="Predicted probability", ylabel="Observed accuracy", xlim=(0, 1), ylim=(0, 1))
    figure.legend(loc="outside upper center", ncols=2, fontsize=8, handletextpad=0.2)
    return figure


def _scatter_reliability_bins(
    axes: Axes, bins: list[ReliabilityBin], label: str, color: str
) -> None:
    image_counts = np.array([reliability_bin.image_count for reliability_bin in bins])
    marker_areas = 4 + 160 * np.sqrt(image_counts / image_counts.sum())
    axes.scatter(
        [reliability_bin.probability for reliability_bin in bins],
        [reliability_bin.accuracy for reliability_bin in bins],
        s=marker_areas,
        color=color,
        alpha=0.7,
        linewidths=0,
        label=label,
        clip_on=False,
    )
