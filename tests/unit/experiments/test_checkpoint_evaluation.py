"""Tests of the scores of a run's checkpoints."""

import numpy as np
import pytest

from evenscan.compute.tasks import TaskContext
from evenscan.data.splits import TRAINING, VALIDATION
from evenscan.evaluation.records import CheckpointScores
from evenscan.experiments.checkpoint_evaluation import evaluate_checkpoints, get_left_out_indices
from evenscan.experiments.training_run import TrainingSpec, train_arm
from evenscan.training.config import CheckpointCriterion, TrainConfig
from support.experiments import TINY_BUDGET, make_arm


@pytest.fixture(scope="module")
def undersampled_arm(training_inputs):
    spec = TrainingSpec(make_arm(sampling="under"), TrainConfig(**TINY_BUDGET), seed=0)
    return train_arm(TaskContext(), training_inputs, spec)


def test_selection_by_validation_lists_each_epoch_once(undersampled_arm, training_inputs):
    config = TrainConfig(choose_by="validation")
    [evaluation] = evaluate_checkpoints(undersampled_arm, training_inputs.data, config)
    assert evaluation.criterion is CheckpointCriterion.BEST_LOSS
    assert evaluation.scores == CheckpointScores()


def test_selection_by_left_out_images_scores_every_criterion(undersampled_arm, training_inputs):
    config = TrainConfig(choose_by="left-out")
    evaluations = evaluate_checkpoints(undersampled_arm, training_inputs.data, config)
    assert [evaluation.criterion for evaluation in evaluations] == list(CheckpointCriterion)
    for evaluation in evaluations:
        assert evaluation.selection_score == evaluation.scores.left_out.f1
        assert evaluation.scores.train is not None
        assert evaluation.scores.unseen is not None


def test_left_out_images_take_the_rare_class_from_the_validation_set(
    undersampled_arm, training_inputs
):
    data = training_inputs.data
    indices = get_left_out_indices(undersampled_arm, data)
    is_rare = data.store.labels[indices] == data.store.class_names.index(data.rare_class)
    assert is_rare.any()
    assert np.isin(indices[is_rare], data.splits.get_indices(VALIDATION)).all()
    real_indices = undersampled_arm.training_set.real_indices
    expected_indices = np.setdiff1d(data.splits.get_indices(TRAINING), real_indices)
    assert np.array_equal(indices[~is_rare], expected_indices)
