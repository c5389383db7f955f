"""Conversion of ResNet-50 (V1) weights to the pre-activation ResNet50V2.

Every convolution has the same shape in both. They differ in the position of one batch norm:

    V1 block:  output = relu(shortcut + bn3(conv3(...conv1(input))))
    V2 block:  output = shortcut + conv3(...conv1(relu(norm1(input))))

V1's norms after the stem, `conv3` and the shortcut convolutions have no V2 counterpart. Their
scales are folded into the preceding convolutions. These have no bias, so the norms' biases are
missing from the residual stream. Their running sum, the offset, is added back by each
pre-activation norm.

The result is close to V1 but not equal, since V1 also applies a ReLU to the residual stream.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from timm.models import adapt_input_conv
from torch import Tensor, nn

V1_NETWORK_NAME = "resnet50"
V2_NETWORK_NAME = "resnetv2_50"
V1_MODEL_NAMES = {"imagenet": "resnet50.a1_in1k", "tv_in1k": "resnet50.tv_in1k"}
"""The timm model for each value of `classifier.weights` that is converted from V1."""
V1_BATCH_NORM_EPSILON = 1e-5


def is_v1_state_dict(weights: Mapping[str, Tensor]) -> bool:
    """Check whether `weights` has the keys of timm's or torchvision's ResNet-50."""
    return "layer4.2.conv3.weight" in weights


@torch.no_grad()
def load_v1_weights(network: Any, v1_weights: Mapping[str, Tensor], inputs: Tensor) -> None:
    """Load ResNet-50 weights into timm's `resnetv2_50`, which is left in evaluation mode.

    Args:
        network: The V2 network, with one input channel.
        v1_weights: The state dict of ResNet-50, with one or three input channels.
        inputs: Normalized images of shape (image_count, 1, height, width), which give the
            pre-activation norms their running statistics.
    """
    stem_weight = adapt_input_conv(1, v1_weights["conv1.weight"])
    offset = _fold_batch_norm(network.stem.conv, stem_weight, v1_weights, "bn1")

    offset_by_norm: dict[nn.Module, Tensor] = {}  # each of shape (channel_count,)
    for stage_number, stage in enumerate(network.stages, start=1):
        for block_index, block in enumerate(stage.blocks):
            offset_by_norm[block.norm1] = offset
            v1_prefix = f"layer{stage_number}.{block_index}"
            offset = _convert_block(block, v1_weights, v1_prefix, offset)
    offset_by_norm[network.norm] = offset

    # One forward pass calibrates the norms in order, so each sees its final input distribution.
    hook_handles = [
        norm.register_forward_pre_hook(partial(_calibrate_norm, norm_offset.to(inputs.device)))
        for norm, norm_offset in offset_by_norm.items()
    ]
    network.eval().forward_features(inputs)
    for handle in hook_handles:
        handle.remove()


def _convert_block(
    block: Any, v1_weights: Mapping[str, Tensor], v1_prefix: str, input_offset: Tensor
) -> Tensor:
    """Fill a V2 bottleneck block, except its `norm1`, and return the offset of its output."""
    # The inner layers are equal in both versions, but V2 numbers a norm after the next convolution.
    block.conv1.weight.copy_(v1_weights[f"{v1_prefix}.conv1.weight"])
    _copy_batch_norm(block.norm2, v1_weights, f"{v1_prefix}.bn1")
    block.conv2.weight.copy_(v1_weights[f"{v1_prefix}.conv2.weight"])
    _copy_batch_norm(block.norm3, v1_weights, f"{v1_prefix}.bn2")

    if block.downsample is None:
        shortcut_offset = input_offset
    else:
        # A projection shortcut reads the output of `norm1`, which already includes `input_offset`.
        shortcut_weight = v1_weights[f"{v1_prefix}.downsample.0.weight"]
        shortcut_offset = _fold_batch_norm(
            block.downsample.conv, shortcut_weight, v1_weights, f"{v1_prefix}.downsample.1"
        )
    residual_offset = _fold_batch_norm(
        block.conv3, v1_weights[f"{v1_prefix}.conv3.weight"], v1_weights, f"{v1_prefix}.bn3"
    )
    return shortcut_offset + residual_offset


def _copy_batch_norm(norm: nn.Module, v1_weights: Mapping[str, Tensor], norm_name: str) -> None:
    """Copy the parameters and statistics of the V1 norm `norm_name` to `norm`."""
    for tensor_name in ("weight", "bias", "running_mean", "running_var"):
        getattr(norm, tensor_name).copy_(v1_weights[f"{norm_name}.{tensor_name}"])


def _fold_batch_norm(
    convolution: nn.Conv2d, weight: Tensor, v1_weights: Mapping[str, Tensor], norm_name: str
) -> Tensor:
    """Set `convolution.weight` to `weight`, scaled by the V1 norm `norm_name`.

    Returns:
        The bias that the norm would have added, of shape (output_channels,).
    """
    running_std = (v1_weights[f"{norm_name}.running_var"] + V1_BATCH_NORM_EPSILON).sqrt()
    scale = v1_weights[f"{norm_name}.weight"] / running_std  # (output_channels,)
    convolution.weight.copy_(weight * scale.view(-1, 1, 1, 1))
    return v1_weights[f"{norm_name}.bias"] - v1_weights[f"{norm_name}.running_mean"] * scale


def _calibrate_norm(offset: Tensor, norm: Any, inputs: tuple[Tensor]) -> None:
    """Give `norm` the batch's statistics, and affine parameters with which it only adds `offset`.

    With these values, `weight * (x - mean) / sqrt(variance + eps) + bias` equals `x + offset`.
    """
    variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))  # each (channel_count,)
    norm.running_mean.copy_(mean)
    norm.running_var.copy_(variance)
    norm.weight.copy_((variance + norm.eps).sqrt())
    norm.bias.copy_(mean + offset)
