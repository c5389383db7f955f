"""Trains the final arm one or more times, and selects the best checkpoint of the best run.

There are `train.draws` runs, each with its own *draw*: a random choice of the undersampled and the
injected images. Then `train.repeats` further runs use the draw of the best run, with new seeds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenscan.compute.executor import TaskExecutor
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.tasks import Task, TaskContext
from evenscan.compute.torch_state import convert_to_arrays
from evenscan.experiments.arms import Arm
from evenscan.experiments.checkpoint_evaluation import (
    compute_class_separability,
    evaluate_checkpoints,
)
from evenscan.experiments.pruned_training import is_pruning_enabled, train_and_prune_arm
from evenscan.experiments.records import CheckpointCandidate, RunSummary
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.experiments.training_run import TrainingSpec, build_training_task, train_arm
from evenscan.gan.records import COMMON_SCOPE
from evenscan.models.pretrained import StateDict
from evenscan.training.config import TrainConfig
from evenscan.utils.progress import track_progress
from evenscan.utils.records import Record
from evenscan.utils.seeding import derive_seed


@dataclass(frozen=True)
class FinalRun:
    """Identifies one training run of the final arm. Both numbers start at 1."""

    run_number: int
    draw_number: int


class SelectedModel(Record):
    """The selected checkpoint of a final training run.

    Attributes:
        weights: The classifier's state dict.
        real_indices: The store indices of the real images that it was trained on.
    """

    weights: dict[str, NDArray[Any]]
    real_indices: NDArray[np.int64]
    summary: RunSummary

    @property
    def selection_score(self) -> float:
        """The macro-F1 by which runs are compared."""
        return self.summary.selected_checkpoint.selection_score


def train_and_select_best(
    arm: Arm,
    inputs: TrainingInputs,
    config: TrainConfig,
    *,
    seed: int,
    executor: TaskExecutor,
    run_logger: RunLogger,
) -> SelectedModel:
    """Train `arm` on the whole training set, once for each draw and each repeat.

    A single run without pruning logs to `run_logger` itself. Otherwise each run is nested in it.

    Returns:
        The model with the highest selection score, or the earliest of several. Its summary lists
        the candidates of all runs.
    """
    run_count = config.draws + config.repeats
    has_nested_runs = run_count > 1 or is_pruning_enabled(arm, config.cut)
    candidates: list[CheckpointCandidate] = []

    def build_task(run: FinalRun) -> Task[SelectedModel]:
        spec = TrainingSpec(
            arm,
            config,
            seed=derive_seed(seed, "train", run.run_number),
            sampling_seed=derive_seed(seed, "draw", run.draw_number),
        )
        task_logger = run_logger
        if has_nested_runs:
            task_logger = run_logger.get_child(f"run {run.run_number}", draw=run.draw_number)
        return build_training_task(
            train_final_run,
            inputs,
            spec,
            result_type=SelectedModel,
            run_logger=task_logger,
            extra_arguments=(config, run),
        )

    def train_runs(title: str, runs: Sequence[FinalRun]) -> Iterator[SelectedModel]:
        """Yield one model at a time, so that the weights of all runs are never in memory."""
        tasks = [build_task(run) for run in runs]
        with track_progress(title) as on_progress:
            for task, model in zip(tasks, executor.run_tasks(tasks, on_progress), strict=True):
                if has_nested_runs:
                    task.run_logger.end()
                candidates.extend(model.summary.candidates)
                yield model

    draws = [FinalRun(number, draw_number=number) for number in range(1, config.draws + 1)]
    best_model = max(
        train_runs(f"Training {arm.name}", draws), key=lambda model: model.selection_score
    )

    if config.repeats > 0:
        best_draw_number = best_model.summary.selected_checkpoint.draw_number
        run_numbers = range(config.draws + 1, run_count + 1)
        repeats = [FinalRun(number, best_draw_number) for number in run_numbers]
        for model in train_runs("Repeating the best draw", repeats):
            if model.selection_score > best_model.selection_score:
                best_model = model

    summary = best_model.summary.model_copy(update={"candidates": candidates})
    return best_model.model_copy(update={"summary": summary})


def train_final_run(
    task_context: TaskContext,
    inputs: TrainingInputs,
    spec: TrainingSpec,
    initial_weights: StateDict,
    config: TrainConfig,
    run: FinalRun,
) -> SelectedModel:
    """Train once, with pruning if `config.cut` requests it, and select the best checkpoint."""
    pruning_summary = None
    if is_pruning_enabled(spec.arm, config.cut):
        trained_arm, pruning_summary = train_and_prune_arm(task_context, inputs, spec, config.cut)
    else:
        trained_arm = train_arm(task_context, inputs, spec, initial_weights)

    candidates = [
        CheckpointCandidate(
            run_number=run.run_number,
            draw_number=run.draw_number,
            criterion=evaluation.criterion,
            epoch_number=evaluation.epoch_number,
            selection_score=evaluation.selection_score,
            scores=evaluation.scores,
        )
        for evaluation in evaluate_checkpoints(trained_arm, inputs.data, config)
    ]
    task_context.run_logger.log_metrics(
        {candidate.criterion.value: candidate.scores for candidate in candidates}
    )
    selected_checkpoint = max(candidates, key=lambda candidate: candidate.selection_score)
    trained_arm.restore_checkpoint(selected_checkpoint.criterion)

    separability = {}
    if inputs.pools:
        common_pool = inputs.pools[COMMON_SCOPE]
        separability = compute_class_separability(trained_arm, inputs.data, common_pool)

    model = trained_arm.result.model
    training_set = trained_arm.training_set
    summary = RunSummary(
        arm_config=trained_arm.arm.config,
        parameter_count=model.parameter_count,
        device_description=str(trained_arm.device_config),
        injected_counts=training_set.injected_counts,
        repeated_counts=training_set.repeated_counts,
        separability=separability,
        selected_checkpoint=selected_checkpoint,
        candidates=candidates,
        pruning=pruning_summary,
        epochs=trained_arm.result.history,
    )
    weights = convert_to_arrays(model.state_dict())
    return SelectedModel(weights=weights, real_indices=training_set.real_indices, summary=summary)
