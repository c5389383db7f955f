"""Helpers of the tests that need a GPU. Those tests import neither MLflow nor DVC."""

from itertools import count

import numpy as np
import pytest
import torch

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.config import ComputeConfig
from evenscan.compute.device import DeviceConfig, select_device
from evenscan.data.datasets import ImageDataset

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires CUDA")

SAVES_PER_INTERRUPTION = 5  # enough steps for a graph to be captured and replayed after each start
NEGLIGIBLE_LEARNING_RATE = 1e-12
MAX_RELATIVE_ERRORS = [pytest.param(False, 0.1, id="fp32"), pytest.param(True, 0.3, id="bf16")]
"""Whether the GPU uses bfloat16, and the limit on `compute_relative_error` against the CPU."""


def select_cuda_device(bf16=None):
    """Return the GPU, with its default precision unless `bf16` is given."""
    device_config = select_device(ComputeConfig())
    if bf16 is None:
        return device_config
    return DeviceConfig(device_config.device, bf16)


def make_noise_dataset():
    """Return 48 images of uniform noise, with alternating labels."""
    images = np.random.default_rng(0).integers(256, size=(48, 64, 64), dtype=np.uint8)
    return ImageDataset(images, np.arange(48), np.arange(48) % 2)


def make_learnable_dataset():
    """Return `make_noise_dataset`, with the images of class 1 at half brightness."""
    dataset = make_noise_dataset()
    dataset.images[dataset.labels == 1] //= 2
    return dataset


def disable_cuda_graphs(trainer_module, monkeypatch):
    """Make the training loop of `trainer_module` run every step eagerly."""
    monkeypatch.setattr(trainer_module, "wrap_with_cuda_graph", lambda step, device: step)


def run_graphed_resumed_and_eager(train, trainer_module, checkpoint_path, monkeypatch):
    """Return the results of three calls of `train(checkpoint)`.

    The first uses CUDA graphs, the second is also interrupted and resumed repeatedly, and the third
    uses no graphs.
    """
    graphed_result = train(None)

    save_numbers = count(1)

    def interrupt_periodically():
        if next(save_numbers) % SAVES_PER_INTERRUPTION == 0:
            raise KeyboardInterrupt

    resumed_result = None
    while resumed_result is None:
        checkpoint = CheckpointManager(
            checkpoint_path, interval_seconds=0, on_save=interrupt_periodically
        )
        try:
            resumed_result = train(checkpoint)
        except KeyboardInterrupt:
            torch.manual_seed(99)  # a new process has another RNG state

    disable_cuda_graphs(trainer_module, monkeypatch)
    eager_result = train(None)
    return graphed_result, resumed_result, eager_result


def compute_relative_error(actual, expected, untrained):
    """Return the distance of `actual` from `expected`, relative to the change made by training."""
    return float((actual - expected).norm() / (expected - untrained).norm())
