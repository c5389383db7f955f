"""The throughput of both training loops on CUDA in images per second, against fp32 PyTorch.

This module imports neither MLflow nor DVC, so that it runs on a machine without them.
"""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.nn import functional

from evenscan.compute.config import ComputeConfig
from evenscan.compute.device import DeviceConfig, select_device
from evenscan.config.recipes import compose_params
from evenscan.data.datasets import ImageDataset, WeightedDataset
from evenscan.gan import conv2d_gradfix
from evenscan.gan import trainer as gan_trainer
from evenscan.gan.factory import Gan, build_networks
from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig
from evenscan.training import trainer as classifier_trainer
from evenscan.training.config import TrainingBudget
from evenscan.utils.progress import ProgressCallback

STEP_COUNT = 80
WARMUP_STEP_COUNT = 20
IMAGE_COUNT = 8192
GAN_IMAGE_COUNT = 1024
VALIDATION_IMAGE_COUNT = 8
STORED_IMAGE_SIZE = 224
CLASS_COUNT = 4

# Pairs of a recipe and an image size.
CLASSIFIER_CASES = (("quick", 96), ("laptop", 160), ("gpu", 224))
GAN_CASES = (("quick", 56), ("gpu", 224), ("paper", 224))


@dataclass(frozen=True)
class Workload:
    """What one measurement trains, on which data and on which device."""

    recipe: str
    image_size: int
    dataset: ImageDataset
    device_config: DeviceConfig


TrainFn = Callable[[Workload, ProgressCallback], int]
"""Trains for `STEP_COUNT` steps, reports each step, and returns the images per step."""


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Measure every case on noise. Pixel values do not affect speed, so `data_path` is ignored."""
    device_config = select_device(ComputeConfig(device="cuda"))
    dataset = _make_noise_dataset()
    cases = {}
    for recipe, image_size in CLASSIFIER_CASES:
        cases[f"classifier of {recipe} at {image_size}"] = _compare_throughput(
            Workload(recipe, image_size, dataset, device_config),
            classifier_trainer,
            _train_classifier,
            _train_baseline_classifier,
        )
    for recipe, image_size in GAN_CASES:
        cases[f"GAN of {recipe} at {image_size}"] = _compare_throughput(
            Workload(recipe, image_size, dataset, device_config),
            gan_trainer,
            _train_gan,
            _train_baseline_gan,
        )
    return {
        "ratio": min(case["ratio"] for case in cases.values()),
        "gpu": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        **cases,
    }


def _make_noise_dataset() -> ImageDataset:
    shape = (IMAGE_COUNT, STORED_IMAGE_SIZE, STORED_IMAGE_SIZE)
    images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    indices = np.arange(IMAGE_COUNT)
    return ImageDataset(images, indices, indices % CLASS_COUNT)


def _take_first_images(dataset: ImageDataset, image_count: int) -> ImageDataset:
    return ImageDataset(dataset.images, dataset.indices[:image_count], dataset.labels[:image_count])


def _compare_throughput(
    workload: Workload, trainer_module: ModuleType, train: TrainFn, train_baseline: TrainFn
) -> dict[str, float]:
    """Measure `train` with and without the CUDA graphs of `trainer_module`, and the baseline."""
    result: dict[str, float] = {"evenscan": _measure_throughput(train, workload)}
    with patch.object(trainer_module, "wrap_with_cuda_graph", lambda step, device: step):
        result["without_graphs"] = _measure_throughput(train, workload)
        with torch.backends.cudnn.flags(enabled=True):  # cuDNN's defaults, which include TF32
            result["plain_fp32"] = _measure_throughput(train_baseline, workload)
    print(result, flush=True)
    result["ratio"] = round(result["evenscan"] / result["plain_fp32"], 1)
    return result


def _measure_throughput(train: TrainFn, workload: Workload) -> int:
    """Return the images per second after the warmup steps."""
    step_numbers = count(start=1)
    timestamps = []

    def record_timestamp(completed_steps: int, total_steps: int) -> None:
        # The calls are counted, because the GAN's progress is not measured in optimizer steps.
        if next(step_numbers) in (WARMUP_STEP_COUNT, STEP_COUNT):
            torch.cuda.synchronize()
            timestamps.append(time.perf_counter())

    images_per_step = train(workload, record_timestamp)
    start_time, end_time = timestamps
    return round(images_per_step * (STEP_COUNT - WARMUP_STEP_COUNT) / (end_time - start_time))


def _get_classifier_config(recipe: str) -> ClassifierConfig:
    return compose_params({}, recipe).classifier


def _train_classifier(workload: Workload, on_progress: ProgressCallback) -> int:
    config = _get_classifier_config(workload.recipe)
    budget = TrainingBudget(
        size=workload.image_size, epochs=1, max_epoch_images=STEP_COUNT * config.batch_size
    )
    classifier_trainer.train_classifier(
        WeightedDataset.from_datasets(workload.dataset),
        _take_first_images(workload.dataset, VALIDATION_IMAGE_COUNT),
        class_count=CLASS_COUNT,
        config=config,
        budget=budget,
        device_config=workload.device_config,
        seed=0,
        initial_weights={},  # no download; `weights: random` would also unfreeze every layer
        on_progress=on_progress,
    )
    return config.batch_size


def _train_baseline_classifier(workload: Workload, on_progress: ProgressCallback) -> int:
    """Train the same network and layers on one device-resident batch, without augmentation."""
    config = _get_classifier_config(workload.recipe)
    device = workload.device_config.device
    image_size = workload.image_size
    model = Classifier(config, CLASS_COUNT, image_size).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate)
    images = torch.randn(config.batch_size, 1, image_size, image_size, device=device)
    labels = torch.tensor(workload.dataset.labels[: config.batch_size], device=device)
    for step in range(1, STEP_COUNT + 1):
        functional.cross_entropy(model.network(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        on_progress(step, STEP_COUNT)
    return config.batch_size


def _train_gan(workload: Workload, on_progress: ProgressCallback) -> int:
    """Train only the final resolution, by fine-tuning a randomly initialized GAN."""
    assignments = [f"gan.size={workload.image_size}"]
    config = compose_params({}, workload.recipe, assignments=assignments).gan
    images_per_step = config.batch_sizes[config.resolution_count - 1] * config.critic_steps
    config = config.model_copy(update={"tuning_images": STEP_COUNT * images_per_step})
    generator, critic = build_networks(config)
    gan_trainer.train_gan(
        _take_first_images(workload.dataset, GAN_IMAGE_COUNT),
        config,
        workload.device_config,
        seed=0,
        pretrained_gan=Gan(generator, critic, ema_generator=generator),
        on_progress=on_progress,
    )
    return images_per_step


def _train_baseline_gan(workload: Workload, on_progress: ProgressCallback) -> int:
    """Run the same loop in fp32, with PyTorch's built-in double backward for convolutions."""
    fp32_workload = replace(workload, device_config=replace(workload.device_config, bf16=False))
    with patch.object(conv2d_gradfix, "Conv2dGradfixMode", nullcontext):
        return _train_gan(fp32_workload, on_progress)
