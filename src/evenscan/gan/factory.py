"""Building, loading and sampling the networks of either GAN architecture."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file

from evenscan.compute.device import DeviceConfig
from evenscan.compute.torch_state import convert_to_arrays, convert_to_tensors
from evenscan.gan.config import GanConfig
from evenscan.gan.mlp_gan import DenseCritic, DenseGenerator
from evenscan.gan.progan import ProgressiveCritic, ProgressiveGenerator
from evenscan.gan.records import GanWeights
from evenscan.imaging.types import ImageArray

GENERATION_BATCH_SIZE = 32

Generator = ProgressiveGenerator | DenseGenerator
Critic = ProgressiveCritic | DenseCritic


@dataclass(frozen=True)
class Gan:
    """The networks of one GAN.

    Attributes:
        ema_generator: The exponential moving average of `generator`. It is the one that is saved
            and sampled.
    """

    generator: Generator
    critic: Critic
    ema_generator: Generator

    @classmethod
    def from_weights(cls, weights: GanWeights, config: GanConfig) -> Self:
        """Build the networks on the CPU, and load the result of `get_weights` into them."""
        generator, critic = build_networks(config)
        ema_generator, _ = build_networks(config)
        generator.load_state_dict(convert_to_tensors(weights.generator))
        critic.load_state_dict(convert_to_tensors(weights.critic))
        ema_generator.load_state_dict(convert_to_tensors(weights.ema_generator))
        return cls(generator, critic, ema_generator)

    def get_weights(self) -> GanWeights:
        """Return the state dicts as NumPy arrays."""
        return GanWeights(
            generator=convert_to_arrays(self.generator.state_dict()),
            critic=convert_to_arrays(self.critic.state_dict()),
            ema_generator=convert_to_arrays(self.ema_generator.state_dict()),
        )


def build_networks(config: GanConfig) -> tuple[Generator, Critic]:
    """Build a generator and a critic, initialized from the global RNG."""
    if config.network == "dense":
        return DenseGenerator(config), DenseCritic(config)
    return ProgressiveGenerator(config), ProgressiveCritic(config)


def load_generator(path: Path, config: GanConfig) -> Generator:
    """Load a generator that was trained with `config` from a safetensors file."""
    generator, _ = build_networks(config)
    generator.load_state_dict(load_file(path))
    return generator


@torch.no_grad()
def generate_images(
    generator: Generator,
    image_count: int,
    device_config: DeviceConfig,
    seed: int,
    resolution_index: int | None = None,
) -> ImageArray:
    """Sample grayscale images, without using the global RNG.

    Args:
        generator: The generator, which is moved to the device.
        image_count: The number of images.
        device_config: The device and precision of the forward passes.
        seed: Determines the latent vectors, which are the same at every resolution.
        resolution_index: The index of the image size in `RESOLUTIONS`. None selects the final one.

    Returns:
        A uint8 array of shape (image_count, size, size).
    """
    if resolution_index is None:
        resolution_index = generator.final_resolution_index
    rng = torch.Generator().manual_seed(seed)
    latents = torch.randn(image_count, generator.latent_size, generator=rng)
    latent_batches = torch.split(latents.to(device_config.device), GENERATION_BATCH_SIZE)
    generator.to(device_config.device)
    with device_config.autocast():
        images = torch.cat([generator(batch, resolution_index).float() for batch in latent_batches])
    # Map [-1, 1] to [0.5, 255.5], so that truncation rounds to the nearest of 0 to 255.
    pixel_values = images.mean(1) * 127.5 + 128
    return pixel_values.clamp(0, 255).byte().cpu().numpy()
