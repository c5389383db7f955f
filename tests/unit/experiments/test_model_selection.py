"""Tests of the final training runs, and of the selection among them."""

from evenscan.compute.torch_state import convert_to_tensors
from evenscan.experiments.model_selection import train_and_select_best
from evenscan.models.classifier import Classifier
from evenscan.training.config import TrainConfig
from support.experiments import TINY_BUDGET, TINY_DAG_OVERRIDES, make_arm


def test_single_run_logs_to_the_given_run(training_inputs, executor, run_logger):
    config = TrainConfig(**TINY_BUDGET)
    model = train_and_select_best(
        make_arm(), training_inputs, config, seed=0, executor=executor, run_logger=run_logger
    )
    assert model.summary.candidates == [model.summary.selected_checkpoint]
    assert model.summary.pruning is None
    assert list(model.summary.separability) == training_inputs.data.store.class_names
    assert list(run_logger.events) == [""]
    assert not run_logger.ended_runs


def test_repeats_use_the_best_draw_and_the_best_run_is_selected(
    training_inputs, executor, run_logger
):
    config = TrainConfig(**TINY_BUDGET, draws=3, repeats=1, choose_by="left-out")
    arm = make_arm(sampling="under")
    model = train_and_select_best(
        arm, training_inputs, config, seed=0, executor=executor, run_logger=run_logger
    )

    def find_best(candidates):
        return max(candidates, key=lambda candidate: candidate.selection_score)

    candidates = model.summary.candidates
    best_draw = find_best(candidate for candidate in candidates if candidate.run_number <= 3)
    draws_by_run = {candidate.run_number: candidate.draw_number for candidate in candidates}
    assert draws_by_run == {1: 1, 2: 2, 3: 3, 4: best_draw.draw_number}
    assert model.summary.selected_checkpoint == find_best(candidates)
    assert run_logger.ended_runs == {"run 1", "run 2", "run 3", "run 4"}
    assert "best loss.left_out.f1" in run_logger.get_values("metrics", "run 4")


def test_pruned_model_is_smaller_and_is_rebuilt_from_its_summary(
    training_inputs, executor, run_logger
):
    config = TrainConfig(**TINY_BUDGET, cut={"tolerance": 0.05})
    arm = make_arm(classifier=TINY_DAG_OVERRIDES)
    model = train_and_select_best(
        arm, training_inputs, config, seed=0, executor=executor, run_logger=run_logger
    )

    summary = model.summary
    assert summary.parameter_count < summary.pruning.unpruned_parameter_count
    class_count = len(training_inputs.data.store.class_names)
    classifier = Classifier(summary.arm_config.classifier, class_count, config.size)
    classifier.load_state_dict(convert_to_tensors(model.weights))
    assert list(run_logger.events) == ["run 1", "run 1/after the cut"]
