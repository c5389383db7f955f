"""The progressive-growing schedule: the resolutions that are trained, and for how long."""

import math
from dataclasses import dataclass

from evenscan.gan.config import RESOLUTIONS, GanConfig


@dataclass(frozen=True)
class TrainingPhase:
    """The training of a GAN at one resolution.

    Attributes:
        resolution_index: The index in `RESOLUTIONS`.
        image_count: The number of real images to show to the critic.
        images_per_step: The number of real images in all critic updates of one generator step.
        fade_in_fraction: The fraction of the steps during which the new layers fade in.
    """

    resolution_index: int
    image_count: int
    images_per_step: int
    fade_in_fraction: float

    @property
    def image_size(self) -> int:
        """The height and width of the images in pixels."""
        return RESOLUTIONS[self.resolution_index]

    @property
    def step_count(self) -> int:
        """The number of generator steps."""
        return math.ceil(self.image_count / self.images_per_step)

    @property
    def cost(self) -> int:
        """The relative duration. The time per image is roughly proportional to `image_size`."""
        return self.image_count * self.image_size

    def get_fade_in_alpha(self, step: int) -> float | None:
        """Return the new layers' blending weight at the one-based `step`, or None after fade-in."""
        completed_fraction = (step - 0.5) / self.step_count
        if completed_fraction < self.fade_in_fraction:
            return completed_fraction / self.fade_in_fraction
        return None


def build_schedule(config: GanConfig, *, is_fine_tuning: bool) -> list[TrainingPhase]:
    """Return the phases of one GAN's training, in order.

    A progressive GAN that starts from scratch trains every resolution. A dense GAN and a
    fine-tuned GAN train only the final one.
    """
    final_index = config.resolution_count - 1
    is_growing = config.network == "progressive" and not is_fine_tuning
    first_index = 0 if is_growing else final_index
    return [
        TrainingPhase(
            resolution_index=index,
            image_count=config.tuning_images if is_fine_tuning else config.images[index],
            images_per_step=config.batch_sizes[index] * config.critic_steps,
            fade_in_fraction=config.fade_in if index > first_index else 0,
        )
        for index in range(first_index, final_index + 1)
    ]
