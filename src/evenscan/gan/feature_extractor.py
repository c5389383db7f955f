"""Image features from a frozen pretrained network, for the generators' quality metrics."""

import timm
import torch
from torch import Tensor

from evenscan.compute.device import DeviceConfig, copy_to_device, resize_and_rescale
from evenscan.errors import UserError
from evenscan.imaging.types import ImageArray
from evenscan.utils.error_summary import summarize_error

MIN_INPUT_SIZE = 64  # pixels
BATCH_SIZE = 32
# ImageNet's normalization constants, averaged over the color channels.
PIXEL_MEAN = 0.45
PIXEL_STD = 0.225


class FeatureExtractor:
    """Computes the pooled features of a pretrained timm model.

    Args:
        network_name: The value of `pool.feature_network`. Its weights are downloaded on first use.
        device_config: The device and precision of the forward passes.

    Raises:
        UserError: If the model cannot be loaded.
    """

    def __init__(self, network_name: str, device_config: DeviceConfig):
        try:
            network = timm.create_model(network_name, pretrained=True, in_chans=1, num_classes=0)
        except Exception as error:  # the hub client, the HTTP client and timm raise unrelated types
            raise UserError(
                f"pool.feature_network: could not load `{network_name}`: {summarize_error(error)}"
            ) from error
        self._network = network.eval().to(device_config.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device_config = device_config

    @torch.no_grad()
    def __call__(self, images: ImageArray, image_size: int | None = None) -> Tensor:
        """Compute the features of `images`.

        Args:
            images: uint8 array of shape (image_count, size, size).
            image_size: The network's input size in pixels, or None for the size of `images`. It is
                raised to at least `MIN_INPUT_SIZE`.

        Returns:
            A float32 CPU tensor of shape (image_count, feature_count).
        """
        input_size = max(MIN_INPUT_SIZE, image_size or images.shape[-1])
        device = self._device_config.device
        feature_batches = []
        with self._device_config.autocast():
            for start in range(0, len(images), BATCH_SIZE):
                batch = copy_to_device(images[start : start + BATCH_SIZE], device)
                scaled_images = resize_and_rescale(batch, input_size)
                features = self._network((scaled_images - PIXEL_MEAN) / PIXEL_STD)
                feature_batches.append(features.float().cpu())
        return torch.cat(feature_batches)
