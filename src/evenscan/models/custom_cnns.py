"""DL-CRC and DarkCovidNet, two networks from the literature that timm does not provide."""

from itertools import pairwise
from typing import ClassVar

from torch import Tensor, nn

from evenscan.models.config import ClassifierConfig

ACTIVATIONS = {
    "elu": nn.ELU,
    "relu": nn.ReLU,
    "selu": nn.SELU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
}
DL_CRC_WIDTHS = [100, 80, 64, 51, 41]  # each is 0.8 times the previous one
DOWNSAMPLING_FACTOR = 32  # both networks have five 2 x 2 pooling layers


class CustomBackbone(nn.Module):
    """The part of timm's model interface that training and export use.

    Subclasses set the attributes, whose names are keys in stored weights.

    Attributes:
        features: Maps normalized images to feature maps.
        hidden: Maps feature maps to vectors of shape (batch_size, feature_count).
        fc: The output layer.
    """

    pretrained_cfg: ClassVar = {"mean": [0.5], "std": [0.25]}
    features: nn.Module
    hidden: nn.Module
    fc: nn.Module

    def forward_features(self, inputs: Tensor) -> Tensor:
        """Return feature maps of shape (batch_size, channel_count, height, width)."""
        feature_maps: Tensor = self.features(inputs)
        return feature_maps

    def forward_head(self, feature_maps: Tensor, pre_logits: bool = False) -> Tensor:
        """Return the logits, or with `pre_logits` the input of the output layer."""
        feature_vectors: Tensor = self.hidden(feature_maps)
        if pre_logits:
            return feature_vectors
        logits: Tensor = self.fc(feature_vectors)
        return logits

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the logits of normalized images."""
        return self.forward_head(self.forward_features(inputs))

    def get_classifier(self) -> nn.Module:
        """Return the output layer."""
        return self.fc


class DlCrc(CustomBackbone):
    """Five convolutions and five hidden linear layers of decreasing width (Sakib et al. 2020)."""

    def __init__(self, config: ClassifierConfig, class_count: int, image_size: int):
        super().__init__()
        activation_type = ACTIVATIONS[config.activation]

        self.features = nn.Sequential()
        for input_channels, output_channels in pairwise([1, *DL_CRC_WIDTHS]):
            self.features.append(nn.Conv2d(input_channels, output_channels, 3, padding=1))
            # Every activation is monotonic, so pooling first gives the same result with a quarter
            # of the activation's work.
            self.features.append(nn.MaxPool2d(2))
            self.features.append(activation_type())
            self.features.append(nn.Dropout(config.dropout))

        flattened_width = DL_CRC_WIDTHS[-1] * (image_size // DOWNSAMPLING_FACTOR) ** 2
        self.hidden = nn.Sequential(nn.Flatten())
        for input_width, output_width in pairwise([flattened_width, *DL_CRC_WIDTHS]):
            self.hidden.append(nn.Linear(input_width, output_width))
            self.hidden.append(activation_type())
        self.hidden.append(nn.Dropout(config.dropout))
        self.fc = nn.Linear(DL_CRC_WIDTHS[-1], class_count)

        # Without normalization layers, the activations vanish under torch's default initialization.
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.xavier_uniform_(layer.weight)


class DarkCovidNet(CustomBackbone):
    """Seventeen convolutions arranged as in Darknet-19 (Ozturk et al. 2020)."""

    def __init__(self, config: ClassifierConfig, class_count: int, image_size: int):
        super().__init__()
        self.features = nn.Sequential(
            _build_darknet_layer(1, 8), nn.MaxPool2d(2), _build_darknet_layer(8, 16)
        )
        for width in (16, 32, 64, 128):
            self.features.append(nn.MaxPool2d(2))
            self.features.append(_build_darknet_layer(width, 2 * width))
            self.features.append(_build_darknet_layer(2 * width, width, kernel_size=1))
            self.features.append(_build_darknet_layer(width, 2 * width))
        self.features.append(_build_darknet_layer(256, 128, kernel_size=1))
        self.features.append(_build_darknet_layer(128, 256))

        self.hidden = nn.Sequential(
            _build_darknet_layer(256, class_count), nn.Flatten(), nn.Dropout(config.dropout)
        )
        flattened_width = class_count * (image_size // DOWNSAMPLING_FACTOR) ** 2
        self.fc = nn.Linear(flattened_width, class_count)


def _build_darknet_layer(
    input_channels: int, output_channels: int, kernel_size: int = 3
) -> nn.Module:
    """Return a size-preserving convolution, followed by batch normalization and a leaky ReLU."""
    return nn.Sequential(
        nn.Conv2d(
            input_channels, output_channels, kernel_size, padding=kernel_size // 2, bias=False
        ),
        nn.BatchNorm2d(output_channels),
        nn.LeakyReLU(negative_slope=0.1, inplace=True),
    )
