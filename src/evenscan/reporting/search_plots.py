"""Charts of a hyperparameter search."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from evenscan.reporting.chart_style import (
    BLUE,
    FULL_WIDTH,
    ORANGE,
    SCATTER_STYLE,
    create_figure,
    render_as_svg,
)
from evenscan.search.records import TrainedNetwork, Trial, get_best_trial
from evenscan.search.space import (
    LOG_SCALE_HYPERPARAMETERS,
    HyperparameterValue,
    is_block_dimension,
)

MAX_PANELS_PER_ROW = 4
MIN_LOG_AXIS_RATIO = 10  # a logarithmic axis over a narrower range has too few ticks
FIRST_RUNG_MARKER_AREA = 9  # in square points
# The color scale of a grid ends at this quantile, so that diverged trials do not flatten it.
MAX_COLORED_LOSS_QUANTILE = 0.8


@render_as_svg
def plot_search_history(trials: Sequence[Trial]) -> Figure:
    """Plot the loss and each hyperparameter by iteration, with a line for the best trial so far.

    Diverged trials and the encodings of DAG blocks are omitted.
    """
    trials = [trial for trial in trials if not trial.has_diverged]
    best_trials = {
        iteration: get_best_trial(trial for trial in trials if trial.iteration <= iteration)
        for iteration in sorted({trial.iteration for trial in trials})
    }
    names = [name for name in trials[0].hyperparameters if not is_block_dimension(name)]
    # A panel is identified by its hyperparameter's name, or by None for the loss.
    panels = [None, *names]
    column_count = min(MAX_PANELS_PER_ROW, len(panels))
    row_count = math.ceil(len(panels) / MAX_PANELS_PER_ROW)

    figure = create_figure(FULL_WIDTH, 2.2 * row_count)
    iterations = [trial.iteration for trial in trials]
    marker_areas = [FIRST_RUNG_MARKER_AREA * len(trial.rung_losses) ** 2 for trial in trials]
    for panel_number, name in enumerate(panels, start=1):
        axes = figure.add_subplot(row_count, column_count, panel_number)
        values = _get_panel_values(trials, name)
        best_values = _get_panel_values(best_trials.values(), name)
        axes.scatter(iterations, values, s=marker_areas, color=BLUE, alpha=0.6, linewidths=0)
        axes.plot(list(best_trials), best_values, color=ORANGE)
        axes.set(xlabel="Iteration", ylabel=name or "Validation loss")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if name in LOG_SCALE_HYPERPARAMETERS and max(values) >= MIN_LOG_AXIS_RATIO * min(values):
            _set_log_y_axis(axes)
    return figure


def _get_panel_values(trials: Iterable[Trial], hyperparameter_name: str | None) -> list[Any]:
    """Return each trial's loss, or its value of a hyperparameter, which may be categorical."""
    if hyperparameter_name is None:
        return [trial.loss for trial in trials]
    return [trial.hyperparameters[hyperparameter_name] for trial in trials]


def _set_log_y_axis(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=6))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


@render_as_svg
def plot_grid_losses(trials: Sequence[Trial]) -> Figure:
    """Plot a grid search over two hyperparameters as a heatmap.

    Each cell shows the loss on the first rung, the only one that every trial reached.

    Args:
        trials: The whole grid, in row-major order.
    """
    row_name, column_name = trials[0].hyperparameters
    row_values = _list_distinct_values(trials, row_name)
    column_values = _list_distinct_values(trials, column_name)
    first_rung_losses = [trial.rung_losses[0] for trial in trials]
    losses = np.reshape(first_rung_losses, (len(row_values), len(column_values)))

    figure = create_figure(FULL_WIDTH, 0.8 + 0.3 * len(row_values))
    axes = figure.subplots()
    max_colored_loss = np.quantile(losses, MAX_COLORED_LOSS_QUANTILE)
    axes.imshow(losses, cmap="Blues_r", aspect="auto", vmax=max_colored_loss, alpha=0.6)
    for (row_index, column_index), loss in np.ndenumerate(losses):
        axes.text(column_index, row_index, f"{loss:.3f}", ha="center", va="center")
    axes.set_xticks(range(len(column_values)), map(str, column_values))
    axes.set_yticks(range(len(row_values)), map(str, row_values))
    axes.set(xlabel=column_name, ylabel=row_name)
    return figure


def _list_distinct_values(trials: Sequence[Trial], name: str) -> list[HyperparameterValue]:
    """List the values of the hyperparameter `name` in order of first occurrence."""
    return list(dict.fromkeys(trial.hyperparameters[name] for trial in trials))


@render_as_svg
def plot_accuracy_by_model_size(networks: Sequence[TrainedNetwork]) -> Figure:
    """Plot each trained network's validation accuracy against its parameter count, by rung."""
    figure = create_figure(FULL_WIDTH, 2.4)
    axes = figure.subplots()
    for rung in sorted({network.rung for network in networks}):
        rung_networks = [network for network in networks if network.rung == rung]
        parameter_counts = [network.parameter_count for network in rung_networks]
        accuracies = [network.accuracy for network in rung_networks]
        axes.scatter(parameter_counts, accuracies, label=f"Rung {rung}", **SCATTER_STYLE)
    axes.set(xlabel="Number of parameters", ylabel="Validation accuracy")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=True)
    return figure
