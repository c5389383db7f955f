"""Searches each arm's hyperparameters for the lowest validation loss.

Logged runs nest as `search <arm>`, `iteration <number>`, `trial <number>, rung <number>`.
"""

import math
from collections.abc import Iterator, Sequence

from evenscan.compute.executor import TaskExecutor
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.tasks import Task, TaskContext
from evenscan.data.splits import TRAINING
from evenscan.errors import UserError
from evenscan.experiments.arms import Arm
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.experiments.training_run import TrainingSpec, build_training_task, train_arm
from evenscan.models.pretrained import StateDict
from evenscan.search.config import SearchConfig
from evenscan.search.records import (
    NetworkMetrics,
    SearchResult,
    TrainedNetwork,
    Trial,
    get_best_trial,
)
from evenscan.search.space import Hyperparameters
from evenscan.search.tuner import run_search
from evenscan.training.trainer import DivergedError
from evenscan.utils.progress import ProgressCallback, track_progress
from evenscan.utils.records import Record
from evenscan.utils.seeding import derive_seed


class TrialOutcome(Record):
    """The result of training one trial on one rung. `metrics` is None if training diverged."""

    metrics: NetworkMetrics | None


def search_arms(
    arms: Sequence[Arm],
    inputs: TrainingInputs,
    config: SearchConfig,
    *,
    seed: int,
    executor: TaskExecutor,
    run_logger: RunLogger,
) -> dict[str, SearchResult]:
    """Search each of `arms`, whose search spaces must not be empty.

    Returns:
        The results by arm name.

    Raises:
        UserError: If every trial of an arm diverges.
    """
    results = {}
    with track_progress(f"Searching with {config.strategy}", len(arms)) as on_progress:
        for arm in arms:
            arm_search = _ArmSearch(
                arm,
                inputs,
                config,
                seed=derive_seed(seed, "search"),
                executor=executor,
                run_logger=run_logger.get_child(f"search {arm.name}", arm=arm.name),
                on_progress=on_progress,
            )
            results[arm.name] = arm_search.run()
    return results


def train_trial(
    task_context: TaskContext,
    inputs: TrainingInputs,
    spec: TrainingSpec,
    initial_weights: StateDict,
) -> TrialOutcome:
    """Train one trial on one rung, and return the validation metrics of its best epoch."""
    try:
        result = train_arm(task_context, inputs, spec, initial_weights).result
    except DivergedError:
        task_context.run_logger.set_tag("diverged", "true")
        return TrialOutcome(metrics=None)
    metrics = NetworkMetrics(
        loss=result.best_epoch.validation_loss,
        accuracy=result.best_epoch.validation_accuracy,
        parameter_count=result.model.parameter_count,
    )
    task_context.run_logger.log_metrics(metrics)
    return TrialOutcome(metrics=metrics)


class _ArmSearch:
    """The search of one arm: trains the candidates that the tuner proposes, and logs them.

    Every trial is trained with the same `seed`, so that trials differ only in hyperparameters.
    """

    def __init__(
        self,
        arm: Arm,
        inputs: TrainingInputs,
        config: SearchConfig,
        *,
        seed: int,
        executor: TaskExecutor,
        run_logger: RunLogger,
        on_progress: ProgressCallback,
    ):
        self._arm = arm
        self._inputs = inputs
        self._config = config
        self._seed = seed
        self._executor = executor
        self._run_logger = run_logger
        self._on_progress = on_progress

        self._space = arm.get_search_space(config)
        self._trial_count = config.count_trials(self._space)
        self._rung_budgets = config.get_rung_budgets(len(inputs.data.splits.get_indices(TRAINING)))
        self._iteration_logger = run_logger.get_child("iteration 0")
        self._trained_candidates: list[Hyperparameters] = []  # their order numbers the trials
        self._networks: list[TrainedNetwork] = []

    def run(self) -> SearchResult:
        """Run every iteration, and end the arm's logged run."""
        trials = run_search(
            self._compute_losses,
            self._space,
            self._config,
            self._seed,
            on_generation=self._end_iteration,
            configured_values=self._arm.get_tunable_values(),
        )
        best_trial = get_best_trial(trials)
        self._run_logger.log_params({"best": best_trial.hyperparameters})
        self._run_logger.end()
        if best_trial.has_diverged:
            raise UserError(
                f"Every trial of `{self._arm.name}` diverged. Lower search.space.learning_rate."
            )
        return SearchResult(
            best_hyperparameters=best_trial.hyperparameters,
            trials=trials,
            networks=self._networks,
            strategy=self._config.strategy,
        )

    def _compute_losses(
        self, candidates: list[Hyperparameters], rung_index: int
    ) -> Iterator[float]:
        """Train `candidates` on one rung, and yield their validation losses."""
        if rung_index == 0:
            self._trained_candidates.extend(candidates)
        tasks = [self._build_task(candidate, rung_index) for candidate in candidates]
        outcomes = self._executor.run_tasks(tasks)
        for candidate, task, outcome in zip(candidates, tasks, outcomes, strict=True):
            task.run_logger.end()
            # Progress is reported per trial, because a grid search has only one iteration.
            self._on_progress(self._trained_candidates.index(candidate), self._trial_count)
            if outcome.metrics is None:
                yield math.inf
            else:
                self._networks.append(TrainedNetwork(**dict(outcome.metrics), rung=rung_index + 1))
                yield outcome.metrics.loss

    def _build_task(self, candidate: Hyperparameters, rung_index: int) -> Task[TrialOutcome]:
        trial_number = self._trained_candidates.index(candidate) + 1
        rung_number = rung_index + 1
        trial_logger = self._iteration_logger.get_child(
            f"trial {trial_number}, rung {rung_number}", rung=rung_number
        )
        arm = self._arm.with_hyperparameters(candidate)
        spec = TrainingSpec(arm, self._rung_budgets[rung_index], self._seed)
        return build_training_task(
            train_trial, self._inputs, spec, result_type=TrialOutcome, run_logger=trial_logger
        )

    def _end_iteration(self, trials: list[Trial]) -> None:
        """Log the last generation of `trials`, and switch to the next iteration's logger."""
        iteration = trials[-1].iteration
        generation = [trial for trial in trials if trial.iteration == iteration]
        for trial in generation:
            metrics = {"loss": trial.loss, **_select_numeric_values(trial.hyperparameters)}
            self._run_logger.log_metrics({f"member {trial.member}": metrics}, step=iteration)
            self._iteration_logger.log_metrics({"member": metrics}, step=trial.member)
        self._run_logger.log_metrics({"best_loss": get_best_trial(trials).loss}, step=iteration)
        self._iteration_logger.end()
        self._on_progress(len(trials), self._trial_count)
        self._iteration_logger = self._run_logger.get_child(f"iteration {iteration + 1}")


def _select_numeric_values(hyperparameters: Hyperparameters) -> dict[str, float]:
    return {
        name: value for name, value in hyperparameters.items() if isinstance(value, int | float)
    }
