"""Weighted injection of synthetic images into the training set.

Equation numbers are those of "Medical Image Classification on Imbalanced Data Using ProGAN and
SMA-Optimized ResNet: Application to COVID-19". Its SIIR, the synthetic image injection ratio, is
the synthetic fraction of the training set. DARI is the injection of Sakib et al. 2020.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenscan.data.datasets import ImageDataset, Indices, WeightedDataset
from evenscan.errors import UserError
from evenscan.imbalance.config import BalanceConfig

ClassCounts = NDArray[np.int64]
"""A number of images for each class, of shape (class_count,)."""


@dataclass(frozen=True)
class InjectionResult:
    """A training set with synthetic images.

    Attributes:
        dataset: The real images, followed by the synthetic images.
        injected_counts: The number of synthetic images of each class, repeats included.
        repeated_counts: For each class whose pool is too small, the number of draws beyond the
            pool's size, which repeat an image.
    """

    dataset: WeightedDataset
    injected_counts: dict[str, int]
    repeated_counts: dict[str, int]


def compute_class_deficits(real_counts: Mapping[str, int]) -> dict[str, int]:
    """Return how many images each class has fewer than the largest class (equations 1 and 2)."""
    max_count = max(real_counts.values())
    return {class_name: max_count - count for class_name, count in real_counts.items()}


def compute_injection_weights(
    real_counts: Mapping[str, int], class_factors: Mapping[str, float]
) -> dict[str, float]:
    """Return each class's fraction of the synthetic images (equations 3 and 4).

    The weights are normalized after `class_factors` are applied, so that SIIR is the synthetic
    fraction of the training set for any factors.
    """
    unknown_classes = sorted(set(class_factors) - set(real_counts))
    if unknown_classes:
        raise UserError(
            f"balance.class_factors names {unknown_classes}, which are not classes. "
            f"The classes are {list(real_counts)}."
        )
    deficits = compute_class_deficits(real_counts)
    if not any(deficits.values()):
        # Equation 4 is 0/0 for balanced classes, so they get equal weights.
        deficits = dict.fromkeys(real_counts, 1)
    weights = {
        class_name: deficit * class_factors.get(class_name, 1)
        for class_name, deficit in deficits.items()
    }
    total_weight = sum(weights.values())
    if total_weight == 0:
        eligible_classes = [class_name for class_name, deficit in deficits.items() if deficit]
        raise UserError(
            "balance.class_factors is 0 for every class that can receive synthetic images. "
            f"Give a positive factor to one of {eligible_classes}."
        )
    return {class_name: weight / total_weight for class_name, weight in weights.items()}


def compute_injection_counts(
    real_counts: Mapping[str, int], config: BalanceConfig
) -> dict[str, int]:
    """Return the number of synthetic images for each class (equations 5 to 7).

    The counts are rounded by the largest remainder method, so that they sum to the exact total.
    """
    synthetic_total = round(config.siir * sum(real_counts.values()) / (1 - config.siir))
    weights = compute_injection_weights(real_counts, config.class_factors)
    exact_counts = synthetic_total * np.array(list(weights.values()))  # (class_count,)

    counts = exact_counts.astype(int)  # rounded down
    remainders = exact_counts - counts
    missing_count = synthetic_total - counts.sum()
    classes_by_descending_remainder = np.argsort(-remainders, kind="stable")
    counts[classes_by_descending_remainder[:missing_count]] += 1
    return dict(zip(real_counts, counts.tolist(), strict=True))


def inject_synthetic_images(
    real_dataset: ImageDataset,
    class_names: list[str],
    synthetic_pool: ImageDataset,
    config: BalanceConfig,
    seed: int,
) -> InjectionResult:
    """Add synthetic images from a pool to the real training images.

    The equations give each class its target size. As published, synthetic images make up the
    difference to its real size. With `config.even_shares`, the fraction SIIR of every class is
    synthetic instead, so that GAN artifacts carry no information about the class. DARI's images
    are added on top. In all cases, the real images of a class are sampled more or less often to
    fill the rest of its target size.

    Args:
        real_dataset: The real training images, with one label each.
        class_names: The name of each class index.
        synthetic_pool: The synthetic images to draw from. A class may have none.
        config: The amount and distribution of the synthetic images.
        seed: Determines which synthetic images are drawn.
    """
    real_counts = np.bincount(real_dataset.labels, minlength=len(class_names))
    target_sizes, requested_counts = _plan_class_sizes(real_counts, class_names, config)

    rng = np.random.default_rng(seed)
    drawn_indices = []
    injected_counts = {}
    repeated_counts = {}
    for label, class_name in enumerate(class_names):
        pool_indices = np.flatnonzero(synthetic_pool.labels == label)
        class_indices = _draw_from_pool(pool_indices, requested_counts[label], rng)
        drawn_indices.append(class_indices)
        injected_counts[class_name] = len(class_indices)
        if len(class_indices) > len(pool_indices):
            repeated_counts[class_name] = len(class_indices) - len(pool_indices)
    selection = np.concatenate(drawn_indices)
    synthetic_dataset = ImageDataset(
        synthetic_pool.images, synthetic_pool.indices[selection], synthetic_pool.labels[selection]
    )

    real_target_sizes = target_sizes - np.array(list(injected_counts.values()))  # (class_count,)
    real_weights = real_target_sizes[real_dataset.labels] / real_counts[real_dataset.labels]
    sampling_weights = np.concatenate([real_weights, np.ones(len(synthetic_dataset))])
    dataset = WeightedDataset([real_dataset, synthetic_dataset], sampling_weights)
    return InjectionResult(dataset, injected_counts, repeated_counts)


def _plan_class_sizes(
    real_counts: ClassCounts, class_names: list[str], config: BalanceConfig
) -> tuple[ClassCounts, ClassCounts]:
    """Return each class's size after injection, and how many of those images are synthetic."""
    real_counts_by_name = dict(zip(class_names, real_counts.tolist(), strict=True))
    published_counts = compute_injection_counts(real_counts_by_name, config)
    synthetic_counts = np.array(list(published_counts.values()))
    target_sizes = real_counts + synthetic_counts
    if config.even_shares:
        synthetic_counts = (config.siir * target_sizes).astype(int)

    is_rare = real_counts < config.dari_below * real_counts.sum()
    dari_counts = np.where(is_rare, np.rint(config.dari * real_counts), 0).astype(int)
    return target_sizes + dari_counts, synthetic_counts + dari_counts


def _draw_from_pool(pool_indices: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Draw `count` indices, with replacement only once every index has been drawn.

    An empty pool gives no indices. That happens if a class's generator only memorized its training
    images, and real images are then sampled in their place.
    """
    shuffled_indices = rng.permutation(pool_indices)
    repeat_count = count - len(pool_indices)
    if repeat_count <= 0 or len(pool_indices) == 0:
        return shuffled_indices[:count]
    return np.concatenate([shuffled_indices, rng.choice(shuffled_indices, repeat_count)])
