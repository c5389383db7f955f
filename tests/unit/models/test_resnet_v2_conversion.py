"""The V1 to V2 conversion, on narrow ResNets with random weights."""

import torch
from timm.layers import BatchNormAct2d, create_conv2d
from timm.models.resnet import Bottleneck, ResNet
from timm.models.resnetv2 import ResNetV2
from torch import nn

from evenscan.models.resnet_v2_conversion import is_v1_state_dict, load_v1_weights
from support.resnet_reference import compute_linear_shortcut_features

BLOCK_COUNTS = (2, 1, 1, 3)
BOTTLENECK_WIDTHS = (8, 16, 24, 32)


@torch.no_grad()
def test_converted_network_equals_v1_without_relu_on_the_residual_stream():
    torch.manual_seed(0)
    v1_network = ResNet(Bottleneck, BLOCK_COUNTS, channels=BOTTLENECK_WIDTHS).eval()
    for norm in v1_network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.weight.uniform_(0.5, 1)
            norm.bias.normal_(std=0.3)
            norm.running_mean.normal_(std=0.3)
            norm.running_var.uniform_(0.5, 2)
    output_widths = [Bottleneck.expansion * width for width in BOTTLENECK_WIDTHS]
    v2_network = ResNetV2(
        BLOCK_COUNTS, output_widths, in_chans=1, conv_layer=create_conv2d, norm_layer=BatchNormAct2d
    )
    assert is_v1_state_dict(v1_network.state_dict())
    assert not is_v1_state_dict(v2_network.state_dict())

    load_v1_weights(v2_network, v1_network.state_dict(), inputs=torch.randn(4, 1, 64, 64))

    new_inputs = torch.randn(2, 1, 64, 64)
    expected_features = compute_linear_shortcut_features(v1_network, new_inputs)
    features = v2_network.forward_features(new_inputs)
    torch.testing.assert_close(features, expected_features, atol=1e-3, rtol=1e-3)
