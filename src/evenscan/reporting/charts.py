"""Choose the charts that a run's results allow, and render them as SVG."""

from dataclasses import dataclass

from evenscan.data.splits import HOLDOUT, SPLIT_DISPLAY_NAMES
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.models.config import TOPOLOGY
from evenscan.reporting import evaluation_plots, gan_plots, search_plots, training_plots
from evenscan.reporting.chart_style import Svg
from evenscan.reporting.report_data import GeneratorData, ReportData
from evenscan.search.records import SearchResult


@dataclass(frozen=True)
class CurveCharts:
    """The curves of one set of predictions, which `source_label` names in the captions."""

    source_label: str
    roc: Svg
    precision_recall: Svg
    reliability: Svg | None


@dataclass(frozen=True)
class SearchCharts:
    """The charts of one arm's search. Exactly one of `grid_losses` and `history` is present."""

    grid_losses: Svg | None
    history: Svg | None
    accuracy_by_model_size: Svg | None


@dataclass(frozen=True)
class GeneratorCharts:
    """The charts of the GANs. The dicts are keyed by class name."""

    shared_losses: Svg | None
    losses: dict[str, Svg]
    nearest_distances: dict[str, Svg]


@dataclass(frozen=True)
class ReportCharts:
    """The charts of the report. A chart is None if the run did not produce its data.

    Attributes:
        curves: Those of the holdout split, after those of the folds if these are the headline.
        searches: By arm name.
    """

    arm_differences: Svg | None
    curves: list[CurveCharts]
    generators: GeneratorCharts | None
    searches: dict[str, SearchCharts]
    learning_curves: Svg
    checkpoint_correlation: Svg | None
    block_graphs: Svg | None
    pruning_errors: Svg | None
    audit_trials: Svg


def build_charts(data: ReportData) -> ReportCharts:
    """Render every chart that `data` has the results for."""
    training = data.training

    arm_differences = None
    if data.crossval and data.crossval.comparison.compared_arms:
        arm_differences = evaluation_plots.plot_arm_differences(data.crossval.comparison)

    checkpoint_correlation = None
    if data.has_left_out_scores:
        checkpoint_correlation = training_plots.plot_checkpoint_correlation(training.candidates)

    block_graphs = None
    if training.arm_config.classifier.network == TOPOLOGY:
        topology = training.arm_config.classifier.topology
        block_graphs = training_plots.plot_block_graphs(topology.blocks, topology.kept)

    pruning_errors = None
    if training.pruning:
        pruning_errors = training_plots.plot_pruning_errors(training.pruning.layers)

    return ReportCharts(
        arm_differences=arm_differences,
        curves=_build_all_curve_charts(data),
        generators=_build_generator_charts(data.generators) if data.generators else None,
        searches={
            arm_name: _build_search_charts(search)
            for arm_name, search in data.search_results.items()
        },
        learning_curves=training_plots.plot_learning_curves(training.epochs),
        checkpoint_correlation=checkpoint_correlation,
        block_graphs=block_graphs,
        pruning_errors=pruning_errors,
        audit_trials=evaluation_plots.plot_audit_trials(data.audit),
    )


def _build_all_curve_charts(data: ReportData) -> list[CurveCharts]:
    curves = []
    if data.headline_crossval:
        predictions = data.headline_crossval.predictions
        curves.append(_build_curve_charts("out-of-fold predictions", predictions, None))
    reliability = evaluation_plots.plot_reliability_diagram(data.package.holdout.reliability)
    holdout_label = SPLIT_DISPLAY_NAMES[HOLDOUT]
    curves.append(_build_curve_charts(holdout_label, data.holdout_predictions, reliability))
    return curves


def _build_curve_charts(
    source_label: str, predictions: PredictionTable, reliability: Svg | None
) -> CurveCharts:
    return CurveCharts(
        source_label=source_label,
        roc=evaluation_plots.plot_roc_curves(predictions),
        precision_recall=evaluation_plots.plot_precision_recall_curves(predictions),
        reliability=reliability,
    )


def _build_generator_charts(generators: GeneratorData) -> GeneratorCharts:
    shared_losses = None
    if generators.shared_generator:
        shared_losses = gan_plots.plot_gan_losses(generators.shared_generator.entry.loss_curve)
    losses = {}
    nearest_distances = {}
    for class_name, generator in generators.class_generators.items():
        losses[class_name] = gan_plots.plot_gan_losses(generator.entry.loss_curve)
        distances = generator.quality.distances
        nearest_distances[class_name] = gan_plots.plot_nearest_distances(distances)
    return GeneratorCharts(shared_losses, losses, nearest_distances)


def _build_search_charts(search: SearchResult) -> SearchCharts:
    grid_losses = None
    history = None
    if search.strategy == "grid" and len(search.best_hyperparameters) == 2:
        grid_losses = search_plots.plot_grid_losses(search.trials)
    else:
        history = search_plots.plot_search_history(search.trials)

    accuracy_by_model_size = None
    if len({network.parameter_count for network in search.networks}) > 1:
        accuracy_by_model_size = search_plots.plot_accuracy_by_model_size(search.networks)
    return SearchCharts(grid_losses, history, accuracy_by_model_size)
