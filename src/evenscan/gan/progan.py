"""The progressively growing generator and critic (Karras et al. 2018), starting at 7 pixels."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from evenscan.gan.config import RESOLUTIONS, GanConfig

BASE_SIZE = RESOLUTIONS[0]
KERNEL_SIZE = 3
LEAKY_RELU_SLOPE = 0.2
EPSILON = 1e-8
SKIP_DETAIL_SCALE = 0.25  # a higher resolution has less to add, so its output starts smaller


class EqualizedLayer(nn.Module):
    """A convolution or a fully connected layer with an equalized learning rate.

    The weights are stored with unit variance, and He's constant is applied in each forward pass, so
    that Adam updates every layer at the same relative rate.

    Args:
        in_channels: The number of input channels, or of input features.
        out_channels: The number of output channels, or of output features.
        kernel_size: The size of a convolution that preserves the image size, or None for a fully
            connected layer, which flattens its input.
        has_activation: Whether a leaky ReLU follows.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | None = None,
        *,
        has_activation: bool = True,
    ):
        super().__init__()
        self.kernel_size = kernel_size
        self.has_activation = has_activation
        kernel_shape = () if kernel_size is None else (kernel_size, kernel_size)
        self.weight = nn.Parameter(torch.randn(out_channels, in_channels, *kernel_shape))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        squared_gain = 2 if has_activation else 1
        fan_in = self.weight[0].numel()
        self.weight_scale = math.sqrt(squared_gain / fan_in)

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the layer and its activation."""
        weight = self.weight * self.weight_scale
        if self.kernel_size is None:
            outputs = functional.linear(inputs.flatten(1), weight, self.bias)
        else:
            inputs = inputs.contiguous(memory_format=torch.channels_last)
            outputs = functional.conv2d(inputs, weight, self.bias, padding=self.kernel_size // 2)
        if self.has_activation:
            return functional.leaky_relu(outputs, LEAKY_RELU_SLOPE, inplace=True)
        return outputs


class PixelNorm(nn.Module):
    """Pixelwise feature normalization."""

    def forward(self, features: Tensor) -> Tensor:
        """Scale the channels of each pixel to a root mean square of 1."""
        return features * (features.square().mean(1, keepdim=True) + EPSILON).rsqrt()


class ProgressiveGenerator(nn.Module):
    """A generator with one block and one output layer (`to_image`) per resolution."""

    def __init__(self, config: GanConfig):
        super().__init__()
        self.latent_size = config.latent_size
        self.final_resolution_index = config.resolution_count - 1
        self.has_skip_connections = config.skips
        block_widths = config.generator_widths[: config.resolution_count]
        self.blocks = nn.ModuleList([_build_latent_block(config.latent_size, block_widths[0])])
        for previous_widths, widths in pairwise(block_widths):
            self.blocks.append(_build_upsampling_block(previous_widths[-1], widths))
        self.to_image = nn.ModuleList(
            EqualizedLayer(widths[-1], config.channels, kernel_size=1, has_activation=False)
            for widths in block_widths
        )

    def forward(
        self, latents: Tensor, resolution_index: int, alpha: Tensor | None = None
    ) -> Tensor:
        """Generate images.

        Args:
            latents: Tensor of shape (batch_size, latent_size).
            resolution_index: The index of the output size in `RESOLUTIONS`.
            alpha: During fade-in, a scalar from 0 (only the upsampled image of the previous
                resolution) to 1 (only the image of this resolution).

        Returns:
            A float32 tensor of shape (batch_size, channels, size, size), roughly within [-1, 1].
        """
        features = self.blocks[0](latents)
        images: Tensor = self.to_image[0](features).float()
        for index in range(1, resolution_index + 1):
            features = self.blocks[index](features)
            upsampled_images = upsample_2x(images)
            images = self.to_image[index](features).float()
            if self.has_skip_connections:
                images = upsampled_images + SKIP_DETAIL_SCALE * images
            if index == resolution_index and alpha is not None:
                images = upsampled_images.lerp(images, alpha)
        return images


class ProgressiveCritic(nn.Module):
    """A critic with one input layer (`from_image`) and one block per resolution."""

    def __init__(self, config: GanConfig):
        super().__init__()
        self.sharpen_strength = config.sharpen
        # A block receives the output of the next higher resolution's block. The block of the
        # highest configured resolution has none, and receives its own first width.
        input_widths = [widths[-1] for widths in config.critic_widths[1:]]
        input_widths.append(config.critic_widths[-1][0])
        self.from_image = nn.ModuleList()
        self.blocks = nn.ModuleList()
        for index in range(config.resolution_count):
            self.from_image.append(
                EqualizedLayer(config.channels, input_widths[index], config.critic_input_kernel)
            )
            build_block = _build_score_block if index == 0 else _build_downsampling_block
            self.blocks.append(build_block(input_widths[index], config.critic_widths[index]))

    def forward(
        self,
        images: Tensor,
        resolution_index: int,
        alpha: Tensor | None = None,
        batch_count: int = 1,
    ) -> Tensor:
        """Score images.

        Args:
            images: Tensor of shape (image_count, channels, size, size).
            resolution_index: The index of `size` in `RESOLUTIONS`.
            alpha: During fade-in, a scalar from 0 (only the downsampled images, at the previous
                resolution) to 1 (only the block of this resolution).
            batch_count: The number of equally long batches that are concatenated in `images`.

        Returns:
            A float32 tensor of shape (image_count,).
        """
        features = self._embed_images(images, resolution_index)
        for index in range(resolution_index, 0, -1):
            features = self.blocks[index](features)
            if index == resolution_index and alpha is not None:
                downsampled_images = functional.avg_pool2d(images, 2)
                features = self._embed_images(downsampled_images, index - 1).lerp(features, alpha)
        scores: Tensor = self.blocks[0](append_minibatch_stddev(features, batch_count))
        return scores.float().squeeze(1)

    def _embed_images(self, images: Tensor, resolution_index: int) -> Tensor:
        """Apply an unsharp mask, and then the input layer of the resolution.

        Ribs have much less contrast than the outline of the chest. Without the mask, they are
        learned last.
        """
        if self.sharpen_strength:
            blurred_images = functional.avg_pool2d(
                images, kernel_size=3, stride=1, padding=1, count_include_pad=False
            )
            images = images + self.sharpen_strength * (images - blurred_images)
        features: Tensor = self.from_image[resolution_index](images)
        return features


def append_minibatch_stddev(features: Tensor, batch_count: int) -> Tensor:
    """Append a channel with each batch's mean standard deviation, which exposes mode collapse.

    Args:
        features: Tensor of shape (image_count, channels, height, width).
        batch_count: The number of equally long batches that are concatenated in `features`.
    """
    batches = torch.unflatten(features.float(), 0, (batch_count, -1))
    variances = (batches - batches.mean(1, keepdim=True)).square().mean(1)
    batch_stddevs = (variances + EPSILON).sqrt().mean((1, 2, 3))
    image_stddevs = batch_stddevs.repeat_interleave(len(features) // batch_count)
    stddev_channel = image_stddevs.to(features.dtype).view(-1, 1, 1, 1).expand_as(features[:, :1])
    return torch.cat([features, stddev_channel], dim=1)


def upsample_2x(images: Tensor) -> Tensor:
    """Double the height and width by bilinear interpolation."""
    return functional.interpolate(images, scale_factor=2, mode="bilinear")


def _build_latent_block(latent_size: int, widths: Sequence[int]) -> nn.Sequential:
    """Build the generator's first block, from a latent vector to 7 x 7 features."""
    return nn.Sequential(
        PixelNorm(),
        # The paper's 7 x 7 transposed convolution of a 1 x 1 input is a fully connected layer.
        EqualizedLayer(latent_size, widths[0] * BASE_SIZE**2),
        nn.Unflatten(1, (widths[0], BASE_SIZE, BASE_SIZE)),
        PixelNorm(),
        *_build_normalized_convolutions(widths),
    )


def _build_upsampling_block(in_channels: int, widths: Sequence[int]) -> nn.Sequential:
    """Build a generator block that doubles the resolution."""
    return nn.Sequential(
        nn.Upsample(scale_factor=2, mode="bilinear"),
        *_build_normalized_convolutions([in_channels, *widths]),
    )


def _build_downsampling_block(in_channels: int, widths: Sequence[int]) -> nn.Sequential:
    """Build a critic block that halves the resolution."""
    return nn.Sequential(*_build_convolutions([in_channels, *widths]), nn.AvgPool2d(2))


def _build_score_block(in_channels: int, widths: Sequence[int]) -> nn.Sequential:
    """Build the critic's last block, from 7 x 7 features to a score."""
    channel_counts = [in_channels + 1, *widths]  # the minibatch standard deviation adds a channel
    # The last width belongs to a fully connected layer, which reduces 7 x 7 to 1 x 1. Its
    # convolution is built and dropped: skipping those random draws would change seeded results.
    convolutions = _build_convolutions(channel_counts)[:-1]
    return nn.Sequential(
        *convolutions,
        EqualizedLayer(channel_counts[-2] * BASE_SIZE**2, channel_counts[-1]),
        EqualizedLayer(channel_counts[-1], 1, has_activation=False),
    )


def _build_convolutions(channel_counts: Sequence[int]) -> list[nn.Module]:
    """Build one convolution for each consecutive pair of `channel_counts`."""
    return [
        EqualizedLayer(in_channels, out_channels, KERNEL_SIZE)
        for in_channels, out_channels in pairwise(channel_counts)
    ]


def _build_normalized_convolutions(channel_counts: Sequence[int]) -> list[nn.Module]:
    """Build the layers of `_build_convolutions`, each followed by a `PixelNorm`."""
    layers: list[nn.Module] = []
    for convolution in _build_convolutions(channel_counts):
        layers.extend([convolution, PixelNorm()])
    return layers
