"""Cross-validates every arm on the same folds and seeds, so that arms can be compared in pairs.

Logged runs nest as `crossval <arm>`, `fold <number>, seed <number>`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenscan.compute.executor import TaskExecutor
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.tasks import Task, TaskContext
from evenscan.data.store import ImageStore
from evenscan.evaluation.evaluator import Evaluator, NoUnseenImagesError, Predictions
from evenscan.evaluation.metrics import aggregate_fold_metrics
from evenscan.evaluation.prediction_tables import (
    FoldPredictions,
    OutOfFoldPredictions,
    PredictionTable,
)
from evenscan.evaluation.records import ClassificationMetrics
from evenscan.evaluation.thresholds import fit_decision_rule
from evenscan.experiments.arms import Arm
from evenscan.experiments.records import CrossvalResult
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.experiments.training_run import TrainingSpec, build_training_task, train_arm
from evenscan.inference.decision_rule import DecisionRule
from evenscan.models.pretrained import StateDict
from evenscan.training.config import CheckpointCriterion, CrossvalConfig
from evenscan.utils.progress import track_progress
from evenscan.utils.records import Record
from evenscan.utils.seeding import derive_seed


class FoldResult(Record):
    """One model's evaluation on the fold that it left out, and on the validation set.

    Attributes:
        indices: The store indices of the evaluated images of the fold.
        logits: Their uncalibrated logits, of shape (image_count, class_count).
        leaked_count: The number of the fold's images that are in the model's lineage, and that
            were therefore not evaluated.
        repeated_count: The number of injected images that repeat another.
    """

    out_of_fold_metrics: ClassificationMetrics
    validation_metrics: ClassificationMetrics
    indices: NDArray[np.int64]
    logits: NDArray[Any]
    decision_rule: DecisionRule
    confusion_matrix: list[list[int]]
    parameter_count: int
    leaked_count: int
    repeated_count: int

    def build_prediction_table(self, store: ImageStore) -> PredictionTable:
        """Return the calibrated probabilities and the predicted labels of the fold's images."""
        return Predictions(store, self.indices, self.logits, self.decision_rule).to_table()


@dataclass(frozen=True)
class _FoldRun:
    """One of the training runs that every arm has. Both numbers start at 1."""

    seed_number: int
    fold: int


def cross_validate_arms(
    arms: Sequence[Arm],
    inputs: TrainingInputs,
    config: CrossvalConfig,
    *,
    seed: int,
    executor: TaskExecutor,
    run_logger: RunLogger,
) -> tuple[dict[str, CrossvalResult], OutOfFoldPredictions]:
    """Train and evaluate each arm once for each fold and each of `config.seeds`.

    Returns:
        The aggregated results by arm name, and the predictions of every run for its fold.

    Raises:
        DivergedError: If any run diverges.
        NoUnseenImagesError: If an arm's initial weights leave a class of a fold with no image.
    """
    for arm in arms:
        _check_folds_are_unseen(arm, inputs)

    seed_numbers = range(1, config.seeds + 1)
    fold_runs = [_FoldRun(*numbers) for numbers in product(seed_numbers, inputs.data.splits.folds)]
    arm_loggers = {
        arm.name: run_logger.get_child(f"crossval {arm.name}", arm=arm.name) for arm in arms
    }
    # The tasks of all arms are submitted together, so that they can run in parallel.
    arm_runs = list(product(arms, fold_runs))
    tasks = [
        _build_fold_task(arm, fold_run, inputs, config, seed=seed, arm_logger=arm_loggers[arm.name])
        for arm, fold_run in arm_runs
    ]

    results = {}
    fold_results: dict[str, list[FoldResult]] = {arm.name: [] for arm in arms}
    predictions = []
    with track_progress("Cross-validating") as on_progress:
        task_results = executor.run_tasks(tasks, on_progress)
        for (arm, fold_run), task, result in zip(arm_runs, tasks, task_results, strict=True):
            task.run_logger.end()
            fold_results[arm.name].append(result)
            table = result.build_prediction_table(inputs.data.store)
            predictions.append(
                FoldPredictions(arm.name, fold_run.fold, fold_run.seed_number, table)
            )
            if fold_run == fold_runs[-1]:
                results[arm.name] = _aggregate_folds(arm, fold_results[arm.name], config)
                _log_arm_result(arm_loggers[arm.name], results[arm.name])
    return results, OutOfFoldPredictions.from_folds(predictions)


def train_fold(
    task_context: TaskContext,
    inputs: TrainingInputs,
    spec: TrainingSpec,
    initial_weights: StateDict,
) -> FoldResult:
    """Train without `spec.fold`, and evaluate on that fold.

    Like a packaged model, the model is calibrated and gets its decision rule on the validation set.
    """
    assert spec.fold is not None
    trained_arm = train_arm(task_context, inputs, spec, initial_weights)
    validation_predictions = trained_arm.restore_checkpoint(CheckpointCriterion.BEST_LOSS)
    decision_rule = fit_decision_rule(validation_predictions)
    fold_predictions = trained_arm.evaluator.evaluate(
        trained_arm.make_predict_fn("fold"),
        inputs.data.splits.get_fold_test_indices(spec.fold),
        decision_rule,
    )
    validation_predictions = validation_predictions.with_decision_rule(decision_rule)
    result = FoldResult(
        out_of_fold_metrics=fold_predictions.compute_metrics(),
        validation_metrics=validation_predictions.compute_metrics(),
        indices=fold_predictions.indices,
        logits=fold_predictions.logits,
        decision_rule=decision_rule,
        confusion_matrix=fold_predictions.confusion_matrix.tolist(),
        parameter_count=trained_arm.result.model.parameter_count,
        leaked_count=fold_predictions.leaked_count,
        repeated_count=sum(trained_arm.training_set.repeated_counts.values()),
    )
    _log_metrics(task_context.run_logger, result)
    confusion = {"classes": inputs.data.store.class_names, "rows": result.confusion_matrix}
    task_context.run_logger.log_json("confusion.json", confusion)
    return result


def _check_folds_are_unseen(arm: Arm, inputs: TrainingInputs) -> None:
    """Fail before any training if the arm's initial weights were trained on the folds."""
    lineage = inputs.get_initial_lineage(arm.classifier.weights).lineage
    if lineage is None:
        return
    data = inputs.data
    evaluator = Evaluator(data.store, lineage, data.patient_key)
    for fold in data.splits.folds:
        try:
            evaluator.get_evaluation_indices(data.splits.get_fold_test_indices(fold))
        except NoUnseenImagesError as error:
            raise NoUnseenImagesError(
                f"Cannot cross-validate `{arm.name}`, because classifier.weights "
                f"`{arm.classifier.weights}` was trained on fold {fold}. {error} Set "
                "crossval.enabled to false, or use other weights."
            ) from error


def _build_fold_task(
    arm: Arm,
    fold_run: _FoldRun,
    inputs: TrainingInputs,
    config: CrossvalConfig,
    *,
    seed: int,
    arm_logger: RunLogger,
) -> Task[FoldResult]:
    fold = fold_run.fold
    seed_number = fold_run.seed_number
    spec = TrainingSpec(arm, config, derive_seed(seed, "fold", fold, seed_number), fold=fold)
    run_name = f"fold {fold}, seed {seed_number}"
    fold_logger = arm_logger.get_child(run_name, fold=fold, seed=seed_number)
    return build_training_task(
        train_fold, inputs, spec, result_type=FoldResult, run_logger=fold_logger
    )


def _aggregate_folds(
    arm: Arm, folds: Sequence[FoldResult], config: CrossvalConfig
) -> CrossvalResult:
    return CrossvalResult(
        out_of_fold_metrics=aggregate_fold_metrics([fold.out_of_fold_metrics for fold in folds]),
        validation_metrics=aggregate_fold_metrics([fold.validation_metrics for fold in folds]),
        arm_config=arm.config,
        crossval_config=config,
        confusion_matrices=[fold.confusion_matrix for fold in folds],
        parameter_count=folds[0].parameter_count,
        leaked_count=sum(fold.leaked_count for fold in folds),
        max_repeated_count=max(fold.repeated_count for fold in folds),
    )


def _log_arm_result(arm_logger: RunLogger, result: CrossvalResult) -> None:
    """Log an arm's configuration and aggregated metrics, and end its run."""
    arm_logger.log_params(result.arm_config.model_dump())
    _log_metrics(arm_logger, result)
    arm_logger.end()


def _log_metrics(run_logger: RunLogger, result: FoldResult | CrossvalResult) -> None:
    run_logger.log_metrics(
        {"cv": result.out_of_fold_metrics, "validation": result.validation_metrics}
    )
