"""One optimization step of a GAN: the critic's updates, and then the generator's."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Adam, Optimizer

from evenscan.compute.device import DeviceConfig
from evenscan.gan.config import GanConfig
from evenscan.gan.diff_augment import apply_diff_augment
from evenscan.gan.factory import Critic, Generator
from evenscan.gan.losses import LOSSES
from evenscan.gan.progan import upsample_2x

ADAM_BETAS = (0.0, 0.99)  # Karras et al. 2018


class GanTrainer:
    """Owns the optimizers of a generator and a critic, which must already be on the device."""

    def __init__(
        self, generator: Generator, critic: Critic, config: GanConfig, device_config: DeviceConfig
    ):
        self._generator = generator
        self._critic = critic
        self._config = config
        self._device_config = device_config
        self._loss = LOSSES[config.loss]
        self.generator_optimizer = self._build_optimizer(generator)
        self.critic_optimizer = self._build_optimizer(critic)

    def train_step(
        self,
        real_images: Tensor,
        resolution_index: int,
        alpha: Tensor | None,
        penalty_flags: tuple[bool, ...],
    ) -> Tensor:
        """Update the critic once per element of `penalty_flags`, and then the generator once.

        This method does not synchronize the device, so it can be captured as a CUDA graph.

        Args:
            real_images: The batches of all critic updates, concatenated: a tensor of shape
                (len(penalty_flags) * batch_size, 1, size, size) with values in [-1, 1].
            resolution_index: The index of `size` in `RESOLUTIONS`.
            alpha: The scalar fade-in weight of this resolution, or None after fade-in.
            penalty_flags: For each critic update, whether its gradient penalty is due.

        Returns:
            A tensor with the last critic loss, without its penalty, and the generator loss.
        """
        config = self._config
        score_images = partial(self._score_images, resolution_index=resolution_index, alpha=alpha)
        if alpha is not None:
            # Real images fade in as the generated ones do.
            coarse_images = upsample_2x(functional.avg_pool2d(real_images, 2))
            real_images = coarse_images.lerp(real_images, alpha)
        real_batches = real_images.expand(-1, config.channels, -1, -1).chunk(len(penalty_flags))

        # Update the critic.
        self._critic.requires_grad_(True)
        for batch_index, real_batch in enumerate(real_batches):
            latents = torch.randn(len(real_batch), config.latent_size, device=real_batch.device)
            with self._device_config.autocast():
                # The generator's update reuses the last fake batch, so only that one needs a graph.
                with torch.set_grad_enabled(batch_index == len(real_batches) - 1):
                    fake_batch = self._generator(latents, resolution_index, alpha).float()
                scores = score_images(torch.cat([real_batch, fake_batch.detach()]), batch_count=2)
                real_scores, fake_scores = scores.chunk(2)
                critic_loss = self._loss.compute_critic_loss(real_scores, fake_scores)
            total_loss = critic_loss
            if config.penalty and penalty_flags[batch_index]:
                # This is outside autocast, because a second derivative needs full precision.
                penalty = self._loss.compute_gradient_penalty(
                    score_images, real_batch, fake_batch.detach()
                )
                # Lazy regularization: the weight compensates for the steps without a penalty.
                penalty_weight = config.penalty * config.penalty_every
                total_loss = critic_loss + penalty_weight * penalty
            _apply_gradients(self.critic_optimizer, total_loss)

        # Update the generator.
        self._critic.requires_grad_(False)
        with self._device_config.autocast():
            generator_loss = self._loss.compute_generator_loss(score_images(fake_batch))
        _apply_gradients(self.generator_optimizer, generator_loss)
        return torch.stack([critic_loss, generator_loss]).detach()

    def _score_images(
        self, images: Tensor, resolution_index: int, alpha: Tensor | None, batch_count: int = 1
    ) -> Tensor:
        """Augment `images` and return the critic's scores."""
        augmented_images = apply_diff_augment(images, self._config.augment)
        scores: Tensor = self._critic(augmented_images, resolution_index, alpha, batch_count)
        return scores

    def _build_optimizer(self, network: nn.Module) -> Optimizer:
        return Adam(
            network.parameters(),
            lr=self._config.learning_rate,
            betas=ADAM_BETAS,
            fused=True,
            capturable=self._device_config.device.type == "cuda",
        )


def _apply_gradients(optimizer: Optimizer, loss: Tensor) -> None:
    loss.backward()  # type: ignore[no-untyped-call]
    optimizer.step()
    optimizer.zero_grad()
