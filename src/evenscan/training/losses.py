"""The loss and the accuracy, for single-label and multi-label classification."""

import torch
from torch import Tensor
from torch.nn import functional


def compute_loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """Compute the weighted mean cross-entropy, which is binary for multi-label data.

    Args:
        logits: Float tensor of shape (batch_size, class_count).
        labels: Class indices of shape (batch_size,), or for multi-label data a boolean tensor of
            shape (batch_size, class_count).
        class_weights: `WeightedDataset.loss_weights`: a scalar, or a tensor of shape
            (class_count,), or for multi-label data of shape (2, class_count) with the weights of
            the negative and of the positive images.
    """
    class_count = logits.shape[1]
    if labels.ndim == 1:
        image_losses = functional.cross_entropy(logits, labels, reduction="none")
        image_weights = class_weights.expand(class_count)[labels]
        return (image_losses * image_weights).mean()
    negative_weights, positive_weights = class_weights.expand(2, class_count)
    label_weights = torch.where(labels, positive_weights, negative_weights)
    return functional.binary_cross_entropy_with_logits(logits, labels.float(), label_weights)


def compute_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    """Compute the fraction of correct images, or for multi-label data of correct labels.

    The arguments are those of `compute_loss`.
    """
    predictions = logits.argmax(dim=1) if labels.ndim == 1 else logits > 0
    return (predictions == labels).float().mean()
