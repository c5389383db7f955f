"""Evaluation of the checkpoints that a final training run has retained."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from evenscan.data.datasets import ImageDataset, Indices
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.splits import HOLDOUT, TRAINING, VALIDATION
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.metrics import compute_subset_scores
from evenscan.evaluation.records import CheckpointScores, SubsetScores
from evenscan.evaluation.thresholds import fit_decision_rule
from evenscan.experiments.training_run import TrainedArm
from evenscan.gan.separability import compute_separability
from evenscan.gan.synthetic_pool import SyntheticPool
from evenscan.training.config import CheckpointCriterion, TrainConfig
from evenscan.training.prediction import compute_pooled_features
from evenscan.utils.subsampling import subsample_stratified, take_first_of_class

MAX_SUBSET_IMAGES = 2000
MAX_SEPARABILITY_IMAGES = 100  # of each class, both real and synthetic


@dataclass(frozen=True)
class CheckpointEvaluation:
    """The scores of one retained checkpoint. `CheckpointCandidate` describes the fields."""

    criterion: CheckpointCriterion
    epoch_number: int
    selection_score: float
    scores: CheckpointScores


def evaluate_checkpoints(
    trained_arm: TrainedArm, data: ExperimentData, config: TrainConfig
) -> list[CheckpointEvaluation]:
    """Score each retained checkpoint by macro-F1 on the images that `config.choose_by` names.

    Each checkpoint gets its own decision rule from the validation set. Several criteria may have
    retained the same epoch; `choose_by: validation` lists that epoch once.

    The model is left with the weights of the last evaluated checkpoint.
    """
    evaluations: list[CheckpointEvaluation] = []
    for criterion, snapshot in trained_arm.result.snapshots.items():
        epoch_number = snapshot.epoch.number
        if config.choose_by == "left-out":
            evaluations.append(_evaluate_on_subsets(trained_arm, data, criterion, epoch_number))
        elif all(evaluation.epoch_number != epoch_number for evaluation in evaluations):
            evaluations.append(_evaluate_on_validation_set(trained_arm, criterion, epoch_number))
    return evaluations


def get_left_out_indices(trained_arm: TrainedArm, data: ExperimentData) -> Indices:
    """Return the images of the training set that are not in the model's lineage.

    Undersampling leaves out no image of the rarest class. Such a class contributes its validation
    images instead.
    """
    labels = data.store.labels
    exclude_leaked_indices = trained_arm.evaluator.exclude_leaked_indices
    left_out_indices = exclude_leaked_indices(data.splits.get_indices(TRAINING))
    validation_indices = exclude_leaked_indices(data.splits.get_indices(VALIDATION))
    is_of_missing_class = ~np.isin(labels[validation_indices], labels[left_out_indices])
    return np.union1d(left_out_indices, validation_indices[is_of_missing_class])


def compute_class_separability(
    trained_arm: TrainedArm, data: ExperimentData, pool: SyntheticPool
) -> dict[str, float]:
    """Measure how well the model's features distinguish validation images from synthetic images.

    Returns:
        The `compute_separability` of each class that has images in `pool`, by class name.
    """

    def compute_features(dataset: ImageDataset, label: int) -> Tensor:
        indices = take_first_of_class(
            dataset.indices, dataset.labels, label, MAX_SEPARABILITY_IMAGES
        )
        return compute_pooled_features(
            trained_arm.result.model, trained_arm.device_config, dataset.images, indices
        )

    real_dataset = data.store.get_dataset(data.splits.get_indices(VALIDATION))
    separability = {}
    for label, class_name in enumerate(data.store.class_names):
        if label in pool.dataset.labels:
            real_features = compute_features(real_dataset, label)
            synthetic_features = compute_features(pool.dataset, label)
            separability[class_name] = compute_separability(real_features, synthetic_features)
    return separability


def _evaluate_on_validation_set(
    trained_arm: TrainedArm, criterion: CheckpointCriterion, epoch_number: int
) -> CheckpointEvaluation:
    predictions = trained_arm.restore_checkpoint(criterion)
    metrics = predictions.with_decision_rule(fit_decision_rule(predictions)).compute_metrics()
    return CheckpointEvaluation(criterion, epoch_number, metrics.macro_f1, CheckpointScores())


def _evaluate_on_subsets(
    trained_arm: TrainedArm, data: ExperimentData, criterion: CheckpointCriterion, epoch_number: int
) -> CheckpointEvaluation:
    """Score the training images, the left-out images and the test set. Only the second selects."""
    store = data.store
    decision_rule = fit_decision_rule(trained_arm.restore_checkpoint(criterion))

    def score_subset(name: str, indices: Indices, *, exclude_leaked: bool = True) -> SubsetScores:
        indices = subsample_stratified(indices, store.labels[indices], MAX_SUBSET_IMAGES)
        predict = trained_arm.make_predict_fn(f"{name} after epoch {epoch_number}")
        if exclude_leaked:
            predictions = trained_arm.evaluator.evaluate(predict, indices)
        else:
            predictions = Predictions.from_logits(store, indices, predict(store.images, indices))
        metrics = predictions.with_decision_rule(decision_rule).compute_metrics()
        return compute_subset_scores(metrics, data.rare_class)

    # This is the one score of images that a model was trained on: `register.accept` requires it.
    real_indices = trained_arm.training_set.real_indices
    train_scores = score_subset("train", real_indices, exclude_leaked=False)
    left_out_scores = score_subset("left_out", get_left_out_indices(trained_arm, data))
    test_scores = score_subset("unseen", data.splits.get_indices(HOLDOUT))
    scores = CheckpointScores(train=train_scores, left_out=left_out_scores, unseen=test_scores)
    return CheckpointEvaluation(criterion, epoch_number, left_out_scores.f1, scores)
