"""Loading of a local weights file, which must match every layer of its network."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
from timm.models import load_state_dict
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook

from evenscan.models.resnet_v2_conversion import V1_NETWORK_NAME, V2_NETWORK_NAME, is_v1_state_dict
from evenscan.models.stored_keys import BACKBONE_PREFIX, NORMALIZATION_KEYS, has_classifier_keys


def load_weights_file(path: Path, network_name: str, input_size: int | None) -> dict[str, Tensor]:
    """Load a backbone's checkpoint, or the weights that the `train` stage has saved.

    Args:
        path: A file in a format that timm reads.
        network_name: The timm architecture.
        input_size: timm's `img_size` argument.

    Returns:
        The weights in the form that `load_pretrained_weights` describes.

    Raises:
        ValueError: If the file is empty, has values that are not finite, or does not match the
            network. timm and torch raise their own types for other defects.
    """
    if path.stat().st_size == 0:
        raise ValueError("the file is empty")
    if path.suffix == ".npz":  # JAX weights, for which some networks have a strict loader
        return _adapt_weights(network_name, input_size, {"file": str(path)})

    weights = load_state_dict(str(path))
    if not weights:
        raise ValueError("the file contains no tensors")
    pretrained_cfg: dict[str, Any] = {}
    normalization = {}
    if has_classifier_keys(weights):
        normalization = {key: weights[key] for key in NORMALIZATION_KEYS}
        weights = _select_backbone_weights(weights)
        default_shape: Any = timm.get_pretrained_cfg_value(network_name, "input_size")
        pretrained_cfg["input_size"] = (1, *default_shape[1:])  # the file has one input channel
    if network_name == V2_NETWORK_NAME and is_v1_state_dict(weights):
        network_name = V1_NETWORK_NAME
    pretrained_cfg["state_dict"] = weights
    return _adapt_weights(network_name, input_size, pretrained_cfg) | normalization


def _select_backbone_weights(classifier_weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        key.removeprefix(BACKBONE_PREFIX): tensor
        for key, tensor in classifier_weights.items()
        if key.startswith(BACKBONE_PREFIX)
    }


def _adapt_weights(
    network_name: str, input_size: int | None, pretrained_cfg: dict[str, Any]
) -> dict[str, Tensor]:
    """Have timm adapt the weights of `pretrained_cfg` to one channel and no output layer."""
    with _suppress_timm_warnings(), _record_incompatible_keys() as (missing_keys, unexpected_keys):
        network = timm.create_model(
            network_name,
            pretrained=True,
            in_chans=1,
            num_classes=0,
            img_size=input_size,
            pretrained_cfg_overlay=pretrained_cfg,
        )
    weights = dict(network.state_dict())
    if missing_keys:
        raise ValueError(
            f"the file lacks {len(missing_keys)} of the network's {len(weights)} tensors, such as "
            f"{missing_keys[0]}"
        )
    extra_keys = _select_backbone_keys(network, unexpected_keys)
    if extra_keys:
        raise ValueError(f"the file has tensors that the network lacks, such as {extra_keys[0]}")
    for key, tensor in weights.items():
        if not tensor.isfinite().all():
            raise ValueError(f"the tensor {key} has values that are not finite")
    return weights


@contextmanager
def _suppress_timm_warnings() -> Iterator[None]:
    """Keep timm from listing every unexpected key, which takes kilobytes for a wrong file."""
    timm_logger = logging.getLogger("timm")
    previous_level = timm_logger.level
    timm_logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        timm_logger.setLevel(previous_level)


@contextmanager
def _record_incompatible_keys() -> Iterator[tuple[list[str], list[str]]]:
    """Yield the missing and the unexpected keys of a network that the block creates and loads.

    timm renames the keys of other libraries' checkpoints, loads the result with `strict=False`,
    and only logs a mismatch. So the keys can be compared neither before nor after that.
    """
    missing_keys: list[str] = []
    unexpected_keys: list[str] = []

    def record_keys(module: nn.Module, incompatible_keys: Any) -> None:
        # The root module's hook runs last, and receives the keys of all its descendants.
        missing_keys[:] = incompatible_keys.missing_keys
        unexpected_keys[:] = incompatible_keys.unexpected_keys

    def register_hook(parent: nn.Module, name: str, child: nn.Module) -> None:
        parent.register_load_state_dict_post_hook(record_keys)  # type: ignore[no-untyped-call]

    with register_module_module_registration_hook(register_hook):
        yield missing_keys, unexpected_keys


def _select_backbone_keys(network: Any, keys: Sequence[str]) -> list[str]:
    """Return the `keys` that lie within the network's modules, except its output layer.

    They indicate a deeper network. Others belong to an output, auxiliary or projection head.
    """
    output_names = network.pretrained_cfg.get("classifier") or ()
    if isinstance(output_names, str):
        output_names = (output_names,)
    output_prefixes = tuple(f"{name}." for name in output_names)
    module_names = {key.partition(".")[0] for key in network.state_dict()}
    return [
        key
        for key in keys
        if key.partition(".")[0] in module_names and not key.startswith(output_prefixes)
    ]
