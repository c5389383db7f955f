"""The `topology` network: a sequence of blocks, each a directed acyclic graph of convolutions."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from evenscan.models.config import ClassifierConfig, TopologyConfig
from evenscan.models.custom_cnns import CustomBackbone
from evenscan.models.dag_encoding import count_nodes, decode_block_graph


class DagNode(nn.Module):
    """One layer: optional 2 x 2 average pooling, a 3 x 3 convolution, batch normalization, ReLU.

    Attributes:
        source_indices: The layers whose outputs, concatenated along the channels, are this layer's
            input. Empty for the stem, which reads the image with a stride of 2.
        has_pooling: Whether the input is pooled, as it is where a node reads its block's input.
    """

    def __init__(
        self,
        source_indices: list[int],
        input_channels: int,
        output_channels: int,
        has_pooling: bool,
    ):
        super().__init__()
        self.source_indices = source_indices
        self.has_pooling = has_pooling
        stride = 1 if source_indices else 2
        self.convolution = nn.Conv2d(
            input_channels, output_channels, kernel_size=3, stride=stride, padding=1, bias=False
        )
        self.norm = nn.BatchNorm2d(output_channels)

    def forward(self, inputs: Tensor) -> Tensor:
        """Transform feature maps of shape (batch_size, input_channels, height, width)."""
        if self.has_pooling:
            # Average pooling is linear, so it commutes with the reconstruction of pruned channels.
            inputs = functional.avg_pool2d(inputs, kernel_size=2, ceil_mode=True)
        return functional.relu(self.norm(self.convolution(inputs)), inplace=True)


class DagFeatureExtractor(nn.Module):
    """The stem and the blocks. Each of them halves the height and width.

    Layers are indexed across blocks: 0 is the stem, followed by the nodes of each block in turn.

    Attributes:
        layer_widths: The number of output channels of each layer.
        output_indices: The layers whose outputs, concatenated along the channels, are the result.
    """

    def __init__(self, config: TopologyConfig):
        super().__init__()
        self.layer_widths = _list_layer_widths(config)
        stem = DagNode(
            [], input_channels=1, output_channels=self.layer_widths[0], has_pooling=False
        )
        layers = [stem]
        block_input_indices = [0]
        for encoding in config.blocks:
            graph = decode_block_graph(encoding)
            block_start = len(layers)
            for predecessors in graph.predecessors:
                if predecessors:
                    source_indices = [block_start + node for node in predecessors]
                else:
                    source_indices = block_input_indices
                layer = DagNode(
                    source_indices,
                    input_channels=sum(self.layer_widths[index] for index in source_indices),
                    output_channels=self.layer_widths[len(layers)],
                    has_pooling=not predecessors,
                )
                layers.append(layer)
            block_input_indices = [block_start + node for node in graph.output_nodes]
        self.output_indices = block_input_indices
        self.nodes = nn.ModuleList(layers)

    @property
    def layers(self) -> list[DagNode]:
        """The items of `nodes`, with their static type."""
        return cast(list[DagNode], list(self.nodes))

    def compute_layer_outputs(self, inputs: Tensor, layer_count: int | None = None) -> list[Tensor]:
        """Return the feature maps of the first `layer_count` layers, or of all layers."""
        stem, *block_layers = self.layers[:layer_count]
        layer_outputs = [stem(inputs)]
        for layer in block_layers:
            layer_outputs.append(layer(_concatenate_outputs(layer_outputs, layer.source_indices)))
        return layer_outputs

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the last block's feature maps for normalized images."""
        return _concatenate_outputs(self.compute_layer_outputs(inputs), self.output_indices)


class DagNetwork(CustomBackbone):
    """A `DagFeatureExtractor`, global average pooling and an output layer. Any image size works."""

    features: DagFeatureExtractor

    def __init__(self, config: ClassifierConfig, class_count: int, image_size: int):
        super().__init__()
        self.features = DagFeatureExtractor(config.topology)
        self.hidden = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(config.dropout)
        )
        layer_widths = self.features.layer_widths
        feature_count = sum(layer_widths[index] for index in self.features.output_indices)
        self.fc = nn.Linear(feature_count, class_count)


def _list_layer_widths(config: TopologyConfig) -> list[int]:
    """Return each layer's output channels. Unless pruned, the stem is as wide as block 0."""
    if config.kept:
        return list(config.kept)
    layer_widths = [config.widths[0]]
    for encoding, block_width in zip(config.blocks, config.widths, strict=True):
        layer_widths.extend([block_width] * count_nodes(encoding))
    return layer_widths


def _concatenate_outputs(layer_outputs: list[Tensor], layer_indices: list[int]) -> Tensor:
    """Concatenate the selected outputs along the channels. A single output is not copied."""
    if len(layer_indices) == 1:
        return layer_outputs[layer_indices[0]]
    return torch.cat([layer_outputs[index] for index in layer_indices], dim=1)
