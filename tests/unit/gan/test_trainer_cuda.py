"""GAN training on CUDA: graphs change only the rounding, and the result is close to the CPU's."""

import numpy as np
import pytest
import torch

from evenscan.gan import trainer
from evenscan.gan.config import GanConfig
from evenscan.gan.factory import generate_images
from support.cuda import (
    MAX_RELATIVE_ERRORS,
    NEGLIGIBLE_LEARNING_RATE,
    compute_relative_error,
    disable_cuda_graphs,
    make_learnable_dataset,
    make_noise_dataset,
    requires_cuda,
    run_graphed_resumed_and_eager,
    select_cuda_device,
)

pytestmark = requires_cuda

# CUDA sums some gradients in no fixed order. One step moves a weight by about 0.02.
MAX_MEAN_WEIGHT_DIFFERENCE = 0.002


def make_config(images_per_resolution, **overrides):
    images = [images_per_resolution] * 3
    return GanConfig(size=28, images=images, batch_sizes=[4] * 3, penalty_every=2, **overrides)


def flatten_weights(gan):
    """Return the weights of all of the GAN's networks as one vector."""
    state_dicts = gan.get_weights().model_dump().values()
    return np.concatenate([array.ravel() for arrays in state_dicts for array in arrays.values()])


def wrap_with_cpu_sampling(sample):
    """Make a torch sampling function draw from the CPU's generator for every `device`."""

    def sample_on_cpu(*args, device="cpu", **kwargs):
        return sample(*args, **kwargs).to(device)

    return sample_on_cpu


@pytest.mark.parametrize(
    "overrides", [{}, {"loss": "wgan-gp", "critic_steps": 3, "channels": 3}, {"network": "dense"}]
)
def test_graphed_resumed_and_eager_training_differ_only_by_rounding(
    overrides, tmp_path, monkeypatch
):
    config = make_config(96, **overrides)

    def train_weights(checkpoint):
        gan = trainer.train_gan(
            make_noise_dataset(), config, select_cuda_device(), seed=0, checkpoint=checkpoint
        )
        return flatten_weights(gan)

    graphed_weights, resumed_weights, eager_weights = run_graphed_resumed_and_eager(
        train_weights, trainer, tmp_path / "checkpoint", monkeypatch
    )
    assert abs(resumed_weights - graphed_weights).mean() < MAX_MEAN_WEIGHT_DIFFERENCE
    assert abs(eager_weights - graphed_weights).mean() < MAX_MEAN_WEIGHT_DIFFERENCE


@pytest.mark.parametrize(("bf16", "max_relative_error"), MAX_RELATIVE_ERRORS)
@pytest.mark.parametrize("overrides", [{}, {"loss": "wgan-gp", "critic_steps": 3}])
def test_cuda_training_gives_images_close_to_cpu_training(
    cpu_device, overrides, bf16, max_relative_error, monkeypatch
):
    # Both devices get the same random numbers. A graph cannot capture sampling on the CPU.
    for name in ("rand", "randn", "randint"):
        monkeypatch.setattr(torch, name, wrap_with_cpu_sampling(getattr(torch, name)))
    disable_cuda_graphs(trainer, monkeypatch)

    def train_and_generate(device_config, learning_rate=1e-3):
        config = make_config(24, learning_rate=learning_rate, **overrides)
        gan = trainer.train_gan(make_learnable_dataset(), config, device_config, seed=0)
        return torch.tensor(generate_images(gan.ema_generator, 32, device_config, seed=0)).float()

    cuda_images = train_and_generate(select_cuda_device(bf16))
    cpu_images = train_and_generate(cpu_device)
    untrained_images = train_and_generate(cpu_device, NEGLIGIBLE_LEARNING_RATE)
    assert compute_relative_error(cuda_images, cpu_images, untrained_images) < max_relative_error
