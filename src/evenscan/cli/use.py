"""`evenscan use`: write a recipe to params.yaml and estimate its runtime."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evenscan.config.fields import is_mapping_entry
from evenscan.config.io import dump_config, read_yaml_mapping, save_params
from evenscan.config.recipes import compose_params, derive_model_name
from evenscan.config.schema import Params
from evenscan.data.config import KAGGLE, PHANTOM, IngestConfig
from evenscan.data.labels import count_classes, resolve_entry_classes
from evenscan.data.sources.resolve import KAGGLE_COUNTS, list_source
from evenscan.pipeline import paths
from evenscan.utils.config import flatten_dict
from evenscan.utils.garbage_collection import suspend_gc

if TYPE_CHECKING:
    from evenscan.config.runtime_estimate import RuntimeEstimate

logger = logging.getLogger(__name__)

SECONDS_PER_UNIT = {"days": 86400, "hours": 3600, "minutes": 60}
UNSET = "(unset)"


def use_recipe(
    recipe: str, source: str | None, assignments: Sequence[str] = (), *, smoke: bool = False
) -> None:
    """Update params.yaml, and print the changed values and the estimated runtime.

    The file is unchanged if the parameters, the source or the network is invalid.
    `compose_params` describes the arguments.
    """
    current_values = read_yaml_mapping(paths.PARAMS) if paths.PARAMS.exists() else {}
    params = compose_params(current_values, recipe, source, assignments, smoke)
    class_counts = _count_source_images(params.ingest)
    # This imports torch, which takes seconds, so it follows the fast checks above.
    with suspend_gc():
        from evenscan.config.runtime_estimate import estimate_runtime

    estimate = estimate_runtime(params, class_counts) if class_counts else None
    save_params(paths.PARAMS, params)

    for change in describe_changes(current_values, dump_config(params)):
        print(f"  {change}")
    print(f"Wrote {paths.PARAMS}. The model name is {params.data.name}.")
    if source and source not in (KAGGLE, PHANTOM):
        _explain_derived_name(params.data.name, source)
    if estimate is None:
        logger.warning(
            "ingest.source=%r has no labeled images. Run `evenscan inspect` on it to see why.",
            params.ingest.source,
        )
    else:
        print(format_runtime_estimate(estimate))


def describe_changes(old_values: Mapping[str, Any], new_values: Mapping[str, Any]) -> list[str]:
    """Return a line `dotted.key: old -> new` for each changed value and each new mapping entry.

    A parameter that `old_values` lacks is not listed, since a new file would list them all.
    """
    flat_old_values = flatten_dict(old_values)
    flat_new_values = flatten_dict(new_values)
    added_keys = [
        key
        for key in flat_new_values
        if key not in flat_old_values and is_mapping_entry(Params, key)
    ]
    changes = []
    for key in [*flat_old_values, *added_keys]:
        old_value = flat_old_values.get(key, UNSET)
        new_value = flat_new_values.get(key, UNSET)
        # A class named 1 is a number when read from YAML, and a string in the config.
        if old_value != new_value and str(old_value) != str(new_value):
            changes.append(f"{key}: {old_value} -> {new_value}")
    return changes


def format_runtime_estimate(estimate: "RuntimeEstimate") -> str:
    """Describe the total runtime and each nonzero part of it in one sentence."""
    labeled_seconds = [
        ("GAN training", estimate.gan_seconds),
        ("search", estimate.search_seconds),
        ("cross-validation", estimate.crossval_seconds),
        ("final training", estimate.train_seconds),
        ("other stages", estimate.other_seconds),
    ]
    breakdown = ", ".join(
        f"{label} {format_duration(seconds)}" for label, seconds in labeled_seconds if seconds
    )
    total = format_duration(estimate.total_seconds)
    return f"Estimated runtime on this machine: roughly {total} ({breakdown})."


def format_duration(seconds: float) -> str:
    """Format a duration in the largest unit of which it spans at least two."""
    for unit, unit_seconds in SECONDS_PER_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _explain_derived_name(model_name: str, source: str) -> None:
    if model_name.startswith(derive_model_name(source, [], {})):
        logger.info(
            "That name comes from the source's path, and MLflow shows it. If it identifies a "
            "person, add --set data.name=NAME."
        )


def _count_source_images(config: IngestConfig) -> dict[str, int]:
    """Count the source's images by class, without decoding or downloading them."""
    if config.source == KAGGLE:
        class_names = config.classes or list(KAGGLE_COUNTS)
        largest_count = max(KAGGLE_COUNTS.values())
        return {name: KAGGLE_COUNTS.get(name, largest_count) for name in class_names}
    listing = list_source(config, Path.cwd())
    return count_classes(resolve_entry_classes(listing, config).values())
