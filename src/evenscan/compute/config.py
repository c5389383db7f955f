"""The `compute` section of params.yaml."""

from typing import Literal

from pydantic import Field

from evenscan.utils.config import BaseConfig

LOCAL = "local"
"""The value of `compute.ray` that starts a Ray cluster on this machine."""


class ComputeConfig(BaseConfig):
    """Device, numeric precision, parallel execution and checkpointing."""

    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        "auto", description="Training device. auto prefers CUDA, then Apple MPS, then the CPU."
    )
    precision: Literal["auto", "fp32", "bf16"] = Field(
        "auto", description="Training precision. auto uses bf16 if the device supports it natively."
    )
    ray: str | None = Field(
        None,
        description="Ray cluster for parallel tasks: local, or an address. null disables Ray.",
    )
    job_cores: int = Field(
        1, ge=1, description="CPU cores per Ray task. A task also gets one GPU if there is any."
    )
    checkpoint_seconds: float = Field(60.0, ge=0, description="Checkpoint interval in seconds.")
