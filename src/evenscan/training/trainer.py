"""The training loop of every classifier."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.cuda_graphs import StepFn, wrap_with_cuda_graph
from evenscan.compute.device import DeviceConfig
from evenscan.compute.result_cache import ResultCache
from evenscan.compute.torch_state import TrainingComponents
from evenscan.data.datasets import ImageDataset, WeightedDataset
from evenscan.errors import UserError
from evenscan.models.classifier import Classifier, build_classifier
from evenscan.models.config import ClassifierConfig
from evenscan.models.pretrained import StateDict
from evenscan.models.zca_whitening import IMAGES_PER_COMPONENT
from evenscan.training.augmentation import augment_batch
from evenscan.training.batches import build_batch_schedule, load_batch, sample_real_images
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from evenscan.training.losses import compute_loss
from evenscan.training.optimizers import build_optimizer, compute_learning_rate
from evenscan.training.records import EpochMetrics
from evenscan.training.state import Snapshot, TrainState
from evenscan.training.validation import validate_model
from evenscan.utils.progress import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

MIN_INITIALIZATION_IMAGES = 96  # calibrate the batch norms of converted ResNet weights
MAX_TRAIN_LOSS = 100.0  # far above the cross-entropy of any model that is learning


class DivergedError(UserError):
    """A loss is not finite, or the training loss has risen above `MAX_TRAIN_LOSS`."""


@dataclass(frozen=True)
class TrainingResult:
    """A finished training run.

    Attributes:
        model: The classifier in evaluation mode. It has the weights of `best_epoch` until
            `restore_snapshot` loads others.
        history: The metrics of every epoch.
        snapshots: The epoch that each criterion selects.
    """

    model: Classifier
    history: list[EpochMetrics]
    snapshots: dict[CheckpointCriterion, Snapshot]

    @property
    def best_epoch(self) -> EpochMetrics:
        """The epoch with the lowest validation loss."""
        return self.snapshots[CheckpointCriterion.BEST_LOSS].epoch

    def restore_snapshot(self, criterion: CheckpointCriterion) -> Snapshot:
        """Load the weights that `criterion` selects into `model`, and return their snapshot."""
        snapshot = self.snapshots[criterion]
        self.model.load_state_dict(snapshot.weights)
        return snapshot


def train_classifier(
    training_set: WeightedDataset,
    validation_set: ImageDataset,
    *,
    class_count: int,
    config: ClassifierConfig,
    budget: TrainingBudget,
    device_config: DeviceConfig,
    seed: int,
    initial_weights: StateDict | Classifier | None = None,
    on_progress: ProgressCallback = ignore_progress,
    on_epoch: Callable[[EpochMetrics], None] = lambda epoch: None,
    checkpoint: CheckpointManager | None = None,
    checkpoint_key: str = "fit",
) -> TrainingResult:
    """Train a classifier, and keep the weights of its best and last epochs.

    A run that resumes from `checkpoint` gives the same result, bit for bit, as an uninterrupted
    run.

    Args:
        training_set: The images, with the weights and offsets of the class-imbalance methods.
        validation_set: Evaluated after every epoch.
        class_count: The number of logits.
        config: The architecture and the hyperparameters.
        budget: The input size and the number of epochs.
        device_config: The device and the precision of forward passes.
        seed: Determines the initialization, the batches, the augmentation and dropout.
        initial_weights: The result of `load_pretrained_weights`, or None to load them here, or a
            classifier to fine-tune in place.
        on_progress: Called after every step.
        on_epoch: Called after every epoch that has not diverged.
        checkpoint: Saves and restores the run. By default nothing is saved.
        checkpoint_key: Distinguishes training runs that share `checkpoint`.

    Raises:
        DivergedError: If any epoch diverges.
    """
    device = device_config.device
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)

    # Initialize the model. Sampling also precedes fine-tuning, since the batches depend on `rng`.
    sample_count = max(MIN_INITIALIZATION_IMAGES, IMAGES_PER_COMPONENT * config.whiten)
    sample_images = sample_real_images(training_set, sample_count, budget.size, device, rng)
    if isinstance(initial_weights, Classifier):
        model = initial_weights
    else:
        model = build_classifier(config, class_count, budget.size, sample_images, initial_weights)

    # Prepare the batches and the optimization.
    schedule = build_batch_schedule(training_set, budget, config.batch_size, rng)
    prior_correction = training_set.compute_prior_correction(class_count)
    optimizer = build_optimizer(model.parameters(), config)
    compute_gradients = _build_gradient_step(model, optimizer, training_set, device_config)

    # Resume from the checkpoint, if it holds this run.
    checkpoint = checkpoint or CheckpointManager()
    components = TrainingComponents([model], [optimizer], device)
    state = _resume_training(checkpoint, checkpoint_key, components)
    logits_cache = ResultCache(checkpoint, f"{checkpoint_key}/validation")

    for epoch_number in range(len(state.history) + 1, budget.epochs + 1):
        model.train()
        for step in range(state.step_count, epoch_number * schedule.steps_per_epoch):
            # The midpoint of the step, so that no step has a learning rate of 0.
            progress = (step + 0.5) / schedule.step_count
            optimizer.param_groups[0]["lr"] = compute_learning_rate(config, progress)
            batch_indices = schedule.batch_indices[step]
            images, labels = load_batch(training_set.datasets, batch_indices, budget.size, device)
            images = augment_batch(images, config.augment, progress)
            loss = compute_gradients(images, labels)
            optimizer.step()

            state.record_step(loss)
            on_progress(state.step_count, schedule.step_count)
            checkpoint.save_if_due()

        validation = validate_model(
            model, validation_set, prior_correction, device_config, logits_cache
        )
        epoch = EpochMetrics(
            number=epoch_number,
            images_seen=state.step_count * schedule.batch_size,
            train_loss=fmean(float(loss) for loss in state.step_losses),
            validation_loss=validation.loss,
            validation_accuracy=validation.accuracy,
        )
        logger.debug("Finished an epoch: %s", epoch)
        _check_divergence(epoch, state.history, config)
        logits_cache.clear()
        on_epoch(epoch)
        state.record_epoch(Snapshot(epoch, _clone_weights(model), validation.logits))

    optimizer.zero_grad()  # frees the gradients
    result = TrainingResult(model.eval(), state.history, state.select_snapshots())
    result.restore_snapshot(CheckpointCriterion.BEST_LOSS)
    return result


def _check_divergence(
    epoch: EpochMetrics, earlier_epochs: Sequence[EpochMetrics], config: ClassifierConfig
) -> None:
    """Raise `DivergedError` if a loss is not finite, or the training loss has exploded.

    A large loss alone is not divergence. Some optimizers overshoot in their first steps, and the
    validation loss spikes while the batch norms' running statistics lag behind the weights.
    """
    was_below_limit = any(earlier.train_loss <= MAX_TRAIN_LOSS for earlier in earlier_epochs)
    has_exploded = was_below_limit and epoch.train_loss > MAX_TRAIN_LOSS
    is_finite = math.isfinite(epoch.train_loss) and math.isfinite(epoch.validation_loss)
    if has_exploded or not is_finite:
        raise DivergedError(
            f"Training diverged in epoch {epoch.number}: the training loss is "
            f"{epoch.train_loss:.3g} and the validation loss is {epoch.validation_loss:.3g}. "
            f"Lower classifier.learning_rate, which is {config.learning_rate:.2g}, or the bounds "
            "in search.space.learning_rate if the search set it."
        )


def _build_gradient_step(
    model: Classifier,
    optimizer: Optimizer,
    training_set: WeightedDataset,
    device_config: DeviceConfig,
) -> StepFn:
    """Return `step(images, labels) -> loss`, which runs the forward and backward passes.

    On CUDA the step is replayed as a graph. The optimizer's update is not part of it.
    """
    device = device_config.device
    class_weights = torch.tensor(training_set.loss_weights, dtype=torch.float32, device=device)
    logit_offsets = torch.tensor(training_set.logit_offsets, dtype=torch.float32, device=device)

    def compute_gradients(images: Tensor, labels: Tensor) -> Tensor:
        # Not after `optimizer.step()`: a graph replay writes to the captured gradient tensors.
        optimizer.zero_grad()
        inputs = model.normalize_inputs(images)
        with device_config.autocast():
            logits = model.network(inputs)
        loss = compute_loss(logits.float() + logit_offsets, labels, class_weights)
        loss.backward()  # type: ignore[no-untyped-call]
        return loss.detach()  # `.item()` would synchronize the GPU

    return wrap_with_cuda_graph(compute_gradients, device)


def _resume_training(
    checkpoint: CheckpointManager, checkpoint_key: str, components: TrainingComponents
) -> TrainState:
    """Restore a saved run into `components`, and include the run in every later save.

    Returns:
        The saved state, or a new one. Later saves see the caller's changes to it.
    """
    state = TrainState()

    def get_checkpoint_state() -> dict[str, object]:
        return components.state_dict() | state.state_dict()  # `state` as it is bound at save time

    saved_state = checkpoint.register_state(checkpoint_key, get_checkpoint_state)
    if saved_state is not None:
        components.load_state_dict(saved_state)
        state = TrainState.from_state_dict(saved_state)
        logger.debug("Resuming training after step %d", state.step_count)
    return state


def _clone_weights(model: Classifier) -> StateDict:
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}
