"""Tests of `train_arm`."""

from dataclasses import replace

import numpy as np
import pytest

from evenscan.compute.tasks import TaskContext
from evenscan.data.lineage import Lineage
from evenscan.data.splits import TRAINING, VALIDATION
from evenscan.experiments.training_inputs import InitialLineage
from evenscan.experiments.training_run import TrainingSpec, train_arm
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from evenscan.training.trainer import DivergedError
from support.experiments import TINY_BUDGET, make_arm
from support.resuming import assert_bitwise_equal, run_with_interruptions

BUDGET = TrainingBudget(**TINY_BUDGET)


def test_arm_trains_on_the_training_set_and_logs_its_run(training_inputs, run_logger):
    splits = training_inputs.data.splits
    spec = TrainingSpec(make_arm(), BUDGET.model_copy(update={"epochs": 2}), seed=0)

    trained_arm = train_arm(TaskContext(run_logger=run_logger), training_inputs, spec)

    assert np.array_equal(trained_arm.training_set.real_indices, splits.get_indices(TRAINING))
    predictions = trained_arm.restore_checkpoint(CheckpointCriterion.LAST)
    assert np.array_equal(predictions.indices, splits.get_indices(VALIDATION))
    logged_params = run_logger.get_values("params")
    assert logged_params["classifier.network"] == "test_resnet"
    assert logged_params["real_images"] == len(splits.get_indices(TRAINING))
    assert [event.step for event in run_logger.events[""] if event.kind == "metrics"] == [1, 2]
    assert run_logger.get_tags() == {}


def test_model_of_a_fold_has_not_seen_that_fold(training_inputs):
    splits = training_inputs.data.splits
    spec = TrainingSpec(make_arm(), BUDGET, seed=0, fold=1)
    evaluator = train_arm(TaskContext(), training_inputs, spec).evaluator
    fold_indices = splits.get_fold_test_indices(1)
    assert np.array_equal(
        evaluator.exclude_leaked_indices(splits.get_indices(TRAINING)), fold_indices
    )


def test_images_behind_the_initial_weights_are_not_validated_on(training_inputs):
    data = training_inputs.data
    validation_indices = data.splits.get_indices(VALIDATION)
    lineage = Lineage.from_images(data.store.table.iloc[validation_indices[:1]], data.patient_key)
    inputs = replace(training_inputs, initial_lineages={"initial.pt": InitialLineage(lineage)})

    def get_validation_indices(weights):
        spec = TrainingSpec(make_arm(classifier={"weights": weights}), BUDGET, seed=0)
        return train_arm(TaskContext(), inputs, spec, initial_weights={}).validation_indices

    assert validation_indices[0] in get_validation_indices("random")
    assert validation_indices[0] not in get_validation_indices("initial.pt")


def test_divergence_error_names_the_arm_and_the_fold(training_inputs):
    spec = TrainingSpec(make_arm(classifier={"learning_rate": 1e30}), BUDGET, seed=0, fold=2)
    with pytest.raises(DivergedError, match="Arm `baseline`, fold 2: Training diverged in epoch 1"):
        train_arm(TaskContext(), training_inputs, spec)


def test_injection_reports_its_counts_and_the_pool_version(training_inputs, run_logger):
    spec = TrainingSpec(make_arm(siir=0.4), BUDGET, seed=0)
    trained_arm = train_arm(TaskContext(run_logger=run_logger), training_inputs, spec)
    training_set = trained_arm.training_set
    assert all(count > 0 for count in training_set.injected_counts.values())
    assert training_set.repeated_counts
    assert run_logger.get_tags() == {"pools": "noise"}


def test_sampling_seed_determines_the_undersampled_images(training_inputs):
    spec = TrainingSpec(make_arm(sampling="under"), BUDGET, seed=0, sampling_seed=5)

    def get_real_indices(**changes):
        trained_arm = train_arm(TaskContext(), training_inputs, replace(spec, **changes))
        return trained_arm.training_set.real_indices.tolist()

    real_indices = get_real_indices()
    assert get_real_indices(seed=1) == real_indices
    assert get_real_indices(sampling_seed=6) != real_indices


def test_validation_subsample_keeps_every_class(training_inputs):
    store = training_inputs.data.store
    budget = BUDGET.model_copy(update={"max_validation_images": 1})
    trained_arm = train_arm(TaskContext(), training_inputs, TrainingSpec(make_arm(), budget, 0))
    assert set(store.count_classes(trained_arm.validation_indices).values()) == {1}


def test_interrupted_run_ends_with_the_same_weights(training_inputs, tmp_path):
    spec = TrainingSpec(make_arm(siir=0.2), BUDGET, seed=0)

    def train_weights(task_context):
        return train_arm(task_context, training_inputs, spec).result.model.state_dict()

    weights, start_count = run_with_interruptions(
        lambda checkpoint: train_weights(TaskContext(checkpoint)), tmp_path / "checkpoint"
    )
    assert start_count > 1
    assert_bitwise_equal(weights, train_weights(TaskContext()))
