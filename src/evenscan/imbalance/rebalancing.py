"""Oversampling, undersampling, class weights and logit adjustment."""

from dataclasses import replace

import numpy as np

from evenscan.data.datasets import WeightedDataset
from evenscan.imbalance.config import BalanceConfig

MIN_LABEL_FREQUENCY = 1e-6  # keeps the weights finite for a label that no image, or every one, has


def rebalance_dataset(
    dataset: WeightedDataset, class_count: int, config: BalanceConfig, seed: int
) -> WeightedDataset:
    """Apply `config.sampling` and then `config.loss` to a training set.

    Each method corrects only the imbalance that injection and the earlier methods have left.
    Multi-label data is not resampled. `seed` determines the images that undersampling keeps.
    """
    if dataset.is_multi_label:
        return _correct_multi_label_loss(dataset, config)
    if config.sampling == "over":
        dataset = _oversample_rare_classes(dataset, class_count, config.ratio)
    elif config.sampling == "under":
        rng = np.random.default_rng(seed)
        dataset = _undersample_common_classes(dataset, class_count, config.ratio, rng)
    return _correct_single_label_loss(dataset, class_count, config)


def _oversample_rare_classes(
    dataset: WeightedDataset, class_count: int, max_ratio: float
) -> WeightedDataset:
    """Raise sampling weights until the largest class is at most `max_ratio` times any other."""
    class_sizes = dataset.get_effective_class_counts(class_count)
    min_class_size = class_sizes.max() / max_ratio
    repeat_factors = np.maximum(1, min_class_size / class_sizes)  # (class_count,)
    sampling_weights = dataset.sampling_weights * repeat_factors[dataset.labels]
    return replace(dataset, sampling_weights=sampling_weights)


def _undersample_common_classes(
    dataset: WeightedDataset, class_count: int, max_ratio: float, rng: np.random.Generator
) -> WeightedDataset:
    """Keep one random subset of each class, at most `max_ratio` times the smallest class.

    The other images get a sampling weight of 0, so no epoch contains them.
    """
    class_sizes = dataset.get_effective_class_counts(class_count)
    kept_fractions = max_ratio * class_sizes.min() / class_sizes  # 1 or more keeps a whole class
    sampling_weights = dataset.sampling_weights.copy()
    for label, kept_fraction in enumerate(kept_fractions):
        class_indices = rng.permutation(np.flatnonzero(dataset.labels == label))
        kept_count = max(1, round(kept_fraction * len(class_indices)))
        sampling_weights[class_indices[kept_count:]] = 0
    return replace(dataset, sampling_weights=sampling_weights)


def _correct_single_label_loss(
    dataset: WeightedDataset, class_count: int, config: BalanceConfig
) -> WeightedDataset:
    """Set class weights or logit offsets from the class frequencies of the sampled images."""
    class_sizes = dataset.get_effective_class_counts(class_count)
    class_frequencies = class_sizes / dataset.sampling_weights.sum()
    if config.loss == "weighted":
        # The mean weight of an image is 1, so the effective learning rate does not change.
        return replace(dataset, loss_weights=1 / (class_count * class_frequencies))
    if config.loss == "adjusted":
        # Menon et al. 2021, equation 10.
        return replace(dataset, logit_offsets=np.log(class_frequencies))
    return dataset


def _correct_multi_label_loss(dataset: WeightedDataset, config: BalanceConfig) -> WeightedDataset:
    """Set class weights or logit offsets, treating each label as a binary problem."""
    prevalences = dataset.labels.mean(axis=0)  # (class_count,)
    negative_frequencies = (1 - prevalences).clip(min=MIN_LABEL_FREQUENCY)
    positive_frequencies = prevalences.clip(min=MIN_LABEL_FREQUENCY)
    if config.loss == "weighted":
        frequencies = np.stack([negative_frequencies, positive_frequencies])  # (2, class_count)
        return replace(dataset, loss_weights=1 / (2 * frequencies))
    if config.loss == "adjusted":
        return replace(dataset, logit_offsets=np.log(positive_frequencies / negative_frequencies))
    return dataset
