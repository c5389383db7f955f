"""Batched inference with a PyTorch classifier."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evenscan.compute.device import DeviceConfig, copy_to_device, resize_and_rescale
from evenscan.data.datasets import Indices
from evenscan.imaging.types import ImageArray
from evenscan.models.classifier import Classifier

GPU_BATCH_SIZE = 128
MIN_CPU_BATCH_SIZE = 8
CPU_PIXELS_PER_BATCH = 2**18


def predict_logits(
    model: Classifier, device_config: DeviceConfig, images: ImageArray, indices: Indices
) -> NDArray[np.float32]:
    """Return the logits of `images[indices]`, of shape (len(indices), class_count).

    The model is left in evaluation mode.
    """
    return _run_inference(model, device_config, images, indices, pre_logits=False).numpy()


def compute_pooled_features(
    model: Classifier, device_config: DeviceConfig, images: ImageArray, indices: Indices
) -> Tensor:
    """Return the output layer's input for `images[indices]`, on the CPU.

    The result has shape (len(indices), feature_count). The model is left in evaluation mode.
    """
    return _run_inference(model, device_config, images, indices, pre_logits=True)


@torch.no_grad()
def _run_inference(
    model: Classifier,
    device_config: DeviceConfig,
    images: ImageArray,
    indices: Indices,
    *,
    pre_logits: bool,
) -> Tensor:
    """Apply the model to `images[indices]` in batches, and return a float32 CPU tensor."""
    model.eval()
    batch_size = _choose_batch_size(model.image_size, device_config.device)
    batch_outputs = []
    for start in range(0, len(indices), batch_size):
        batch_indices = indices[start : start + batch_size]
        stored_images = copy_to_device(images[batch_indices], device_config.device)
        # Whitening subtracts nearly equal values, so it must run in float32, outside autocast.
        inputs = model.normalize_inputs(resize_and_rescale(stored_images, model.image_size))
        with device_config.autocast():
            batch_outputs.append(model.forward_normalized(inputs, pre_logits))
    return torch.cat(batch_outputs).float().cpu()


def _choose_batch_size(image_size: int, device: torch.device) -> int:
    if device.type == "cpu":
        return max(MIN_CPU_BATCH_SIZE, CPU_PIXELS_PER_BATCH // image_size**2)
    return GPU_BATCH_SIZE
