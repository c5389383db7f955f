"""Estimate the pipeline's runtime on this machine, from FLOP counts and one timed convolution."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from evenscan.compute.device import DeviceConfig, select_device
from evenscan.config.schema import Params
from evenscan.experiments.arms import Arm, resolve_arms
from evenscan.gan.config import GanConfig
from evenscan.gan.factory import build_networks
from evenscan.gan.schedule import build_schedule
from evenscan.models.classifier import Classifier, check_input_size
from evenscan.training.config import TrainingBudget

# Measured on a CPU: the fraction of the timed convolution's FLOP rate that whole networks reach.
CLASSIFIER_EFFICIENCY = 0.55
GAN_EFFICIENCY = 0.3

# Measured on a CPU: the overheads that do not grow with a network's size.
SECONDS_PER_TRAINING_RUN = 2
SECONDS_PER_GAN_STEP = 0.008
SECONDS_PER_STAGE = 5
SECONDS_PER_FILE = 0.002
STAGE_COUNT = 12  # all but `check`

# FLOPs are counted on the meta device. The class count hardly affects them.
COUNTING_BATCH_SIZE = 2
COUNTING_CLASS_COUNT = 2

# The timed convolution.
TIMING_CPU_BATCH_SIZE = 16
TIMING_GPU_BATCH_SIZE = 512
TIMING_CHANNEL_COUNT = 256
TIMING_IMAGE_SIZE = 14
TIMING_KERNEL_SIZE = 3
TIMING_REPEAT_COUNT = 8


@dataclass(frozen=True)
class RuntimeEstimate:
    """The estimated wall-clock time of the four training stages, and of all other work."""

    gan_seconds: float
    search_seconds: float
    crossval_seconds: float
    train_seconds: float
    other_seconds: float

    @property
    def total_seconds(self) -> float:
        """The time of the whole pipeline."""
        return float(sum(astuple(self)))


@dataclass(frozen=True)
class _FlopsPerImage:
    """The cost of a forward pass, and of a training step (a forward and a backward pass)."""

    forward: float
    training_step: float


@dataclass(frozen=True)
class _ClassifierCostModel:
    """The device's speed and the expected sizes of the training and validation sets."""

    flops_per_second: float
    training_count: int
    validation_count: float

    def estimate_run_seconds(
        self, arm: Arm, budget: TrainingBudget, evaluated_count: float = 0
    ) -> float:
        """Estimate one training run, followed by inference on `evaluated_count` images."""
        with torch.device("meta"):
            check_input_size(arm.classifier, budget.size)
            model = Classifier(arm.classifier, COUNTING_CLASS_COUNT, budget.size)
            images = torch.empty(COUNTING_BATCH_SIZE, budget.size, budget.size)
            flops = _count_flops(partial(model, images))
        epoch_image_count = budget.get_epoch_image_count(self.training_count)
        validation_count = min(self.validation_count, budget.max_validation_images or math.inf)
        epoch_flops = epoch_image_count * flops.training_step + validation_count * flops.forward
        total_flops = budget.epochs * epoch_flops + evaluated_count * flops.forward
        compute_seconds = total_flops / self.flops_per_second / CLASSIFIER_EFFICIENCY
        return SECONDS_PER_TRAINING_RUN + compute_seconds


def estimate_runtime(params: Params, class_counts: Mapping[str, int]) -> RuntimeEstimate:
    """Roughly estimate a complete pipeline run.

    Args:
        params: The project's parameters.
        class_counts: The number of images of each class in the source.

    Raises:
        UserError: If the device or a network is unavailable, or a network rejects an input size.
    """
    flops_per_second = _measure_flops_per_second(select_device(params.compute))
    max_per_class = params.ingest.max_per_class or math.inf
    image_count = sum(min(count, max_per_class) for count in class_counts.values())
    cost_model = _ClassifierCostModel(
        flops_per_second,
        training_count=round(image_count * (1 - params.split.holdout - params.split.validation)),
        validation_count=image_count * params.split.validation,
    )
    arms = resolve_arms(params.arms, params.classifier, params.balance)
    file_count = sum(class_counts.values())
    return RuntimeEstimate(
        gan_seconds=_estimate_gan_stage(params, len(class_counts), flops_per_second),
        search_seconds=_estimate_search_stage(params, arms, cost_model),
        crossval_seconds=_estimate_crossval_stage(params, arms, cost_model),
        train_seconds=_estimate_train_stage(params, arms[0], cost_model, image_count),
        other_seconds=STAGE_COUNT * SECONDS_PER_STAGE + file_count * SECONDS_PER_FILE,
    )


def _estimate_gan_stage(params: Params, class_count: int, flops_per_second: float) -> float:
    config = params.gan
    if not config.enabled:
        return 0
    gan_count = class_count
    if config.per_fold:
        gan_count += class_count * params.split.folds
    from_scratch_seconds = _estimate_gan_seconds(config, flops_per_second, is_fine_tuning=False)
    if config.tuning_images == 0:
        return gan_count * from_scratch_seconds
    # One shared GAN is trained from scratch, and each of the others is a fine-tuned copy of it.
    fine_tuning_seconds = _estimate_gan_seconds(config, flops_per_second, is_fine_tuning=True)
    return from_scratch_seconds + gan_count * fine_tuning_seconds


def _estimate_gan_seconds(
    config: GanConfig, flops_per_second: float, *, is_fine_tuning: bool
) -> float:
    """Estimate the training time of one GAN."""
    seconds = 0.0
    with torch.device("meta"):
        generator, critic = build_networks(config)
        latents = torch.empty(COUNTING_BATCH_SIZE, config.latent_size)
        for phase in build_schedule(config, is_fine_tuning=is_fine_tuning):
            resolution_index = phase.resolution_index
            generator_flops = _count_flops(partial(generator, latents, resolution_index))
            images = generator(latents, resolution_index).detach()
            critic_flops = _count_flops(partial(critic, images, resolution_index))

            # The critic trains on a real and a synthetic image. A penalty costs two more passes.
            critic_passes = 2 + 2 / config.penalty_every
            critic_update = generator_flops.forward + critic_passes * critic_flops.training_step
            # Backpropagating to the critic's input costs about as much as its forward pass.
            generator_update = generator_flops.training_step + 2 * critic_flops.forward
            flops_per_image = critic_update + generator_update / config.critic_steps

            compute_seconds = flops_per_image / flops_per_second / GAN_EFFICIENCY
            overhead_seconds = SECONDS_PER_GAN_STEP / config.batch_sizes[resolution_index]
            seconds += phase.image_count * (compute_seconds + overhead_seconds)
    return seconds


def _estimate_search_stage(
    params: Params, arms: Sequence[Arm], cost_model: _ClassifierCostModel
) -> float:
    config = params.search
    seconds = 0.0
    for arm in arms:
        space = arm.get_search_space(config)
        if not space:
            continue
        for rung_index, budget in enumerate(config.get_rung_budgets(cost_model.training_count)):
            trial_count = config.count_trials(space) * config.keep**rung_index
            seconds += trial_count * cost_model.estimate_run_seconds(arm, budget)
    return seconds


def _estimate_crossval_stage(
    params: Params, arms: Sequence[Arm], cost_model: _ClassifierCostModel
) -> float:
    split_config = params.split
    runs_per_arm = split_config.folds * params.crossval.seeds if params.crossval.enabled else 0
    fold_test_count = cost_model.training_count * (1 - split_config.reserved) / split_config.folds
    evaluated_count = cost_model.validation_count + fold_test_count
    return sum(
        runs_per_arm * cost_model.estimate_run_seconds(arm, params.crossval, evaluated_count)
        for arm in arms
    )


def _estimate_train_stage(
    params: Params, arm: Arm, cost_model: _ClassifierCostModel, image_count: float
) -> float:
    run_count = params.train.draws + params.train.repeats
    evaluated_count = image_count - cost_model.training_count
    return run_count * cost_model.estimate_run_seconds(arm, params.train, evaluated_count)


def _count_flops(forward: Callable[[], Tensor]) -> _FlopsPerImage:
    """Count the FLOPs of `forward`, which must process `COUNTING_BATCH_SIZE` images."""
    with FlopCounterMode(display=False) as counter:
        output = forward()
        forward_flops = counter.get_total_flops()
        output.sum().backward()  # type: ignore[no-untyped-call]
    return _FlopsPerImage(
        forward=forward_flops / COUNTING_BATCH_SIZE,
        training_step=counter.get_total_flops() / COUNTING_BATCH_SIZE,
    )


@torch.no_grad()
def _measure_flops_per_second(device_config: DeviceConfig) -> float:
    """Time a convolution on channels-last inputs, and return the FLOP rate of its fastest call."""
    device = device_config.device
    batch_size = TIMING_CPU_BATCH_SIZE if device.type == "cpu" else TIMING_GPU_BATCH_SIZE
    layer = nn.Conv2d(
        TIMING_CHANNEL_COUNT, TIMING_CHANNEL_COUNT, TIMING_KERNEL_SIZE, padding=1, device=device
    )
    input_shape = (batch_size, TIMING_IMAGE_SIZE, TIMING_IMAGE_SIZE, TIMING_CHANNEL_COUNT)
    inputs = torch.randn(input_shape, device=device).permute(0, 3, 1, 2)
    durations = []
    for _ in range(TIMING_REPEAT_COUNT):
        start_time = time.perf_counter()
        with device_config.autocast():
            layer(inputs)[0, 0, 0, 0].item()  # reading a value synchronizes the device
        durations.append(time.perf_counter() - start_time)
    multiply_add_count = batch_size * TIMING_IMAGE_SIZE**2 * layer.weight.numel()
    return 2 * multiply_add_count / min(durations)
