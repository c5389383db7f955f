"""Export a classifier as an ONNX graph from uint8 images to logits, features and maps."""

import logging
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from evenscan.compute.device import resize_and_rescale
from evenscan.imaging.types import ImageArray
from evenscan.inference.onnx_model import INPUT_NAME, OUTPUT_NAMES
from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig

MAX_PIXEL_VALUE = 255
STRIDED_LAYER_TYPES = (nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d)


def load_classifier(
    weights_path: Path, config: ClassifierConfig, class_count: int, image_size: int
) -> Classifier:
    """Load a trained classifier from a safetensors file, in evaluation mode."""
    model = Classifier(config, class_count, image_size)
    model.load_state_dict(load_file(weights_path))
    return model.eval()


class OnnxExportWrapper(nn.Module):
    """A classifier that also returns its pooled features and its class activation maps.

    Args:
        model: The classifier, in evaluation mode.
        example_images: uint8 images of shape (image_count, stored_size, stored_size).
    """

    resize_matrix: Tensor
    channel_weights: Tensor

    def __init__(self, model: Classifier, example_images: Tensor):
        super().__init__()
        self.model = model
        self.network = model.network
        stored_size = example_images.shape[-1]
        self.register_buffer("resize_matrix", _build_resize_matrix(stored_size, model.image_size))
        self.register_buffer("channel_weights", self._compute_channel_weights(example_images))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map uint8 images to the logits, features and activation maps of `ModelOutputs`."""
        scaled_images = images.unsqueeze(1).float() / MAX_PIXEL_VALUE
        resized_images = self.resize_matrix @ scaled_images @ self.resize_matrix.T
        feature_map = self.network.forward_features(self.model.normalize_inputs(resized_images))
        spatial_features = self._flatten_spatial_positions(feature_map)
        logits = self.network.forward_head(feature_map)
        return logits, spatial_features.mean(dim=1), spatial_features @ self.channel_weights

    def _compute_channel_weights(self, example_images: Tensor) -> Tensor:
        """Return Grad-CAM weights (Selvaraju et al. 2017) of shape (channel_count, class_count).

        They are averaged over `example_images`. If the head is average pooling and one linear
        layer, they equal that layer's weights for every image.
        """
        scaled_images = resize_and_rescale(example_images, self.model.image_size)
        feature_map = self.network.forward_features(self.model.normalize_inputs(scaled_images))
        feature_map = feature_map.detach().requires_grad_()
        class_weights = []
        for mean_logit in self.network.forward_head(feature_map).mean(dim=0):
            (gradient,) = torch.autograd.grad(mean_logit, feature_map, retain_graph=True)
            class_weights.append(self._move_channels_last(gradient).flatten(0, -2).sum(dim=0))
        return torch.stack(class_weights, dim=1)

    def _move_channels_last(self, feature_map: Tensor) -> Tensor:
        output_format = getattr(self.network, "output_fmt", "NCHW")
        is_channels_first = feature_map.ndim == 4 and output_format == "NCHW"
        return feature_map.permute(0, 2, 3, 1) if is_channels_first else feature_map

    def _flatten_spatial_positions(self, feature_map: Tensor) -> Tensor:
        """Reshape to (image_count, position_count, channel_count), dropping any class tokens."""
        tokens = self._move_channels_last(feature_map).flatten(1, -2)
        position_count = math.isqrt(tokens.shape[1]) ** 2
        return tokens[:, -position_count:]  # a transformer's class tokens come first


def _build_resize_matrix(input_size: int, output_size: int) -> Tensor:
    """Return the matrix R for which `R @ image @ R.T` is an antialiased bilinear resize.

    Resizing is linear and separable, and two matrix products are faster than ONNX's Resize with
    antialiasing.
    """
    identity = torch.eye(input_size).view(1, 1, input_size, input_size)
    resized_identity = functional.interpolate(
        identity, (output_size, input_size), mode="bilinear", antialias=True
    )
    return resized_identity[0, 0]


@torch.no_grad()
def compute_heatmap_offset(model: Classifier) -> float:
    """Return how far the feature map's receptive fields are shifted up and left of their cells.

    A padded odd kernel with stride 2 is centered on the first of its two pixels. In a ResNet these
    shifts add up to almost half a grid cell. The result is a fraction of the image size.
    """
    # Parallel layers that downsample the same input count once.
    offset_by_input_size: dict[int, float] = {}

    def record_offset(layer: Any, inputs: tuple[Tensor]) -> None:
        kernel_size, stride, padding = (
            np.ravel(value)[-1] for value in (layer.kernel_size, layer.stride, layer.padding)
        )
        if stride > 1:
            input_size = inputs[0].shape[-1]
            pixel_offset = (stride - kernel_size) / 2 + padding
            offset_by_input_size.setdefault(input_size, pixel_offset / input_size)

    hooks = [
        layer.register_forward_pre_hook(record_offset)
        for layer in model.modules()
        if isinstance(layer, STRIDED_LAYER_TYPES)
    ]
    model(torch.zeros(1, model.image_size, model.image_size))
    for hook in hooks:
        hook.remove()
    return float(sum(offset_by_input_size.values()))


def export_onnx(onnx_path: Path, model: Classifier, example_images: ImageArray) -> None:
    """Write `model` as one ONNX file that takes any number of images of the examples' size."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    images = torch.tensor(example_images)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program: Any = torch.onnx.export(
            OnnxExportWrapper(model, images).eval(),
            (images,),
            input_names=[INPUT_NAME],
            output_names=list(OUTPUT_NAMES),
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            verbose=False,
        )
    # The metadata holds stack traces, which contain local file paths.
    ClearMetadataAndDocStringPass()(program.model)
    program.save(onnx_path, external_data=False)
