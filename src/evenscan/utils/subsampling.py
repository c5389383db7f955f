"""Deterministic stratified subsampling that takes the first images of each class.

The image store is sorted by content hash, so the first images of a class are a random sample of it.
In every function, `labels[i]` is the class of `indices[i]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def rank_within_class(labels: NDArray[Any]) -> NDArray[np.int64]:
    """Count the earlier elements with the same label: `[a, b, a, a]` gives `[0, 0, 1, 2]`."""
    order = np.argsort(labels, kind="stable")
    _, class_starts, class_sizes = np.unique(labels[order], return_index=True, return_counts=True)
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.repeat(class_starts, class_sizes)
    return ranks


def take_first_per_class(
    indices: NDArray[np.int64], labels: NDArray[Any], max_per_class: int
) -> NDArray[np.int64]:
    """Return the first `max_per_class` indices of each class, in their original order."""
    return indices[rank_within_class(labels) < max_per_class]


def take_first_of_class(
    indices: NDArray[np.int64], labels: NDArray[Any], label: int, max_count: int
) -> NDArray[np.int64]:
    """Return the first `max_count` indices of the class `label`, in their original order."""
    class_indices: NDArray[np.int64] = indices[labels == label]
    return class_indices[:max_count]


def subsample_stratified(
    indices: NDArray[np.int64], labels: NDArray[Any], target_count: int | None
) -> NDArray[np.int64]:
    """Return the same leading fraction of each class, and at least one index of each, sorted.

    Args:
        indices: Shape (image_count,). Must not be empty.
        labels: Shape (image_count,).
        target_count: The size of the result before rounding per class, or None to keep all.
    """
    fraction = (target_count or len(indices)) / len(indices)
    _, class_indices, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    class_limits = np.maximum(1, np.round(fraction * class_sizes))
    return np.sort(indices[rank_within_class(labels) < class_limits[class_indices]])
