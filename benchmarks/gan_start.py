"""Fine-tuning a shared GAN for each class, against training each from scratch at equal cost."""

from pathlib import Path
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
from evenscan.gan.schedule import build_schedule
from evenscan.gan.trainer import train_gan

FINE_TUNING_FRACTION = 0.25  # of each class's image budget; the shared GAN gets the remainder


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Evaluate both approaches on the validation set, with the same total number of images."""
    dataset = load_gan_dataset(data_path)
    scratch_config = scale_schedule(GanConfig(), ABLATION_SCHEDULE_SCALE)
    schedule = build_schedule(scratch_config, is_fine_tuning=False)
    images_per_class = sum(phase.image_count for phase in schedule)

    class_count = dataset.reserved_dataset.labels.max() + 1
    shared_config = scale_schedule(scratch_config, class_count * (1 - FINE_TUNING_FRACTION))
    shared_config = shared_config.model_copy(
        update={"tuning_images": round(FINE_TUNING_FRACTION * images_per_class)}
    )

    seeds = range(ABLATION_SEED_COUNT)
    return {
        "class": dataset.class_name,
        "precision": str(dataset.device_config),
        "images_per_class": images_per_class,
        "alone": [train_and_validate(dataset, scratch_config, seed) for seed in seeds],
        "shared": [_fine_tune_and_validate(dataset, shared_config, seed) for seed in seeds],
    }


def _fine_tune_and_validate(dataset: GanDataset, config: GanConfig, seed: int) -> dict[str, float]:
    shared_gan = train_gan(dataset.reserved_dataset, config, dataset.device_config, seed)
    return train_and_validate(dataset, config, seed, shared_gan)
