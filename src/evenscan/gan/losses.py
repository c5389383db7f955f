"""Adversarial losses, each with its gradient penalty."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import softplus

from evenscan.gan.conv2d_gradfix import CriticFn, compute_squared_gradient_norm

DRIFT_PENALTY_WEIGHT = 1e-3
GRADIENT_NORM_EPSILON = 1e-12  # the square root has no derivative at 0


class AdversarialLoss(Protocol):
    """The terms of a GAN objective. Scores have shape (batch_size,), and each term is a scalar."""

    def compute_critic_loss(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        """Compute the critic's loss, without the gradient penalty."""

    def compute_generator_loss(self, fake_scores: Tensor) -> Tensor:
        """Compute the generator's loss."""

    def compute_gradient_penalty(
        self, critic: CriticFn, real_images: Tensor, fake_images: Tensor
    ) -> Tensor:
        """Compute the unweighted gradient penalty of the critic."""


class WassersteinLoss(AdversarialLoss):
    """WGAN-GP (Gulrajani et al. 2017), with ProGAN's drift penalty, which keeps scores near 0."""

    def compute_critic_loss(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        wasserstein_loss = fake_scores.mean() - real_scores.mean()
        return wasserstein_loss + DRIFT_PENALTY_WEIGHT * real_scores.square().mean()

    def compute_generator_loss(self, fake_scores: Tensor) -> Tensor:
        return -fake_scores.mean()

    def compute_gradient_penalty(
        self, critic: CriticFn, real_images: Tensor, fake_images: Tensor
    ) -> Tensor:
        mixing_weights = torch.rand(len(real_images), 1, 1, 1, device=real_images.device)
        interpolated_images = real_images.lerp(fake_images, mixing_weights)
        squared_norms = compute_squared_gradient_norm(critic, interpolated_images)
        gradient_norms = (squared_norms + GRADIENT_NORM_EPSILON).sqrt()
        return (gradient_norms - 1).square().mean()


class NonSaturatingLoss(AdversarialLoss):
    """The loss of Goodfellow et al. 2014, with the R1 penalty of Mescheder et al. 2018."""

    def compute_critic_loss(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        return softplus(-real_scores).mean() + softplus(fake_scores).mean()

    def compute_generator_loss(self, fake_scores: Tensor) -> Tensor:
        return softplus(-fake_scores).mean()

    def compute_gradient_penalty(
        self, critic: CriticFn, real_images: Tensor, fake_images: Tensor
    ) -> Tensor:
        return compute_squared_gradient_norm(critic, real_images).mean() / 2


LOSSES: dict[str, AdversarialLoss] = {
    "wgan-gp": WassersteinLoss(),
    "non-saturating": NonSaturatingLoss(),
}
"""The loss for each value of `gan.loss`."""
