"""Tests of training with channel pruning."""

from evenscan.compute.tasks import TaskContext
from evenscan.experiments.pruned_training import is_pruning_enabled, train_and_prune_arm
from evenscan.experiments.training_run import TrainingSpec
from evenscan.training.config import PruningConfig, TrainingBudget
from support.experiments import TINY_BUDGET, TINY_DAG_OVERRIDES, make_arm

DAG_ARM = make_arm(classifier=TINY_DAG_OVERRIDES)


def test_pruning_needs_a_tolerance_and_the_dag_network():
    assert is_pruning_enabled(DAG_ARM, PruningConfig(tolerance=0.05))
    assert not is_pruning_enabled(DAG_ARM, PruningConfig())
    assert not is_pruning_enabled(make_arm(), PruningConfig(tolerance=0.05))


def test_progress_covers_training_and_fine_tuning_in_proportion_to_their_epochs(training_inputs):
    fractions = []
    task_context = TaskContext(on_progress=lambda steps, total: fractions.append(steps / total))
    spec = TrainingSpec(DAG_ARM, TrainingBudget(**TINY_BUDGET), seed=0)

    trained_arm, summary = train_and_prune_arm(
        task_context, training_inputs, spec, PruningConfig(tolerance=0.05, epochs=3)
    )

    assert fractions == [step / 8 for step in range(1, 9)]
    assert len(trained_arm.result.history) == 3
    kept_widths = [layer.kept_width for layer in summary.layers]
    assert trained_arm.arm.classifier.topology.kept == kept_widths
