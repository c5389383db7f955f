"""Checks that reject a configuration before any training, with a cache for the slow ones."""

import hashlib
import logging
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from evenscan.compute.config import ComputeConfig
from evenscan.config.schema import Params
from evenscan.data.config import IngestConfig
from evenscan.data.labels import count_classes, resolve_entry_classes
from evenscan.data.sources.resolve import list_source
from evenscan.errors import UserError
from evenscan.experiments.arms import Arm, expand_search_choices, list_weights_sources
from evenscan.models.config import ClassifierConfig
from evenscan.pipeline import paths
from evenscan.pipeline.model_ownership import check_model_owner, read_ownership_inputs
from evenscan.pipeline.weights_files import check_weights_location
from evenscan.tracking.store_uri import check_store_uris
from evenscan.training.config import TrainingBudget

logger = logging.getLogger(__name__)

ARCHITECTURE_KEYS = {"network", "weights", "frozen_groups", "head", "topology"}
# These determine the directories in which downloaded weights are cached.
CACHE_DIRECTORY_VARIABLES = (
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "HF_HOME",
    "TORCH_HOME",
    "XDG_CACHE_HOME",
    "HOME",
)


def run_preflight_checks(
    params: Params, arms: list[Arm], source_digest: str, weights_fingerprint: str
) -> None:
    """Raise `UserError` for what would otherwise fail only after the GANs have been trained.

    Args:
        params: The project's parameters.
        arms: The arms of `params`, with their overrides applied.
        source_digest: Changes with the source's files, and invalidates the checks that read them.
        weights_fingerprint: The same for the files that `classifier.weights` names.
    """
    check_store_uris()
    _run_cached_check(check_model_owner, read_ownership_inputs(params.data.name))
    if params.compute.ray and not find_spec("ray"):
        raise UserError(
            f"compute.ray is {params.compute.ray!r}, but Ray is not installed. "
            "Install evenscan with the extra `ray`."
        )

    def check_class_names(key: str, class_names: list[str]) -> None:
        _run_cached_check(_check_class_names, params.ingest, source_digest, key, class_names)

    if params.package.operating_point.label:
        check_class_names("package.operating_point.label", [params.package.operating_point.label])

    for arm in arms:
        if arm.balance.class_factors:
            check_class_names("balance.class_factors", list(arm.balance.class_factors))

    # With Ray, this machine does not need the device that the tasks use.
    compute_config = ComputeConfig() if params.compute.ray else params.compute
    image_sizes = {arm.name: _list_input_sizes(params, arm) for arm in arms}
    for variant in expand_search_choices(arms, params.search, ARCHITECTURE_KEYS):
        architecture = ClassifierConfig(**variant.classifier.model_dump(include=ARCHITECTURE_KEYS))
        check_weights_location(architecture.weights)
        _run_cached_check(
            _check_classifier,
            architecture,
            weights_fingerprint,
            image_sizes[variant.name],
            compute_config,
        )

    if weights_fingerprint:
        weights_sources = sorted(list_weights_sources(arms, params.search))
        _run_cached_check(_check_weights_lineages, weights_sources, weights_fingerprint)

    if params.gan.enabled:
        _run_cached_check(_check_feature_network, params.pool.feature_network, params.compute)


def _run_cached_check(check: Callable[..., list[Path] | None], *arguments: object) -> None:
    """Call `check(*arguments)`, which takes seconds, unless that call has passed before.

    A check may return the files that it has downloaded. It runs again if one of them is deleted.
    """
    cache_directories = [os.environ.get(name) for name in CACHE_DIRECTORY_VARIABLES]
    call_description = repr((check.__name__, arguments, cache_directories))
    cache_key = hashlib.sha256(call_description.encode()).hexdigest()[:16]
    marker_path = paths.get_project_root() / paths.PASSED_CHECKS / cache_key
    if marker_path.exists():
        downloaded_paths = [
            Path(os.fsdecode(line)) for line in marker_path.read_bytes().splitlines()
        ]
        if all(path.exists() for path in downloaded_paths):
            return
    logger.debug("Running the check %s", check.__name__.lstrip("_"))
    downloaded_paths = check(*arguments) or []
    marker_path.parent.mkdir(parents=True, exist_ok=True)
    marker_path.write_bytes(b"\n".join(bytes(path) for path in downloaded_paths))


def _list_input_sizes(params: Params, arm: Arm) -> list[int]:
    """List, in ascending order, the image sizes at which `arm` is trained."""
    budgets: list[TrainingBudget] = [params.crossval, params.train]
    if arm.get_search_space(params.search):
        budgets += params.search.get_rung_budgets(1)  # sizes ignore the image count
    return sorted({budget.size for budget in budgets})


def _check_class_names(
    config: IngestConfig, source_digest: str, key: str, class_names: list[str]
) -> None:
    """Check that the parameter `key` names only classes. `source_digest` is for the cache key."""
    listing = list_source(config, paths.get_project_root())
    source_classes = list(count_classes(resolve_entry_classes(listing, config).values()))
    unknown_names = sorted(set(class_names) - set(source_classes))
    if unknown_names:
        raise UserError(f"{key} names {unknown_names}, but the classes are {source_classes}.")


def _check_classifier(
    config: ClassifierConfig,
    weights_fingerprint: str,
    image_sizes: list[int],
    compute_config: ComputeConfig,
) -> list[Path]:
    """Check that the network accepts every size, and that its pretrained weights load.

    `weights_fingerprint` is for the cache key.

    Returns:
        The downloaded files that hold the weights.
    """
    import torch

    from evenscan.compute.device import select_device
    from evenscan.models.classifier import build_classifier, check_input_size
    from evenscan.models.download_cache import list_cached_files
    from evenscan.models.pretrained import get_download_name

    for image_size in image_sizes:
        check_input_size(config, image_size)
    max_size = max(image_sizes)
    device = select_device(compute_config).device
    sample_images = torch.rand(2, 1, max_size, max_size, device=device)
    build_classifier(config, class_count=2, image_size=max_size, sample_images=sample_images)
    download_name = get_download_name(config)
    return [] if download_name is None else list_cached_files(download_name)


def _check_weights_lineages(weights_sources: list[str], weights_fingerprint: str) -> None:
    """Check that each file's lineage loads. `weights_fingerprint` is for the cache key."""
    from evenscan.pipeline.artifacts.data import load_patient_key
    from evenscan.pipeline.artifacts.initial_lineage import load_initial_lineages

    load_initial_lineages(weights_sources, load_patient_key())


def _check_feature_network(network_name: str, compute_config: ComputeConfig) -> list[Path]:
    """Check that the network that evaluates generators loads, and return its downloaded files."""
    from evenscan.compute.device import select_device
    from evenscan.gan.feature_extractor import FeatureExtractor
    from evenscan.models.download_cache import list_cached_files

    FeatureExtractor(network_name, select_device(compute_config))
    return list_cached_files(network_name)
