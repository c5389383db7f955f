"""Charts of classifier training: learning curves, checkpoints, architecture and pruning."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evenscan.experiments.records import CheckpointCandidate
from evenscan.models.dag_encoding import BlockGraph, decode_block_graph
from evenscan.reporting.chart_style import (
    BLUE,
    FULL_WIDTH,
    GRAY,
    ORANGE,
    SCATTER_STYLE,
    create_figure,
    render_as_svg,
)
from evenscan.training.records import EpochMetrics, LayerPruningResult

# Display text by field of `SubsetScores` and of `CheckpointScores`.
CHECKPOINT_METRIC_LABELS = {"recall": "recall", "f1": "F1", "precision": "precision"}
CHECKPOINT_SUBSET_LABELS = {"left_out": "Left-out set", "train": "Training set"}
MIN_DISTINCT_SCORES = 3  # the correlation of two points is always 1 or -1

NODE_DIAMETER = 18  # in points
BLOCK_INPUT_POSITION = -1  # node `i` of a block is drawn at x = i
SKIP_CONNECTION_CURVATURE = 0.5


@render_as_svg
def plot_learning_curves(epochs: Sequence[EpochMetrics]) -> Figure:
    """Plot the losses and the validation accuracy by epoch."""
    figure = create_figure(FULL_WIDTH, 2.4)
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    epoch_numbers = [epoch.number for epoch in epochs]

    train_losses = [epoch.train_loss for epoch in epochs]
    validation_losses = [epoch.validation_loss for epoch in epochs]
    loss_axes.plot(epoch_numbers, train_losses, "o-", color=BLUE, label="Training")
    loss_axes.plot(epoch_numbers, validation_losses, "o-", color=ORANGE, label="Validation")
    loss_axes.set_ylabel("Loss")
    loss_axes.legend()

    accuracies = [epoch.validation_accuracy for epoch in epochs]
    accuracy_axes.plot(epoch_numbers, accuracies, "o-", color=ORANGE)
    accuracy_axes.set_ylabel("Validation accuracy")

    for axes in (loss_axes, accuracy_axes):
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@render_as_svg
def plot_checkpoint_correlation(candidates: Sequence[CheckpointCandidate]) -> Figure:
    """Plot each checkpoint's test scores against its left-out and training scores."""
    figure = create_figure(FULL_WIDTH, 2.8)
    all_axes = figure.subplots(1, len(CHECKPOINT_METRIC_LABELS))
    for axes, metric_name in zip(all_axes, CHECKPOINT_METRIC_LABELS, strict=True):
        test_scores = _get_checkpoint_scores(candidates, "unseen", metric_name)
        for subset_name, subset_label in CHECKPOINT_SUBSET_LABELS.items():
            scores = _get_checkpoint_scores(candidates, subset_name, metric_name)
            legend_label = subset_label
            if len(set(scores)) >= MIN_DISTINCT_SCORES and len(set(test_scores)) > 1:
                legend_label += f", r = {np.corrcoef(scores, test_scores)[0, 1]:.2f}"
            axes.scatter(scores, test_scores, label=legend_label, **SCATTER_STYLE)
        metric_label = CHECKPOINT_METRIC_LABELS[metric_name]
        axes.set(xlabel=f"Macro {metric_label}", ylabel=f"Test macro {metric_label}")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=8, borderaxespad=0)
    return figure


def _get_checkpoint_scores(
    candidates: Sequence[CheckpointCandidate], subset_name: str, metric_name: str
) -> list[float]:
    subset_scores = [getattr(candidate.scores, subset_name) for candidate in candidates]
    return [getattr(scores, metric_name) for scores in subset_scores]


@render_as_svg
def plot_block_graphs(encodings: Sequence[str], layer_widths: Sequence[int] | None) -> Figure:
    """Draw each block of a DAG network as a graph from its input to its output.

    Args:
        encodings: The bit string of each block.
        layer_widths: The channel count of each layer after pruning, starting with the stem's. If
            it is given, nodes are labeled with their channel counts instead of their numbers.
    """
    figure = create_figure(FULL_WIDTH, 1.9)
    first_layer_index = 1
    for block_number, encoding in enumerate(encodings, start=1):
        graph = decode_block_graph(encoding)
        node_count = len(graph.predecessors)
        node_labels: Sequence[int] = range(1, node_count + 1)
        if layer_widths:
            node_labels = layer_widths[first_layer_index : first_layer_index + node_count]
        first_layer_index += node_count

        axes = figure.add_subplot(1, len(encodings), block_number)
        _draw_block_edges(axes, graph)
        _draw_node(axes, BLOCK_INPUT_POSITION, "in", ORANGE)
        for position, node_label in enumerate(node_labels):
            _draw_node(axes, position, str(node_label), BLUE)
        _draw_node(axes, node_count, "out", ORANGE)
        axes.set_title(f"Block {block_number}: {encoding}")
        axes.set(xlim=(BLOCK_INPUT_POSITION - 0.5, node_count + 0.5), ylim=(-1, 1))
        axes.set_axis_off()
    return figure


def _draw_block_edges(axes: Axes, graph: BlockGraph) -> None:
    edges = []
    for target, predecessors in enumerate(graph.predecessors):
        edges += [(source, target) for source in predecessors or [BLOCK_INPUT_POSITION]]
    output_position = len(graph.predecessors)
    edges += [(source, output_position) for source in graph.output_nodes]

    for source, target in edges:
        # Skip connections arc around the nodes between, alternately below and above.
        if target - source == 1:
            curvature = 0.0
        elif source % 2 == 0:
            curvature = SKIP_CONNECTION_CURVATURE
        else:
            curvature = -SKIP_CONNECTION_CURVATURE
        arrow_style = {
            "arrowstyle": "-|>",
            "color": GRAY,
            "shrinkA": NODE_DIAMETER / 2,
            "shrinkB": NODE_DIAMETER / 2,
            "connectionstyle": f"arc3,rad={curvature}",
        }
        axes.annotate("", xy=(target, 0), xytext=(source, 0), arrowprops=arrow_style)


def _draw_node(axes: Axes, position: int, label: str, color: str) -> None:
    axes.plot(position, 0, "o", markersize=NODE_DIAMETER, color=color)
    axes.text(position, 0, label, ha="center", va="center", color="white", fontsize=7)


@render_as_svg
def plot_pruning_errors(layers: Sequence[LayerPruningResult]) -> Figure:
    """Plot each layer's reconstruction error by channel count, and mark the count that it kept."""
    figure = create_figure(FULL_WIDTH, 2.4)
    axes = figure.subplots()
    for layer in layers:
        errors = layer.reconstruction_errors
        axes.plot(range(1, layer.width + 1), errors, color=BLUE, linewidth=0.8)
        axes.plot(layer.kept_width, errors[layer.kept_width - 1], "o", color=ORANGE)
    axes.set(xlabel="Channels kept", ylabel="Relative reconstruction error")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    return figure
