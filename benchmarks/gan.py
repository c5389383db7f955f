"""Training time to reach a KID at 56 pixels, against the paper's ProGAN and a tuned DCGAN."""

import time
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.dcgan import LATENT_SIZE, train_dcgan
from benchmarks.gan_evaluation import (
    IMAGE_SIZE,
    SAMPLE_COUNT,
    GanDataset,
    load_gan_dataset,
    scale_schedule,
)
from evenscan.config.recipes import compose_params
from evenscan.data.splits import HOLDOUT, TRAINING, VALIDATION
from evenscan.gan.config import GanConfig
from evenscan.gan.factory import Generator
from evenscan.gan.records import LossPoint
from evenscan.gan.trainer import train_gan

BASELINE_SECONDS = 900
DCGAN_EVALUATION_COUNT = 20
DCGAN_SAMPLING_BATCH_SIZE = 64
CALIBRATION_BATCH_SIZE = 8
SCHEDULE_SCALES = (0.05, 0.25, 0.5, 1, 2, 4)  # multiples of the default schedule

CurvePoint = dict[str, float]
"""The training time in `seconds`, and the `kid`, `precision` and `recall` on the test set."""


class CurveRecorder:
    """Records metrics against the training time, which excludes the time of the evaluations."""

    def __init__(self) -> None:
        self.points: list[CurvePoint] = []
        self._start_time = time.perf_counter()

    @property
    def training_seconds(self) -> float:
        """The time since construction, without that spent in `record_point`."""
        return time.perf_counter() - self._start_time

    def record_point(self, evaluate: Callable[[], dict[str, float]]) -> None:
        """Call `evaluate` with the clock paused, and append its metrics to `points`."""
        seconds = self.training_seconds
        self.points.append({"seconds": round(seconds, 1), **evaluate()})
        self._start_time = time.perf_counter() - seconds


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Train both baselines, then evenscan's GAN with longer schedules until it matches both."""
    dataset = load_gan_dataset(data_path)
    paper_curve = _measure_paper_gan(dataset)
    dcgan_curve = _measure_dcgan(dataset)
    best_baseline_kid = min(point["kid"] for point in paper_curve + dcgan_curve)

    evenscan_points = []
    for scale in SCHEDULE_SCALES:
        point = _measure_evenscan_gan(dataset, scale_schedule(GanConfig(), scale))
        evenscan_points.append(point)
        if point["kid"] <= best_baseline_kid:
            break

    dcgan_comparison = _compare_with_baseline(evenscan_points, dcgan_curve)
    return {
        "ratio": dcgan_comparison["ratio"],
        "class": dataset.class_name,
        "images": {name: len(images) for name, images in dataset.images_by_split.items()},
        "precision": str(dataset.device_config),
        # The metrics of real images, which a perfect generator would reach.
        "floor": dataset.evaluate_samples(dataset.images_by_split[VALIDATION], HOLDOUT),
        "evenscan": evenscan_points,
        "paper": _compare_with_baseline(evenscan_points, paper_curve),
        "dcgan": dcgan_comparison,
    }


def _compare_with_baseline(
    evenscan_points: list[CurvePoint], baseline_curve: list[CurvePoint]
) -> dict[str, Any]:
    """Compute the speedups to the baseline's best KID. They are 0 if evenscan never reaches it."""
    best_point = min(baseline_curve, key=itemgetter("kid"))
    matching_points = [point for point in evenscan_points if point["kid"] <= best_point["kid"]]

    def compute_speedup(baseline_point: CurvePoint) -> float:
        if not matching_points:
            return 0
        return round(baseline_point["seconds"] / matching_points[0]["seconds"], 2)

    return {
        "ratio": compute_speedup(baseline_curve[-1]),
        "ratio_to_its_best": compute_speedup(best_point),
        "best": best_point,
        "curve": baseline_curve,
    }


def _measure_evenscan_gan(dataset: GanDataset, config: GanConfig) -> CurvePoint:
    """Time a complete training run from scratch, and evaluate only its final generator."""
    start_time = time.perf_counter()
    gan = train_gan(dataset.training_dataset, config, dataset.device_config, seed=0)
    seconds = time.perf_counter() - start_time
    return {"seconds": round(seconds, 1), **dataset.evaluate_generator(gan.ema_generator, HOLDOUT)}


def _measure_paper_gan(dataset: GanDataset) -> list[CurvePoint]:
    """Train with the paper's Table 4 schedule, scaled uniformly to take `BASELINE_SECONDS`."""
    config = compose_params({}, "paper").gan.model_copy(update={"size": IMAGE_SIZE})
    config = scale_schedule(config, BASELINE_SECONDS / _estimate_training_seconds(dataset, config))
    recorder = CurveRecorder()

    def evaluate_at_final_resolution(loss_point: LossPoint, generator: Generator) -> None:
        if loss_point.image_size == IMAGE_SIZE:
            recorder.record_point(partial(dataset.evaluate_generator, generator, HOLDOUT))

    train_gan(
        dataset.training_dataset,
        config,
        dataset.device_config,
        seed=0,
        on_loss_point=evaluate_at_final_resolution,
    )
    return recorder.points


def _estimate_training_seconds(dataset: GanDataset, config: GanConfig) -> float:
    """Extrapolate the time of the whole schedule from one generator step at each resolution."""
    resolution_count = config.resolution_count
    images_per_phase = CALIBRATION_BATCH_SIZE * config.critic_steps
    calibration_config = config.model_copy(
        update={
            "images": [images_per_phase] * resolution_count,
            "batch_sizes": [CALIBRATION_BATCH_SIZE] * resolution_count,
        }
    )
    timestamps = [time.perf_counter()]
    train_gan(
        dataset.training_dataset,
        calibration_config,
        dataset.device_config,
        seed=0,
        on_phase_end=lambda resolution_index, generator: timestamps.append(time.perf_counter()),
    )
    seconds_per_image = np.diff(timestamps) / images_per_phase
    return float(seconds_per_image @ config.images[:resolution_count])


def _measure_dcgan(dataset: GanDataset) -> list[CurvePoint]:
    """Train DCGAN for `BASELINE_SECONDS`, and evaluate it at equal intervals."""
    device = dataset.device_config.device
    pixel_values = torch.tensor(dataset.images_by_split[TRAINING], device=device)
    images = pixel_values.unsqueeze(1) / 127.5 - 1
    latents = torch.randn(SAMPLE_COUNT, LATENT_SIZE, device=device)
    interval_seconds = BASELINE_SECONDS / DCGAN_EVALUATION_COUNT
    recorder = CurveRecorder()
    for generator in train_dcgan(images, dataset.device_config):
        if recorder.training_seconds >= interval_seconds * (len(recorder.points) + 1):
            recorder.record_point(partial(_evaluate_dcgan, dataset, generator, latents))
        if len(recorder.points) == DCGAN_EVALUATION_COUNT:
            break
    return recorder.points


@torch.no_grad()
def _evaluate_dcgan(dataset: GanDataset, generator: nn.Module, latents: Tensor) -> dict[str, float]:
    latent_batches = torch.split(latents, DCGAN_SAMPLING_BATCH_SIZE)
    images = torch.cat([generator(batch) for batch in latent_batches])
    pixel_values = images[:, 0] * 127.5 + 128
    return dataset.evaluate_samples(pixel_values.clamp(0, 255).byte().cpu().numpy(), HOLDOUT)
