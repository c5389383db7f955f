"""Construction, layer freezing and validation of classifiers."""

import pytest
import torch

from evenscan.errors import UserError
from evenscan.models.classifier import (
    Classifier,
    build_classifier,
    check_input_size,
    check_network_name,
)
from evenscan.models.config import ClassifierConfig


def build_meta_classifier(network, image_size=64, **overrides):
    """Build a classifier with three classes, without allocating its weights."""
    with torch.device("meta"):
        return Classifier(ClassifierConfig(network=network, **overrides), 3, image_size)


def get_trainable_names(module):
    return {name for name, parameter in module.named_parameters() if parameter.requires_grad}


@pytest.mark.parametrize(
    "network", ["resnetv2_50", "vgg16", "resnet18", "densenet121", "vit_tiny_patch16_224"]
)
def test_timm_network_accepts_stored_images_and_keeps_a_trainable_output_layer(network):
    for frozen_groups in (0, 3, 99):
        model = build_meta_classifier(network, frozen_groups=frozen_groups)
        assert model.network.get_classifier().weight.requires_grad
        is_fully_trainable = all(parameter.requires_grad for parameter in model.parameters())
        assert is_fully_trainable == (frozen_groups == 0)

    stored_images = torch.empty(2, 128, 128, dtype=torch.uint8, device="meta")
    assert model(stored_images).shape == (2, 3)


@pytest.mark.parametrize("network", ["levit_128s", "deit_tiny_distilled_patch16_224"])
def test_wrapped_or_double_output_layer_is_never_frozen(network):
    model = build_meta_classifier(network, image_size=224, frozen_groups=99)
    for name, layer in model.network.named_children():
        is_output_layer = name in ("head", "head_dist")
        assert all(parameter.requires_grad == is_output_layer for parameter in layer.parameters())


@pytest.mark.parametrize("network", ["test_resnet", "test_vit", "dl_crc", "rdnet_tiny"])
def test_random_weights_are_never_frozen(network):
    model = build_meta_classifier(network, weights="random", frozen_groups=3)
    assert all(parameter.requires_grad for parameter in model.parameters())
    assert all(module.training for module in model.train().modules())


def test_transformer_tokens_are_frozen_with_the_first_group():
    model = build_meta_classifier("test_vit", frozen_groups=2)
    trainable_names = get_trainable_names(model.network)
    frozen_prefixes = ("cls_token", "pos_embed", "blocks.0.")
    assert not any(name.startswith(frozen_prefixes) for name in trainable_names)
    assert "blocks.1.attn.qkv.weight" in trainable_names


def test_head_adds_trainable_hidden_layers_before_the_output_layer():
    model = build_meta_classifier("legacy_xception", 224, head=[512], frozen_groups=99)
    hidden_layer, activation, output_layer = model.network.fc
    assert hidden_layer.weight.shape == (512, 2048)
    assert isinstance(activation, torch.nn.ReLU)
    assert output_layer.weight.shape == (3, 512)
    assert all(parameter.requires_grad for parameter in model.network.fc.parameters())


def test_network_without_layer_groups_raises_an_error_that_names_frozen_groups():
    with torch.device("meta"), pytest.raises(UserError, match="frozen_groups to 0"):
        check_input_size(ClassifierConfig(network="rdnet_tiny"), 64)


def test_unsupported_input_size_is_rejected():
    expected_message = "inception_v3 does not accept images of 32 pixels"
    with torch.device("meta"), pytest.raises(UserError, match=expected_message):
        check_input_size(ClassifierConfig(network="inception_v3"), 32)


def test_misspelled_network_name_gets_suggestions():
    with pytest.raises(UserError, match=r"classifier\.network.*resnetv2_50"):
        build_classifier(ClassifierConfig(network="resnetv2-50"), 3, 32, torch.zeros(2, 1, 32, 32))


def test_deprecated_timm_name_is_rejected_with_the_current_name():
    with pytest.raises(UserError, match="renamed `xception` to `legacy_xception`"):
        check_network_name("xception")
