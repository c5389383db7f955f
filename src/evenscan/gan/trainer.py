"""The progressive-growing training loop, which also trains and fine-tunes at one resolution."""

import copy
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.cuda_graphs import wrap_with_cuda_graph
from evenscan.compute.device import DeviceConfig, copy_to_device, resize_and_rescale
from evenscan.compute.torch_state import TrainingComponents
from evenscan.data.datasets import ImageDataset
from evenscan.errors import UserError
from evenscan.gan.config import GanConfig
from evenscan.gan.factory import Gan, Generator, build_networks
from evenscan.gan.records import LossPoint
from evenscan.gan.schedule import TrainingPhase, build_schedule
from evenscan.gan.train_step import GanTrainer
from evenscan.utils.progress import ProgressCallback, ignore_progress

MAX_LOSS_POINTS_PER_PHASE = 200
MIN_STEPS_PER_LOSS_POINT = 5
DIVERGENCE_THRESHOLD = 1e6  # of the absolute loss
MAX_CACHED_PIXELS = 2**27  # 512 MiB as float32
RESIZE_CHUNK_SIZE = 64  # images


@dataclass
class _TrainingState:
    """The position in the schedule, which is saved with the networks and optimizers.

    Attributes:
        phase_index: The index of the current phase.
        phase_step: The number of completed generator steps in the current phase.
        critic_step: The number of completed critic steps in all phases.
        images_seen: The number of real images shown to the critic in all phases.
        recent_losses: The (critic, generator) losses of each step since the last `LossPoint`. They
            are tensors, or NumPy arrays if they were loaded from a checkpoint.
    """

    phase_index: int = 0
    phase_step: int = 0
    critic_step: int = 0
    images_seen: int = 0
    recent_losses: list[Any] = field(default_factory=list)


def train_gan(
    dataset: ImageDataset,
    config: GanConfig,
    device_config: DeviceConfig,
    seed: int,
    *,
    pretrained_gan: Gan | None = None,
    on_progress: ProgressCallback = ignore_progress,
    on_loss_point: Callable[[LossPoint, Generator], None] = lambda point, ema_generator: None,
    on_phase_end: Callable[[int, Generator], None] = lambda resolution_index, ema_generator: None,
    checkpoint: CheckpointManager | None = None,
) -> Gan:
    """Train a GAN from scratch, or fine-tune a copy of `pretrained_gan` at its final resolution.

    Args:
        dataset: The real images. Their labels are ignored.
        config: The architecture and the training parameters.
        device_config: The device and precision.
        seed: Seeds the global torch RNG.
        pretrained_gan: A GAN that was trained with `config`. It is not modified.
        on_progress: Called after each step.
        on_loss_point: Called with each point of the loss curve, and the EMA generator.
        on_phase_end: Called with the index of each finished resolution, and the EMA generator.
        checkpoint: Training resumes from it bit for bit, and saves to it between steps.

    Raises:
        UserError: If the losses diverge.
    """
    # Build the networks and optimizers.
    torch.manual_seed(seed)
    device = device_config.device
    gan = _initialize_gan(config, device, pretrained_gan)
    trainer = GanTrainer(gan.generator, gan.critic, config, device_config)
    schedule = build_schedule(config, is_fine_tuning=pretrained_gan is not None)
    total_cost = sum(phase.cost for phase in schedule)

    # Resume from the checkpoint, if it has a state.
    checkpoint = checkpoint or CheckpointManager()
    state = _register_training_state(checkpoint, gan, trainer, device)

    for phase in schedule[state.phase_index :]:
        load_batch = _make_batch_loader(dataset, phase.image_size, device)
        train_step = wrap_with_cuda_graph(trainer.train_step, device)
        previous_cost = sum(previous.cost for previous in schedule[: state.phase_index])

        for step in range(state.phase_step + 1, phase.step_count + 1):
            # Update the critic, the generator and its moving average.
            alpha = _make_alpha_tensor(phase, step, device)
            batch_indices = torch.randint(len(dataset), (phase.images_per_step,), device=device)
            real_images = load_batch(batch_indices)
            penalty_flags = _get_penalty_flags(config, state.critic_step)
            losses = train_step(real_images, phase.resolution_index, alpha, penalty_flags)
            _update_ema(gan, window_steps=config.average * step)

            state.phase_step = step
            state.critic_step += config.critic_steps
            state.images_seen += phase.images_per_step
            state.recent_losses.append(losses)

            # Report and save.
            if _is_loss_point_due(state, phase):
                loss_point = _pop_loss_point(state, phase, device)
                _check_divergence(loss_point, config)
                on_loss_point(loss_point, gan.ema_generator)
            on_progress(previous_cost + phase.cost * step // phase.step_count, total_cost)
            checkpoint.save_if_due()

        on_phase_end(phase.resolution_index, gan.ema_generator)
        state.phase_index += 1
        state.phase_step = 0
    return gan


def _initialize_gan(config: GanConfig, device: torch.device, pretrained_gan: Gan | None) -> Gan:
    """Build or copy the networks on `device`. The moving average starts at the generator."""
    if pretrained_gan is None:
        generator, critic = build_networks(config)
    else:
        generator = copy.deepcopy(pretrained_gan.generator)
        critic = copy.deepcopy(pretrained_gan.critic)
    generator.to(device)
    critic.to(device)
    ema_generator = copy.deepcopy(generator).requires_grad_(False)
    return Gan(generator, critic, ema_generator)


def _register_training_state(
    checkpoint: CheckpointManager, gan: Gan, trainer: GanTrainer, device: torch.device
) -> _TrainingState:
    """Restore what `checkpoint` has loaded, and return the state that its later saves include."""
    components = TrainingComponents(
        networks=[gan.generator, gan.critic, gan.ema_generator],
        optimizers=[trainer.generator_optimizer, trainer.critic_optimizer],
        device=device,
    )
    state = _TrainingState()

    def get_checkpoint_state() -> dict[str, Any]:
        return {"components": components.state_dict(), "loop": asdict(state)}

    saved_state = checkpoint.register_state("gan", get_checkpoint_state)
    if saved_state is not None:
        components.load_state_dict(saved_state["components"])
        state = _TrainingState(**saved_state["loop"])
    return state


def _make_batch_loader(
    dataset: ImageDataset, image_size: int, device: torch.device
) -> Callable[[Tensor], Tensor]:
    """Return a function from positions in `dataset` to images on `device`, within [-1, 1].

    If the resized dataset has at most `MAX_CACHED_PIXELS`, it is resized once and kept on `device`.
    """

    def read_batch(positions: Tensor) -> Tensor:
        stored_images = dataset.images[dataset.indices[positions.tolist()]]
        scaled_images = resize_and_rescale(copy_to_device(stored_images, device), image_size)
        return scaled_images * 2 - 1

    if len(dataset) * image_size**2 > MAX_CACHED_PIXELS:
        return read_batch
    chunks = torch.split(torch.arange(len(dataset)), RESIZE_CHUNK_SIZE)
    cached_images = torch.cat([read_batch(chunk) for chunk in chunks])
    return lambda positions: cached_images[positions]


def _make_alpha_tensor(phase: TrainingPhase, step: int, device: torch.device) -> Tensor | None:
    """Return the fade-in weight as a tensor, so that one CUDA graph serves all of its values."""
    alpha = phase.get_fade_in_alpha(step)
    return None if alpha is None else torch.full((), alpha, device=device)


def _get_penalty_flags(config: GanConfig, first_critic_step: int) -> tuple[bool, ...]:
    """Return, for each critic update of one generator step, whether its penalty is due."""
    critic_steps = range(first_critic_step, first_critic_step + config.critic_steps)
    return tuple(critic_step % config.penalty_every == 0 for critic_step in critic_steps)


@torch.no_grad()
def _update_ema(gan: Gan, window_steps: float) -> None:
    """Move the EMA generator toward the generator, averaging over about `window_steps` steps."""
    update_weight = 1 / max(1, window_steps)
    torch._foreach_lerp_(
        list(gan.ema_generator.parameters()), list(gan.generator.parameters()), update_weight
    )


def _is_loss_point_due(state: _TrainingState, phase: TrainingPhase) -> bool:
    interval_steps = max(MIN_STEPS_PER_LOSS_POINT, phase.step_count / MAX_LOSS_POINTS_PER_PHASE)
    return len(state.recent_losses) >= interval_steps or state.phase_step == phase.step_count


def _pop_loss_point(state: _TrainingState, phase: TrainingPhase, device: torch.device) -> LossPoint:
    """Average and clear `state.recent_losses`. This synchronizes the device."""
    recent_losses = [torch.as_tensor(losses, device=device) for losses in state.recent_losses]
    state.recent_losses.clear()
    critic_loss, generator_loss = torch.stack(recent_losses).mean(0).tolist()
    return LossPoint(
        image_size=phase.image_size,
        images_seen=state.images_seen,
        critic_loss=critic_loss,
        generator_loss=generator_loss,
    )


def _check_divergence(loss_point: LossPoint, config: GanConfig) -> None:
    """Raise `UserError` if a loss is NaN or reaches `DIVERGENCE_THRESHOLD`."""
    losses = (loss_point.critic_loss, loss_point.generator_loss)
    if not all(abs(loss) < DIVERGENCE_THRESHOLD for loss in losses):
        raise UserError(
            f"GAN training diverged at {loss_point.image_size} pixels with "
            f"gan.learning_rate={config.learning_rate:g}. Lower gan.learning_rate."
        )
