"""Tests of `cross_validate_arms`."""

from dataclasses import replace

import numpy as np
import pytest

from evenscan.data.lineage import Lineage
from evenscan.errors import UserError
from evenscan.experiments.cross_validation import cross_validate_arms
from evenscan.experiments.training_inputs import InitialLineage
from evenscan.gan.records import COMMON_SCOPE
from evenscan.training.config import CrossvalConfig
from support.experiments import TINY_BUDGET, make_arm


def test_each_arm_predicts_every_fold_with_every_seed(training_inputs, executor, run_logger):
    splits = training_inputs.data.splits
    arms = [make_arm(), make_arm("injected", siir=0.4)]
    config = CrossvalConfig(**TINY_BUDGET, seeds=2)

    results, predictions = cross_validate_arms(
        arms, training_inputs, config, seed=0, executor=executor, run_logger=run_logger
    )

    assert list(results) == predictions.arm_names == ["baseline", "injected"]
    for arm_name, result in results.items():
        arm_predictions = predictions.select_arm(arm_name)
        assert result.out_of_fold_metrics.image_count == len(arm_predictions)
        fold_accuracies = []
        for seed_number in (1, 2):
            for fold in splits.folds:
                run_predictions = arm_predictions.select_seed(seed_number).select_fold(fold)
                assert np.array_equal(run_predictions.indices, splits.get_fold_test_indices(fold))
                is_correct = (run_predictions.y_true == run_predictions.y_pred).all(axis=1)
                fold_accuracies.append(is_correct.mean())
        assert result.out_of_fold_metrics.accuracy == pytest.approx(np.mean(fold_accuracies))
    assert results["baseline"].max_repeated_count == 0
    assert results["injected"].max_repeated_count > 0

    assert "crossval injected/fold 2, seed 1" in run_logger.events
    assert run_logger.ended_runs == set(run_logger.events)
    logged_metrics = run_logger.get_values("metrics", "crossval baseline")
    assert logged_metrics["cv.macro_f1"] == results["baseline"].out_of_fold_metrics.macro_f1


def test_initial_weights_that_were_trained_on_a_fold_are_rejected_before_training(
    training_inputs, executor, run_logger
):
    data = training_inputs.data
    fold_images = data.store.table.iloc[data.splits.get_fold_test_indices(2)]
    initial_lineage = InitialLineage(Lineage.from_images(fold_images, data.patient_key))
    inputs = replace(training_inputs, initial_lineages={"initial.pt": initial_lineage})
    arms = [make_arm(classifier={"weights": "initial.pt"})]
    config = CrossvalConfig(**TINY_BUDGET)

    with pytest.raises(UserError, match=r"trained on fold 2.*crossval\.enabled"):
        cross_validate_arms(arms, inputs, config, seed=0, executor=executor, run_logger=run_logger)
    assert not run_logger.events


def test_image_behind_the_pool_is_not_evaluated(training_inputs, executor, run_logger):
    data = training_inputs.data
    leaked_indices = data.splits.get_fold_test_indices(1)[:1]
    pool_lineage = Lineage.from_images(data.store.table.iloc[leaked_indices], data.patient_key)
    inputs = replace(training_inputs, pool_lineages={COMMON_SCOPE: pool_lineage})

    results, predictions = cross_validate_arms(
        [make_arm("injected", siir=0.2)],
        inputs,
        CrossvalConfig(**TINY_BUDGET),
        seed=0,
        executor=executor,
        run_logger=run_logger,
    )

    assert results["injected"].leaked_count == 1
    assert leaked_indices[0] not in predictions.indices
