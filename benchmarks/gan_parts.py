"""An ablation of the GAN's defaults: each variant changes one, and trains on as many images."""

from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.gan_evaluation import (
    ABLATION_SCHEDULE_SCALE,
    ABLATION_SEED_COUNT,
    GanDataset,
    load_gan_dataset,
    scale_schedule,
    train_and_validate,
)
from evenscan.gan.config import GanConfig

VARIANTS = {
    "defaults": GanConfig(),
    "three channels": GanConfig(channels=3),
    "WGAN-GP": GanConfig(loss="wgan-gp", penalty=10, penalty_every=1, critic_steps=5),
    "a penalty at every step": GanConfig(penalty_every=1),
    "no augmentation": GanConfig(augment=0),
    "no averaging": GanConfig(average=0),
    "no skips": GanConfig(skips=False),
    "no sharpening": GanConfig(sharpen=0),
}


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Evaluate each variant on the validation set."""
    dataset = load_gan_dataset(data_path)
    return {
        "class": dataset.class_name,
        "precision": str(dataset.device_config),
        "changes": {name: _evaluate_variant(dataset, config) for name, config in VARIANTS.items()},
    }


def _evaluate_variant(dataset: GanDataset, config: GanConfig) -> dict[str, Any]:
    """Return the mean of each metric over the seeds, and each seed's KID."""
    config = scale_schedule(config, ABLATION_SCHEDULE_SCALE)
    runs = [train_and_validate(dataset, config, seed) for seed in range(ABLATION_SEED_COUNT)]
    mean_metrics = {name: round(fmean(run[name] for run in runs), 4) for name in runs[0]}
    return {**mean_metrics, "kids": [run["kid"] for run in runs]}
