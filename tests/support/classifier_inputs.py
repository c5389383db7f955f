"""Small datasets and configurations for tests of classifiers and class-imbalance methods."""

import numpy as np

from evenscan.data.datasets import ImageDataset
from evenscan.models.config import ClassifierConfig

NO_JITTER = {"rotation_degrees": 0, "shift": 0, "zoom": 0, "tone": 0}
"""Values of `AugmentConfig` that disable its default transformations."""


def make_classifier_config(network="test_resnet", **overrides):
    """Return a configuration with random weights. timm's `test_resnet` has 0.4 M parameters."""
    return ClassifierConfig(network=network, weights="random", **overrides)


def make_dag_config(blocks, width=8, **overrides):
    """Return the configuration of a `topology` network whose layers all have `width` channels."""
    topology = {"blocks": blocks, "widths": [width] * len(blocks)}
    return make_classifier_config("topology", topology=topology, **overrides)


def make_blank_dataset(class_counts, image_size=32):
    """Return black images, with `class_counts[i]` images of class `i`, sorted by class."""
    labels = np.repeat(np.arange(len(class_counts)), class_counts)
    images = np.zeros((len(labels), image_size, image_size), np.uint8)
    return ImageDataset(images, np.arange(len(labels)), labels)


def make_striped_dataset(image_count, image_size, seed):
    """Return noise with a bright band: horizontal for class 0, vertical for class 1."""
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 100, (image_count, image_size, image_size), np.uint8)
    band = slice(image_size // 3, image_size // 2)
    images[0::2, band] += 150
    images[1::2, :, band] += 150
    return ImageDataset(images, np.arange(image_count), np.arange(image_count) % 2)
