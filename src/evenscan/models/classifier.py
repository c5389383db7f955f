"""The classifier: any backbone, with the preprocessing that is stored alongside its weights."""

from difflib import get_close_matches
from itertools import pairwise
from statistics import fmean
from typing import Any, Self

import timm
import torch
from timm.models import group_modules, group_parameters
from torch import Tensor, nn

from evenscan.compute.device import resize_and_rescale
from evenscan.errors import UserError
from evenscan.models.config import DARKCOVIDNET, DL_CRC, TOPOLOGY, ClassifierConfig
from evenscan.models.custom_cnns import DarkCovidNet, DlCrc
from evenscan.models.dag_network import DagNetwork
from evenscan.models.pretrained import (
    StateDict,
    get_fixed_input_size,
    get_timm_tag,
    load_pretrained_weights,
)
from evenscan.models.resnet_v2_conversion import (
    V2_NETWORK_NAME,
    is_v1_state_dict,
    load_v1_weights,
)
from evenscan.models.stored_keys import NORMALIZATION_KEYS
from evenscan.models.zca_whitening import ZcaWhitening

CUSTOM_BACKBONES = {DL_CRC: DlCrc, DARKCOVIDNET: DarkCovidNet, TOPOLOGY: DagNetwork}
DEFAULT_NETWORK_SUGGESTIONS = ["resnetv2_50", "vgg16"]

Backbone = Any
"""A timm model or a `CustomBackbone`. timm has no base class that declares their interface."""


class Classifier(nn.Module):
    """Maps uint8 grayscale images to logits, with the same preprocessing in training and serving.

    The constructor initializes the weights randomly. `build_classifier` loads pretrained weights.

    Attributes:
        class_count: The number of logits.
        image_size: The height and width to which images are resized, in pixels.
        network: The backbone, including its output layer.
        whitening: Replaces the normalization with `mean` and `std`, if it is enabled.
        mean: The pixel mean that the backbone expects, averaged over its color channels.
        std: The pixel standard deviation that the backbone expects, averaged likewise.
        frozen_layers: The layers of `network` whose parameters and statistics are not trained.
            It is empty if the initial weights are random.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, config: ClassifierConfig, class_count: int, image_size: int):
        super().__init__()
        check_network_name(config.network)
        self.class_count = class_count
        self.image_size = image_size
        self.network: Backbone = _create_backbone(config, class_count, image_size)
        self.whitening = ZcaWhitening(config.whiten, image_size) if config.whiten else None
        self.register_buffer("mean", torch.tensor(fmean(self.network.pretrained_cfg["mean"])))
        self.register_buffer("std", torch.tensor(fmean(self.network.pretrained_cfg["std"])))

        # Selected before the head is added, so that the head is always trained.
        frozen_group_count = 0 if config.weights == "random" else config.frozen_groups
        self.frozen_layers = _select_frozen_layers(self.network, frozen_group_count)
        if config.head:
            _replace_output_layer_with_mlp(self.network, config.head, class_count)
        for layer in self.frozen_layers:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad_(False)

    @property
    def parameter_count(self) -> int:
        """The number of parameters, frozen ones included."""
        return sum(parameter.numel() for parameter in self.parameters())

    def move_to_device(self, device: torch.device) -> Self:
        """Move the model to `device`, in the channels-last memory format."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

    def normalize_inputs(self, scaled_images: Tensor) -> Tensor:
        """Whiten or standardize images in [0, 1] of shape (batch_size, 1, height, width)."""
        inputs: Tensor
        if self.whitening is not None:
            inputs = self.whitening(scaled_images)
        else:
            inputs = (scaled_images - self.mean) / self.std
        return inputs.contiguous(memory_format=torch.channels_last)

    def forward(self, images: Tensor, pre_logits: bool = False) -> Tensor:
        """Preprocess and classify images.

        Args:
            images: uint8 tensor of shape (batch_size, stored_size, stored_size).
            pre_logits: Return the input of the output layer instead of the logits.

        Returns:
            A tensor of shape (batch_size, class_count), or (batch_size, feature_count).
        """
        scaled_images = resize_and_rescale(images, self.image_size)
        return self.forward_normalized(self.normalize_inputs(scaled_images), pre_logits)

    def forward_normalized(self, inputs: Tensor, pre_logits: bool = False) -> Tensor:
        """Classify the output of `normalize_inputs`. The result is that of `forward`."""
        feature_maps = self.network.forward_features(inputs)
        outputs: Tensor = self.network.forward_head(feature_maps, pre_logits=pre_logits)
        return outputs

    def train(self, mode: bool = True) -> Self:
        """Set the training mode, except in frozen layers, whose batch statistics stay fixed."""
        super().train(mode)
        for layer in self.frozen_layers:
            layer.training = False
        return self


def build_classifier(
    config: ClassifierConfig,
    class_count: int,
    image_size: int,
    sample_images: Tensor,
    pretrained_weights: StateDict | None = None,
) -> Classifier:
    """Create a classifier with its initial weights, on the device of `sample_images`.

    Args:
        config: The architecture and the source of its weights.
        class_count: The number of logits.
        image_size: The height and width of the network's input, in pixels.
        sample_images: Training images in [0, 1] of shape (image_count, 1, image_size, image_size).
            Whitening and the conversion of ResNet V1 weights are fitted to them.
        pretrained_weights: The result of `load_pretrained_weights`, which is called if this is
            None.
    """
    check_network_name(config.network)
    if pretrained_weights is None:
        pretrained_weights = load_pretrained_weights(config, image_size)
    model = Classifier(config, class_count, image_size).move_to_device(sample_images.device)
    if model.whitening is not None:
        model.whitening.fit(sample_images)

    backbone_weights = dict(pretrained_weights)
    for key in NORMALIZATION_KEYS:
        if key in backbone_weights:
            model.get_buffer(key).copy_(backbone_weights.pop(key))

    if config.network == V2_NETWORK_NAME and is_v1_state_dict(backbone_weights):
        load_v1_weights(model.network, backbone_weights, model.normalize_inputs(sample_images))
    else:
        # Not strict: the pretrained weights exclude the output layer.
        incompatible_keys = model.network.load_state_dict(backbone_weights, strict=False)
        assert not incompatible_keys.unexpected_keys
    return model


def check_network_name(name: str) -> None:
    """Raise a `UserError` with suggestions unless `name` is a valid `classifier.network`."""
    if name in CUSTOM_BACKBONES:
        return
    current_name = timm.models.get_deprecated_models().get(name)
    if current_name:
        raise UserError(
            f"classifier.network: timm has renamed `{name}` to `{current_name}`. Use the new name."
        )
    has_weights_tag = "." in name
    if has_weights_tag or not timm.is_model(name):
        similar_names = get_close_matches(name, [*CUSTOM_BACKBONES, *timm.list_models()])
        raise UserError(
            f"classifier.network: `{name}` is not a timm architecture. Try one of: "
            f"{', '.join(similar_names or DEFAULT_NETWORK_SUGGESTIONS)}. "
            "A tag after a dot belongs in classifier.weights."
        )


def check_input_size(config: ClassifierConfig, image_size: int) -> None:
    """Raise a `UserError` if a forward pass fails on images of `image_size` pixels."""
    try:
        with torch.no_grad():
            model = Classifier(config, class_count=2, image_size=image_size).eval()
            model(torch.zeros(1, image_size, image_size))
    except (AssertionError, RuntimeError, ValueError) as error:
        raise UserError(
            f"classifier.network: {config.network} does not accept images of {image_size} pixels "
            f"({error}). Change search.size, search.rungs, crossval.size or train.size."
        ) from error


def _create_backbone(config: ClassifierConfig, class_count: int, image_size: int) -> Backbone:
    """Create a randomly initialized backbone with one input channel."""
    if config.network in CUSTOM_BACKBONES:
        return CUSTOM_BACKBONES[config.network](config, class_count, image_size)
    return timm.create_model(
        config.network,
        in_chans=1,
        num_classes=class_count,
        drop_rate=config.dropout,
        img_size=get_fixed_input_size(config.network, image_size),
        pretrained_cfg=get_timm_tag(config),
    )


def _replace_output_layer_with_mlp(
    network: Backbone, hidden_widths: list[int], class_count: int
) -> None:
    """Replace the output layer with hidden ReLU layers and a new output layer of the same type.

    The output layer is linear in most networks, and a 1 x 1 convolution in some.
    """
    output_layer = network.get_classifier()
    feature_count = output_layer.weight.shape[1]
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise([feature_count, *hidden_widths, class_count]):
        if layers:
            layers.append(nn.ReLU())
        if isinstance(output_layer, nn.Linear):
            layers.append(nn.Linear(input_width, output_width))
        else:
            layers.append(nn.Conv2d(input_width, output_width, kernel_size=1))
    layer_name = next(name for name, module in network.named_modules() if module is output_layer)
    network.set_submodule(layer_name, nn.Sequential(*layers))


def _select_frozen_layers(network: Backbone, group_count: int) -> list[nn.Module]:
    """Return the layers of timm's first `group_count` layer groups, except the output layer."""
    if group_count == 0:
        return []
    try:
        group_matcher = network.group_matcher(coarse=True)
        layer_names_by_group = group_modules(network, group_matcher)
    except (AssertionError, AttributeError) as error:
        raise UserError(
            f"classifier.frozen_groups is {group_count}, but timm defines no layer groups for this "
            "network. Set classifier.frozen_groups to 0."
        ) from error

    layers: list[nn.Module] = []
    for group in sorted(layer_names_by_group)[:group_count]:
        layers.extend(network.get_submodule(name) for name in layer_names_by_group[group])

    # A transformer's class token and position embedding belong to the first group but to no layer.
    parameter_names_by_group = group_parameters(network, group_matcher)
    first_group_names = parameter_names_by_group[min(parameter_names_by_group)]
    token_parameters = [
        parameter
        for name, parameter in network.named_parameters(recurse=False)
        if name in first_group_names
    ]
    layers.append(nn.ParameterList(token_parameters))

    output_modules = _get_output_modules(network)
    return [layer for layer in layers if layer not in output_modules]


def _get_output_modules(network: Backbone) -> set[nn.Module]:
    """Return the output layers and their submodules: some networks have two, or wrap theirs."""
    output_layers = network.get_classifier()
    if not isinstance(output_layers, tuple):
        output_layers = (output_layers,)
    return {module for layer in output_layers for module in layer.modules()}
