"""The gradient penalties."""

import pytest
import torch

from evenscan.gan.losses import LOSSES

GRADIENT_NORM = 6


@pytest.mark.parametrize(
    ("loss_name", "expected_penalty"),
    [("wgan-gp", (GRADIENT_NORM - 1) ** 2), ("non-saturating", GRADIENT_NORM**2 / 2)],
)
def test_gradient_penalty_of_linear_critic(loss_name, expected_penalty):
    pixel_weight = torch.tensor(GRADIENT_NORM / 2, requires_grad=True)  # for each of 4 pixels
    images = torch.rand(5, 1, 2, 2)

    def score_images(batch):
        return pixel_weight * batch.sum((1, 2, 3))

    penalty = LOSSES[loss_name].compute_gradient_penalty(score_images, images, images.flip(0))
    assert penalty.item() == pytest.approx(expected_penalty)
    assert penalty.requires_grad
