"""The baseline GAN: DCGAN (Radford et al. 2016) at 56 pixels, in bf16 where that is native."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from evenscan.compute.device import DeviceConfig

LATENT_SIZE = 100
BASE_RESOLUTION = 7
LEAKY_RELU_SLOPE = 0.2
INITIAL_WEIGHT_STD = 0.02
ADAM_BETAS = (0.5, 0.999)
SMOOTHED_REAL_TARGET = 0.9  # one-sided label smoothing

# These gave the lowest validation KID in short runs.
WIDTH = 32
BATCH_SIZE = 16
LEARNING_RATE = 5e-4


def train_dcgan(images: Tensor, device_config: DeviceConfig) -> Iterator[nn.Module]:
    """Train indefinitely, and yield the generator after each step.

    Args:
        images: Tensor of shape (image_count, 1, 56, 56) on the device, with values in [-1, 1].
        device_config: The device and precision.
    """
    torch.manual_seed(0)
    device = device_config.device
    generator = _build_generator()
    critic = _build_critic()
    _initialize_network(generator, device)
    _initialize_network(critic, device)
    generator_optimizer = _build_optimizer(generator)
    critic_optimizer = _build_optimizer(critic)

    while True:
        real_images = images[torch.randint(len(images), (BATCH_SIZE,))]
        critic.requires_grad_(True)
        with device_config.autocast():
            fake_images = generator(torch.randn(BATCH_SIZE, LATENT_SIZE, device=device))
            real_loss = _compute_loss(critic, real_images, SMOOTHED_REAL_TARGET)
            fake_loss = _compute_loss(critic, fake_images.detach(), target=0)
        _minimize_loss(critic_optimizer, real_loss + fake_loss)

        critic.requires_grad_(False)
        with device_config.autocast():
            generator_loss = _compute_loss(critic, fake_images, target=1)
        _minimize_loss(generator_optimizer, generator_loss)
        yield generator


def _build_generator() -> nn.Module:
    return nn.Sequential(
        nn.Linear(LATENT_SIZE, 4 * WIDTH * BASE_RESOLUTION**2, bias=False),
        nn.Unflatten(1, (4 * WIDTH, BASE_RESOLUTION, BASE_RESOLUTION)),
        *_build_upsampling_layers(4 * WIDTH, 2 * WIDTH),
        *_build_upsampling_layers(2 * WIDTH, WIDTH),
        *_build_upsampling_layers(WIDTH, 1),
        nn.Tanh(),
    )


def _build_critic() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, WIDTH, kernel_size=4, stride=2, padding=1),
        nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True),
        *_build_downsampling_layers(WIDTH, 2 * WIDTH),
        *_build_downsampling_layers(2 * WIDTH, 4 * WIDTH),
        nn.Flatten(),
        nn.Linear(4 * WIDTH * BASE_RESOLUTION**2, 1),
    )


def _build_upsampling_layers(in_channels: int, out_channels: int) -> list[nn.Module]:
    return [
        nn.BatchNorm2d(in_channels),
        nn.ReLU(inplace=True),
        nn.ConvTranspose2d(
            in_channels, out_channels, kernel_size=4, stride=2, padding=1, bias=False
        ),
    ]


def _build_downsampling_layers(in_channels: int, out_channels: int) -> list[nn.Module]:
    return [
        nn.Conv2d(in_channels, out_channels, kernel_size=4, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True),
    ]


def _initialize_network(network: nn.Module, device: torch.device) -> None:
    for parameter in network.parameters():
        if parameter.ndim > 1:
            nn.init.normal_(parameter, mean=0, std=INITIAL_WEIGHT_STD)
    network.to(device, memory_format=torch.channels_last)


def _build_optimizer(network: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), LEARNING_RATE, ADAM_BETAS, fused=True)


def _compute_loss(critic: nn.Module, images: Tensor, target: float) -> Tensor:
    logits = critic(images).float()
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))


def _minimize_loss(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
