"""Device and precision selection, and the transfer of images to the device."""

import ctypes
import platform
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from evenscan.compute.config import ComputeConfig
from evenscan.errors import UserError

# Parameter numbers of glibc's mallopt.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


@dataclass(frozen=True)
class DeviceConfig:
    """A torch device, and whether forward passes on it use bfloat16."""

    device: torch.device
    bf16: bool

    def autocast(self) -> torch.autocast:
        """Return a context that enables bfloat16 autocasting if `bf16` is set."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def __str__(self) -> str:
        return f"{self.device.type}, {'bf16' if self.bf16 else 'fp32'}"


def select_device(config: ComputeConfig) -> DeviceConfig:
    """Resolve the device and precision, and configure cuDNN and the memory allocator."""
    availability = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    available_types = [name for name, is_available in availability.items() if is_available]
    device_type = available_types[0] if config.device == "auto" else config.device
    if device_type not in available_types:
        raise UserError(
            f"compute.device is {device_type}, but this machine has only {available_types}."
        )
    torch.backends.cudnn.deterministic = True
    _retain_freed_memory()
    if config.precision == "auto":
        use_bf16 = _has_native_bf16(device_type)
    else:
        use_bf16 = config.precision == "bf16"
    return DeviceConfig(torch.device(device_type), use_bf16)


def copy_to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy `array` to `device` asynchronously.

    Copy images as uint8 and convert them afterwards, which transfers a quarter of the bytes.
    """
    tensor = torch.tensor(array)
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def resize_and_rescale(images: Tensor, image_size: int) -> Tensor:
    """Convert stored images to network inputs.

    Args:
        images: uint8 tensor of shape (batch_size, stored_size, stored_size).
        image_size: The output's height and width in pixels.

    Returns:
        A float tensor of shape (batch_size, 1, image_size, image_size) with values in [0, 1].
    """
    scaled_images = images.unsqueeze(1).float() / 255
    if scaled_images.shape[-1] == image_size:
        return scaled_images
    return functional.interpolate(
        scaled_images, (image_size, image_size), mode="bilinear", antialias=True
    )


def _has_native_bf16(device_type: str) -> bool:
    """Check for hardware bfloat16. Emulated bfloat16 is several times slower than float32."""
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device_type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def _retain_freed_memory() -> None:
    """Stop glibc from unmapping large freed tensors, which causes page faults in the next step."""
    library_name, _ = platform.libc_ver()
    if library_name == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_MMAP_THRESHOLD, 2**30)
