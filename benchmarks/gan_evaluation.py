"""The data and the sample metrics that the GAN benchmarks share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.project import create_temporary_project
from evenscan.compute.config import ComputeConfig
from evenscan.compute.device import DeviceConfig, select_device
from evenscan.data.datasets import ImageDataset
from evenscan.data.splits import SPLIT_NAMES, TRAINING, VALIDATION
from evenscan.gan.config import GanConfig, PoolConfig
from evenscan.gan.factory import Gan, Generator, generate_images
from evenscan.gan.feature_extractor import FeatureExtractor
from evenscan.gan.image_grid import resize_images
from evenscan.gan.metrics import compute_kid, compute_manifold_coverage
from evenscan.gan.trainer import train_gan
from evenscan.imaging.types import ImageArray
from evenscan.pipeline.artifacts.data import load_experiment_data

PREFERRED_CLASS = "Viral Pneumonia"
IMAGE_SIZE = 56
FEATURE_IMAGE_SIZE = 112
SAMPLE_COUNT = 256

# The ablation benchmarks train for this fraction of the default schedule, with this many seeds.
ABLATION_SCHEDULE_SCALE = 0.25
ABLATION_SEED_COUNT = 2


@dataclass(frozen=True)
class GanDataset:
    """One class's images at `IMAGE_SIZE`, and the means to compare samples with them.

    The GAN's defaults were tuned on the validation set, and not on the test set.

    Attributes:
        reserved_dataset: The reserved images of all classes, on which a shared GAN trains.
    """

    class_name: str
    images_by_split: dict[str, ImageArray]
    reserved_dataset: ImageDataset
    feature_extractor: FeatureExtractor
    device_config: DeviceConfig

    @property
    def training_dataset(self) -> ImageDataset:
        """The class's training images, all with label 0."""
        images = self.images_by_split[TRAINING]
        indices = np.arange(len(images))
        return ImageDataset(images, indices, np.zeros_like(indices))

    def evaluate_samples(self, samples: ImageArray, split_name: str) -> dict[str, float]:
        """Return the KID, precision and recall of `samples` against one split's images."""
        sample_features = self.feature_extractor(samples, FEATURE_IMAGE_SIZE)
        real_features = self.feature_extractor(self.images_by_split[split_name], FEATURE_IMAGE_SIZE)
        return {
            "kid": round(compute_kid(sample_features, real_features), 4),
            "precision": round(compute_manifold_coverage(sample_features, real_features), 2),
            "recall": round(compute_manifold_coverage(real_features, sample_features), 2),
        }

    def evaluate_generator(self, generator: Generator, split_name: str) -> dict[str, float]:
        """Evaluate `SAMPLE_COUNT` samples of `generator`."""
        samples = generate_images(generator, SAMPLE_COUNT, self.device_config, seed=0)
        return self.evaluate_samples(samples, split_name)


def load_gan_dataset(data_path: Path | None) -> GanDataset:
    """Ingest and split a source, and select `PREFERRED_CLASS`, or else the rare class."""
    with create_temporary_project(data_path, "quick", "split", ["ingest.max_per_class=null"]):
        data = load_experiment_data()
        store = data.store
        class_name = PREFERRED_CLASS if PREFERRED_CLASS in store.class_names else store.rare_class
        class_indices = np.flatnonzero(store.table["label"] == class_name)
        images_by_split = {}
        for split_name in SPLIT_NAMES:
            indices = np.intersect1d(data.splits.get_indices(split_name), class_indices)
            images_by_split[split_name] = resize_images(store.images, indices, IMAGE_SIZE)
        reserved_indices = data.splits.reserved_indices
        reserved_dataset = ImageDataset(
            resize_images(store.images, reserved_indices, IMAGE_SIZE),
            np.arange(len(reserved_indices)),
            store.labels[reserved_indices],
        )
    device_config = select_device(ComputeConfig())
    feature_extractor = FeatureExtractor(PoolConfig().feature_network, device_config)
    return GanDataset(
        class_name, images_by_split, reserved_dataset, feature_extractor, device_config
    )


def scale_schedule(config: GanConfig, scale: float) -> GanConfig:
    """Return a copy of `config` that trains on `scale` times as many images at each resolution."""
    image_counts = [max(1, int(scale * image_count)) for image_count in config.images]
    return config.model_copy(update={"images": image_counts})


def train_and_validate(
    dataset: GanDataset, config: GanConfig, seed: int, pretrained_gan: Gan | None = None
) -> dict[str, float]:
    """Train a GAN on the class's training images, and evaluate it on the validation set."""
    gan = train_gan(
        dataset.training_dataset, config, dataset.device_config, seed, pretrained_gan=pretrained_gan
    )
    return dataset.evaluate_generator(gan.ema_generator, VALIDATION)
