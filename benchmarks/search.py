"""The pruned search against SMA without pruning, and SMA against TPE and random search."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from benchmarks.project import create_temporary_project
from evenscan.compute.tasks import TaskContext
from evenscan.config.io import dump_config
from evenscan.config.recipes import compose_params
from evenscan.config.schema import Params
from evenscan.experiments.arms import resolve_arms
from evenscan.experiments.training_run import TrainingSpec, train_arm
from evenscan.pipeline.artifacts.search import load_search_results
from evenscan.pipeline.artifacts.training_inputs import load_training_inputs
from evenscan.pipeline.runner import run_stage
from evenscan.search.space import Hyperparameters

UNPRUNED_ASSIGNMENTS = (
    "arms=[{name: searched}]",
    "search={size: 64, epochs: 1, max_epoch_images: 2560, max_validation_images: null}",
    "search={population: 5, iterations: 3, rungs: []}",
    "search.space.learning_rate=[1.0e-5, 1.0e-2]",  # so that the optimum is not at a bound
)
PRUNED_ASSIGNMENTS = (
    "search={max_epoch_images: 448, max_validation_images: 192, keep: 0.15}",
    "search.rungs=[{share: 0.143, size: 48}]",
)
STRATEGIES = ("sma", "tpe", "random")
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class SearchMeasurement:
    """The outcome of one search. The attribute names are keys in the result file.

    Attributes:
        seconds: The time of the whole `search` stage.
        best: The hyperparameters that the search selected.
        refits: The validation loss of each retraining with them, at the unpruned trial budget.
    """

    seconds: float
    best: Hyperparameters
    refits: list[float]


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Run a pruned search for each strategy and seed, and one unpruned search as the baseline."""
    strategy_results = {}
    with create_temporary_project(data_path, "quick", "pool", UNPRUNED_ASSIGNMENTS) as params:
        for strategy in STRATEGIES:
            measurements = [_measure_pruned_search(params, strategy, seed) for seed in SEEDS]
            strategy_results[strategy] = {
                **_summarize_measurements(measurements),
                "runs": [asdict(measurement) for measurement in measurements],
            }
        baseline = _measure_search(params, params, retraining_seeds=SEEDS)
    return {
        "ratio": round(baseline.seconds / strategy_results["sma"]["seconds"], 2),
        "data": params.data.name,
        "every_trial_in_full": _summarize_measurements([baseline]) | asdict(baseline),
        **strategy_results,
    }


def _measure_pruned_search(unpruned_params: Params, strategy: str, seed: int) -> SearchMeasurement:
    assignments = [*PRUNED_ASSIGNMENTS, f"search.strategy={strategy}", f"seed={seed}"]
    params = compose_params(dump_config(unpruned_params), recipe=None, assignments=assignments)
    return _measure_search(params, unpruned_params, retraining_seeds=[seed])


def _measure_search(
    params: Params, unpruned_params: Params, retraining_seeds: Iterable[int]
) -> SearchMeasurement:
    """Time the `search` stage, and retrain its best trial with seeds that it did not use."""
    start_time = time.perf_counter()
    run_stage("search", params)
    seconds = round(time.perf_counter() - start_time, 1)

    (arm,) = resolve_arms(params.arms, params.classifier, params.balance)
    best_hyperparameters = load_search_results()[arm.name].best_hyperparameters
    tuned_arm = arm.with_hyperparameters(best_hyperparameters)
    inputs = load_training_inputs(params.compute)
    losses = []
    for seed in retraining_seeds:
        spec = TrainingSpec(tuned_arm, unpruned_params.search, seed)
        result = train_arm(TaskContext(), inputs, spec).result
        losses.append(round(result.best_epoch.validation_loss, 4))
    print(params.search.strategy, seconds, losses, flush=True)
    return SearchMeasurement(seconds, best_hyperparameters, losses)


def _summarize_measurements(measurements: Sequence[SearchMeasurement]) -> dict[str, Any]:
    losses = [loss for measurement in measurements for loss in measurement.refits]
    return {
        "seconds": round(fmean(measurement.seconds for measurement in measurements), 1),
        "loss": round(fmean(losses), 4),
        "loss_deviation": round(stdev(losses), 4),
    }
