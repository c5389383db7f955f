"""DARI's fully connected generator and critic (Sakib et al. 2020), which have one resolution.

The generator's output layer and the critic's input layer are initialized at or near zero. Random
weights there appear as pixel noise, which a fully connected critic never learns to remove.

The `forward` methods have the signatures of the progressive networks, and ignore the arguments
that only those need.
"""

from itertools import pairwise

from torch import Tensor, nn

from evenscan.gan.config import GanConfig
from evenscan.gan.progan import EqualizedLayer

CRITIC_DROPOUT = 0.3
CRITIC_INPUT_WEIGHT_STD = 0.01


class DenseGenerator(nn.Module):
    """A multilayer perceptron from latent vectors to images."""

    def __init__(self, config: GanConfig):
        super().__init__()
        self.latent_size = config.latent_size
        self.final_resolution_index = config.resolution_count - 1
        widths = [config.latent_size, *config.dense_widths]
        hidden_layers = [
            EqualizedLayer(in_features, out_features)
            for in_features, out_features in pairwise(widths)
        ]
        pixel_count = config.channels * config.size**2
        output_layer = EqualizedLayer(widths[-1], pixel_count, has_activation=False)
        nn.init.zeros_(output_layer.weight)
        image_shape = (config.channels, config.size, config.size)
        self.layers = nn.Sequential(*hidden_layers, output_layer, nn.Unflatten(1, image_shape))

    def forward(
        self, latents: Tensor, resolution_index: int, alpha: Tensor | None = None
    ) -> Tensor:
        """Return images of shape (batch_size, channels, size, size) with values in [-1, 1]."""
        images: Tensor = self.layers(latents)
        return images.float().tanh()


class DenseCritic(nn.Module):
    """A multilayer perceptron with dropout, from images to scores."""

    def __init__(self, config: GanConfig):
        super().__init__()
        pixel_count = config.channels * config.size**2
        widths = [pixel_count, *reversed(config.dense_widths)]
        self.layers = nn.Sequential()
        for in_features, out_features in pairwise(widths):
            self.layers.append(EqualizedLayer(in_features, out_features))
            self.layers.append(nn.Dropout(CRITIC_DROPOUT))
        self.layers.append(EqualizedLayer(widths[-1], 1, has_activation=False))
        nn.init.normal_(self.layers.get_parameter("0.weight"), std=CRITIC_INPUT_WEIGHT_STD)

    def forward(
        self,
        images: Tensor,
        resolution_index: int,
        alpha: Tensor | None = None,
        batch_count: int = 1,
    ) -> Tensor:
        """Return one score per image."""
        scores: Tensor = self.layers(images)
        return scores.float().squeeze(1)
