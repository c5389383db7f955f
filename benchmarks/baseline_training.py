"""A conventional ResNet50V2 training loop: all layers, at 224 pixels, from a DataLoader."""

import time
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from evenscan.models.classifier import build_classifier
from evenscan.models.config import ClassifierConfig

IMAGE_SIZE = 224
BATCH_SIZE = 32
CONVERSION_IMAGE_COUNT = 96  # for converting the pretrained ResNet-50 weights to V2
WARMUP_FRACTION = 0.2
OPTIMIZED_WEIGHT_DECAY = 0.01


@dataclass(frozen=True)
class BaselineConfig:
    """How a baseline trains.

    Attributes:
        is_optimized: Whether to use bf16 where it is native, the channels-last memory format,
            weight decay and a one-cycle schedule.
    """

    learning_rate: float
    is_optimized: bool


@dataclass(frozen=True)
class TrainingCost:
    """The wall-clock time of a training run, and the number of images that it processed."""

    seconds: float
    images_seen: int


@dataclass(frozen=True)
class ImageFileDataset(Dataset[tuple[Tensor, int]]):
    """Decodes a file on each access, to a tensor of shape (1, 224, 224) with values in [0, 1]."""

    paths: list[Path]
    labels: list[int]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = Image.open(self.paths[index]).convert("L")
        pixels = np.array(image.resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BILINEAR))
        return torch.from_numpy(pixels).unsqueeze(0) / 255, self.labels[index]


def train_baseline(
    dataset: ImageFileDataset,
    classifier_config: ClassifierConfig,
    config: BaselineConfig,
    *,
    has_native_bf16: bool,
    budget_seconds: float,
    weights_path: Path,
) -> TrainingCost:
    """Train on the CPU for `budget_seconds`, and save the weights to `weights_path`.

    The learning rate is a function of the elapsed time, so its schedule ends with the budget.
    """
    torch.manual_seed(0)
    sample_images, _ = next(iter(DataLoader(dataset, CONVERSION_IMAGE_COUNT, shuffle=True)))
    class_count = max(dataset.labels) + 1
    model = build_classifier(classifier_config, class_count, IMAGE_SIZE, sample_images).train()
    memory_format = torch.channels_last if config.is_optimized else torch.contiguous_format
    model.to(memory_format=memory_format)
    weight_decay = OPTIMIZED_WEIGHT_DECAY if config.is_optimized else 0.0
    optimizer = torch.optim.AdamW(
        model.parameters(), config.learning_rate, weight_decay=weight_decay, fused=True
    )
    use_bf16 = has_native_bf16 and config.is_optimized
    loader = DataLoader(dataset, BATCH_SIZE, shuffle=True, drop_last=True)

    images_seen = 0
    start_time = time.perf_counter()
    for images, labels in chain.from_iterable(repeat(loader)):
        progress = (time.perf_counter() - start_time) / budget_seconds
        if progress >= 1:
            break
        if config.is_optimized:
            optimizer.param_groups[0]["lr"] = config.learning_rate * _get_one_cycle_factor(progress)
        with torch.autocast("cpu", torch.bfloat16, enabled=use_bf16):
            logits = model.network(model.normalize_inputs(images).to(memory_format=memory_format))
        functional.cross_entropy(logits.float(), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        images_seen += len(labels)
    seconds = time.perf_counter() - start_time

    weights = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    save_file(weights, weights_path)
    return TrainingCost(seconds, images_seen)


def _get_one_cycle_factor(progress: float) -> float:
    """Rise linearly from 0 to 1 during the warmup, and fall linearly to 0 at `progress` 1."""
    warmup_factor = progress / WARMUP_FRACTION
    decay_factor = (1 - progress) / (1 - WARMUP_FRACTION)
    return min(warmup_factor, decay_factor)
