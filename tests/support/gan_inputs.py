"""Small configurations and images for the GAN tests."""

import numpy as np

from evenscan.data.datasets import ImageDataset
from evenscan.gan.config import RESOLUTIONS, GanConfig
from evenscan.gan.image_grid import resize_images
from support.factories import make_phantom_image


def make_tiny_gan_config(**overrides):
    """Return a config with narrow layers that trains for four steps at each resolution."""
    resolution_count = len(RESOLUTIONS)
    values = {
        "size": 14,
        "images": [8] * resolution_count,
        "tuning_images": 4,
        "batch_sizes": [2] * resolution_count,
        "generator_widths": [[4]] * resolution_count,
        "critic_widths": [[4]] * resolution_count,
        "dense_widths": [8],
        "latent_size": 8,
    }
    return GanConfig(**(values | overrides))


def make_phantom_images(image_count, image_size):
    """Return different phantoms, of shape (image_count, image_size, image_size)."""
    images = np.stack([make_phantom_image(seed) for seed in range(image_count)])
    return resize_images(images, np.arange(image_count), image_size)


def make_single_class_dataset(images):
    """Return a dataset of all `images`, each with the label 0."""
    return ImageDataset(images, np.arange(len(images)), np.zeros(len(images), int))


def perturb_intensities(images):
    """Return near-duplicates of `images`, with less contrast, more brightness and some noise."""
    noise = np.random.default_rng(0).normal(0, 2, images.shape)
    return (0.8 * images + 20 + noise).astype(np.uint8)
