"""Class weights in the loss, and the accuracy of multi-label data."""

import math

import pytest
import torch

from evenscan.training.losses import compute_accuracy, compute_loss

UNINFORMATIVE_LOGITS = torch.zeros(2, 2)  # every unweighted loss term is log(2)


def test_single_label_loss_weights_each_image_by_its_class():
    loss = compute_loss(UNINFORMATIVE_LOGITS, torch.tensor([1, 1]), torch.tensor([1.0, 3.0]))
    assert loss == pytest.approx(3 * math.log(2))


def test_multi_label_loss_weights_negative_and_positive_images_separately():
    labels = torch.tensor([[True, False], [True, True]])
    class_weights = torch.tensor([[1.0, 2.0], [4.0, 8.0]])
    loss = compute_loss(UNINFORMATIVE_LOGITS, labels, class_weights)
    assert loss == pytest.approx((4 + 2 + 4 + 8) / 4 * math.log(2))


def test_multi_label_accuracy_counts_each_label():
    logits = torch.tensor([[1.0, -1.0], [1.0, -1.0]])
    assert compute_accuracy(logits, torch.tensor([[True, False], [True, True]])) == 0.75
