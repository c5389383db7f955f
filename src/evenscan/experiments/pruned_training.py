"""Training of a DAG network, followed by channel pruning and fine-tuning (`train.cut`)."""

from dataclasses import replace

import numpy as np

from evenscan.compute.tasks import TaskContext
from evenscan.experiments.arms import Arm
from evenscan.experiments.records import PruningSummary
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.experiments.training_run import TrainedArm, TrainingSpec, train_arm
from evenscan.models.config import TOPOLOGY
from evenscan.training.batches import sample_real_images
from evenscan.training.config import PruningConfig
from evenscan.training.pruning import prune_channels

PRUNING_SAMPLE_SIZE = 256  # real training images whose activations rank the channels
FINE_TUNING_RUN_NAME = "after the cut"


def is_pruning_enabled(arm: Arm, config: PruningConfig) -> bool:
    """Whether `config` requests pruning, and the arm's network supports it."""
    return config.tolerance is not None and arm.classifier.network == TOPOLOGY


def train_and_prune_arm(
    task_context: TaskContext, inputs: TrainingInputs, spec: TrainingSpec, config: PruningConfig
) -> tuple[TrainedArm, PruningSummary]:
    """Train from random weights, prune the channels, and fine-tune the smaller network.

    The fine-tuning logs to a nested run. `is_pruning_enabled` must hold.

    Returns:
        The fine-tuned run, whose arm has the pruned widths, and a summary of the pruning.
    """
    assert config.tolerance is not None
    training_epochs = spec.budget.epochs
    total_epochs = training_epochs + config.epochs

    training_context = _scale_progress(task_context, range(training_epochs), total_epochs)
    unpruned_arm = train_arm(training_context, inputs, spec)
    unpruned_model = unpruned_arm.result.model
    unpruned_parameter_count = unpruned_model.parameter_count  # pruning modifies this model

    sample_images = sample_real_images(
        unpruned_arm.training_set.dataset,
        PRUNING_SAMPLE_SIZE,
        spec.budget.size,
        unpruned_arm.device_config.device,
        np.random.default_rng(spec.seed),
    )
    pruning = prune_channels(unpruned_model, spec.arm.classifier, sample_images, config.tolerance)
    summary = PruningSummary(
        unpruned_parameter_count=unpruned_parameter_count,
        unpruned_best_epoch=unpruned_arm.result.best_epoch,
        layers=pruning.layers,
    )

    fine_tuning_spec = replace(
        spec,
        arm=replace(spec.arm, classifier=pruning.config),
        budget=spec.budget.model_copy(update={"epochs": config.epochs}),
        seed=spec.seed + 1,
    )
    fine_tuning_context = replace(
        _scale_progress(task_context, range(training_epochs, total_epochs), total_epochs),
        run_logger=task_context.run_logger.get_child(FINE_TUNING_RUN_NAME),
    )
    pruned_arm = train_arm(
        fine_tuning_context,
        inputs,
        fine_tuning_spec,
        pruning.model,
        checkpoint_key=FINE_TUNING_RUN_NAME,
    )
    return pruned_arm, summary


def _scale_progress(task_context: TaskContext, epochs: range, total_epochs: int) -> TaskContext:
    """Return a context that reports one run's progress as the part `epochs` of `total_epochs`."""

    def report_progress(completed_steps: int, total_steps: int) -> None:
        scaled_steps = epochs.start * total_steps + len(epochs) * completed_steps
        task_context.on_progress(scaled_steps, total_epochs * total_steps)

    return replace(task_context, on_progress=report_progress)
