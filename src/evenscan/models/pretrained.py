"""Loading of pretrained weights as state dicts, which can be sent to an offline Ray worker."""

import logging
from functools import cache
from pathlib import Path

import timm
import torch
from timm.models import load_state_dict_from_hf
from torch import Tensor

from evenscan.errors import UserError
from evenscan.models.config import ClassifierConfig
from evenscan.models.resnet_v2_conversion import V1_MODEL_NAMES, V2_NETWORK_NAME
from evenscan.models.weights_file import load_weights_file
from evenscan.utils.error_summary import summarize_error

logger = logging.getLogger(__name__)

StateDict = dict[str, Tensor]

WEIGHTS_HELP = (
    "classifier.weights may be `imagenet` (for resnetv2_50, converted from ResNet-50's), "
    "a timm tag such as `a1h_in1k` or `tv_in1k`, the path of a weights file, or `random`."
)


def load_pretrained_weights(config: ClassifierConfig, image_size: int) -> StateDict:
    """Load the weights that `config.weights` names. They are cached, so do not modify them.

    Returns:
        The backbone's weights for one input channel, without the output layer. For `resnetv2_50`
        they may instead be ResNet-50 V1 weights, which `build_classifier` converts. A file that
        the `train` stage saved also gives the classifier's `NORMALIZATION_KEYS`. The dict is
        empty if `config.weights` is `random`.

    Raises:
        UserError: If the weights are unavailable, or do not match `config.network`.
    """
    if config.weights == "random":
        return {}
    try:
        # A cache miss creates a model and so draws random numbers. That must not change a run.
        with torch.random.fork_rng(devices=[]):
            fixed_input_size = get_fixed_input_size(config.network, image_size)
            return _load_weights(config.network, config.weights, fixed_input_size)
    except Exception as error:  # the hub, the HTTP client and timm each raise their own types
        raise UserError(
            f"Could not load classifier.weights `{config.weights}` for {config.network}: "
            f"{summarize_error(error)}\n{WEIGHTS_HELP}"
        ) from error


def get_download_name(config: ClassifierConfig) -> str | None:
    """Return the timm model whose weights `config` downloads, or None if it downloads none."""
    if config.weights == "random" or Path(config.weights).is_file():
        return None
    return _get_model_name(config.network, config.weights)


def get_fixed_input_size(network_name: str, image_size: int) -> int | None:
    """Return timm's `img_size` argument: `image_size`, or None if the network takes any size.

    timm omits arguments that are None, so networks without that parameter accept the result.
    """
    has_fixed_input_size = timm.get_pretrained_cfg_value(network_name, "fixed_input_size")
    return image_size if has_fixed_input_size else None


def get_timm_tag(config: ClassifierConfig) -> str | None:
    """Return `config.weights` if it is a timm tag, which also determines pixel normalization."""
    tagged_names = timm.list_pretrained(f"{config.network}.*")
    return config.weights if f"{config.network}.{config.weights}" in tagged_names else None


@cache
def _load_weights(network_name: str, weights_source: str, input_size: int | None) -> StateDict:
    """Load weights from a file or from the Hugging Face Hub."""
    logger.debug("Loading the weights %s for %s", weights_source, network_name)
    if Path(weights_source).is_file():
        return load_weights_file(Path(weights_source), network_name, input_size)

    model_name = _get_model_name(network_name, weights_source)
    if _is_converted_from_v1(network_name, weights_source):
        return dict(load_state_dict_from_hf(f"timm/{model_name}", weights_only=True))
    headless_network = timm.create_model(
        network_name,
        pretrained=True,
        in_chans=1,
        num_classes=0,
        img_size=input_size,
        pretrained_cfg=model_name.partition(".")[2] or None,
    )
    return dict(headless_network.state_dict())


def _get_model_name(network_name: str, weights_source: str) -> str:
    """Return timm's name for published weights. Without a tag, it stands for the default ones."""
    if _is_converted_from_v1(network_name, weights_source):
        return V1_MODEL_NAMES[weights_source]
    return network_name if weights_source == "imagenet" else f"{network_name}.{weights_source}"


def _is_converted_from_v1(network_name: str, weights_source: str) -> bool:
    return network_name == V2_NETWORK_NAME and weights_source in V1_MODEL_NAMES
