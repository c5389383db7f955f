"""The conversion of ResNet-50's real ImageNet weights, which are downloaded once and cached."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from evenscan.compute.device import resize_and_rescale
from evenscan.models.classifier import build_classifier
from evenscan.models.config import ClassifierConfig
from support.factories import make_phantom_image
from support.resnet_reference import compute_linear_shortcut_features

IMAGE_SIZE = 64


@pytest.fixture(scope="module")
def sample_images():
    stored_images = np.stack([make_phantom_image(seed) for seed in range(4)])
    return resize_and_rescale(torch.tensor(stored_images), IMAGE_SIZE)


@pytest.fixture(scope="module")
def v1_network():
    return timm.create_model("resnet50.a1_in1k", pretrained=True).eval()


@pytest.fixture(scope="module")
def converted_model(sample_images):
    config = ClassifierConfig(network="resnetv2_50", weights="imagenet")
    return build_classifier(config, 3, IMAGE_SIZE, sample_images)


@torch.no_grad()
def test_converted_weights_equal_resnet50_without_relu_on_the_residual_stream(
    converted_model, v1_network, sample_images
):
    inputs = converted_model.normalize_inputs(sample_images)
    features = converted_model.network.forward_features(inputs)
    expected_features = compute_linear_shortcut_features(v1_network, inputs)
    torch.testing.assert_close(features, expected_features, atol=0.01, rtol=0.001)


@torch.no_grad()
def test_local_resnet50_file_is_converted_like_the_downloaded_weights(
    converted_model, v1_network, sample_images, tmp_path
):
    weights_path = tmp_path / "resnet50.safetensors"
    save_file(v1_network.state_dict(), weights_path)
    config = ClassifierConfig(network="resnetv2_50", weights=str(weights_path))
    local_model = build_classifier(config, 3, IMAGE_SIZE, sample_images)

    inputs = converted_model.normalize_inputs(sample_images)
    torch.testing.assert_close(
        local_model.network.forward_features(inputs),
        converted_model.network.forward_features(inputs),
    )
