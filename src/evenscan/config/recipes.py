"""Compose `Params` from a recipe, the project's current values and command-line overrides.

A recipe is a YAML file in presets/ with the values that differ from the defaults. It may have two
keys that are not parameters: `extends` names the recipe that it is based on, or `champion`, and
`smoke` holds further overrides for --smoke.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evenscan.compute.config import ComputeConfig
from evenscan.config.io import read_yaml_mapping
from evenscan.config.schema import Params
from evenscan.config.validation import validate_params
from evenscan.config.yaml_parser import parse_yaml
from evenscan.data.config import KAGGLE, MANIFEST_SUFFIXES, PHANTOM, IngestConfig
from evenscan.errors import UserError
from evenscan.tracking.model_directory import RECIPE_FILE_NAME
from evenscan.utils.config import merge_dicts, unflatten_key
from evenscan.utils.seeding import derive_seed

PRESETS_DIRECTORY = Path(__file__).with_name("presets")
SMOKE_PRESET_PATH = PRESETS_DIRECTORY / "_smoke.yaml"
CHAMPION_BASE = "champion"
"""The value of `extends` that bases a recipe on the champion's parameters."""

# Smoke tests register under a separate name. A barely trained champion that always predicts the
# rare class has perfect recall for it, so no real model could replace that champion.
SMOKE_SUFFIX = "-smoke"
MAX_DERIVED_NAME_LENGTH = 100

# These keys, by section, describe the data source and the project rather than the method, so a
# recipe preserves their current values. Changing the source resets the first group.
SOURCE_KEYS = {
    "ingest": set(IngestConfig.model_fields) - {"max_per_class", "size", "phantom_images"},
    "split": {"holdout_sites", "holdout_from", "date_format"},
    "package": {"operating_point"},
    "audit": {"frame"},
}
PROJECT_KEYS = {
    "data": {"name"},
    "compute": set(ComputeConfig.model_fields),
    "split": {"seed", "holdout", "validation"},
    "register": {"promote"},
    "report": {"real_images"},
}
# The champion's parameters omit what depends on the data, such as the stored image size, the
# per-class limit and the folds. When retraining, these sections keep their current values.
RETRAINING_BASE_SECTIONS = ("ingest", "split", "crossval", "register")


@dataclass(frozen=True)
class _ClassificationProblem:
    """The values of the `ingest` section from which a model name is derived."""

    source: str
    classes: list[str]
    labels: dict[str, Any]


def list_recipe_names() -> list[str]:
    """Return the names of all recipes in alphabetical order."""
    return sorted(path.stem for path in PRESETS_DIRECTORY.glob("[!_]*.yaml"))


def compose_params(
    current_values: Mapping[str, Any],
    recipe: str | None,
    source: str | None = None,
    assignments: Iterable[str] = (),
    smoke: bool = False,
    champion_directory: Path = Path("models/champion"),
) -> Params:
    """Build and validate a project's new parameters.

    Args:
        current_values: The content of params.yaml, which need not be complete or valid.
        recipe: The recipe that replaces all values except `SOURCE_KEYS` and `PROJECT_KEYS`.
            Without one, all current values are kept.
        source: A new `ingest.source`.
        assignments: Overrides of the form `dotted.key=value`, which are applied last.
        smoke: Whether to reduce the data and the training budgets to a minimum.
        champion_directory: The model package that `extends: champion` reads.
    """
    values = dict(current_values)
    recipe_smoke_overrides = {}
    # Only a recipe that extends the champion has a model name, which must then be kept.
    is_retraining = False
    if recipe:
        values = _load_recipe(recipe, current_values, champion_directory)
        recipe_smoke_overrides = values.pop("smoke", {})
        is_retraining = "data" in values
        values = merge_dicts(values, _select_keys(current_values, SOURCE_KEYS))
        values = merge_dicts(values, _select_keys(current_values, PROJECT_KEYS))

    if smoke:
        values = merge_dicts(values, read_yaml_mapping(SMOKE_PRESET_PATH))
        values = merge_dicts(values, recipe_smoke_overrides)

    old_problem = _get_classification_problem(current_values)
    if source and not _is_same_source(old_problem.source, source):
        if old_problem.source != PHANTOM and not is_retraining:
            # The old source's column names, labels and filters do not apply to the new one.
            values = merge_dicts(values, _select_keys(Params().model_dump(), SOURCE_KEYS))
        values = merge_dicts(values, {"ingest": {"source": source}})

    overrides = parse_assignments(assignments)
    new_problem = _get_classification_problem(merge_dicts(values, overrides))

    old_name = _get_model_name(values)
    name = old_name.removesuffix(SMOKE_SUFFIX)
    if not is_retraining and (name == PHANTOM or new_problem != old_problem):
        name = derive_model_name(new_problem.source, new_problem.classes, new_problem.labels)
    keeps_training_budgets = is_retraining or not recipe
    if smoke or (keeps_training_budgets and old_name.endswith(SMOKE_SUFFIX)):
        name += SMOKE_SUFFIX
    values = merge_dicts(values, {"data": {"name": name}})

    return validate_params(merge_dicts(values, overrides))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `dotted.key=value` strings with YAML values: `a.b=1` gives `{"a": {"b": 1}}`."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        dotted_key, separator, value_text = assignment.partition("=")
        if not separator:
            raise UserError(f"--set takes KEY=VALUE, such as train.epochs=5, not `{assignment}`.")
        value = parse_yaml(value_text, f"The value in `{assignment}`")
        overrides = merge_dicts(overrides, unflatten_key(dotted_key.strip(), value))
    return overrides


def derive_model_name(source: str, classes: list[str], labels: Mapping[str, Any]) -> str:
    """Derive `data.name` from `ingest.source`, `ingest.classes` and `ingest.labels`.

    Only versions of one registered model are compared for promotion. Distinct names therefore
    separate phantom models from real ones, and two-class models from four-class ones.
    """
    words = _get_source_words(source) + sorted(classes)
    name = re.sub(r"[\W_]+", "-", " ".join(words)).strip("-").lower() or "data"
    is_ambiguous = bool(labels) and not classes
    if is_ambiguous or len(name) > MAX_DERIVED_NAME_LENGTH:
        name_hash = derive_seed(name, sorted(labels.items()))
        return f"{name[:MAX_DERIVED_NAME_LENGTH]}-{name_hash:08x}"
    return name


def _get_source_words(source: str) -> list[str]:
    """Return the part of a model name that identifies the source."""
    if source in (PHANTOM, KAGGLE):
        return [source]
    path = Path(source).expanduser().resolve()
    words = [path.stem]
    if path.suffix.lower() in MANIFEST_SUFFIXES:  # often generic, such as metadata.csv
        words.insert(0, path.parent.name)
    if words[0].lower().startswith(PHANTOM):  # that prefix is reserved for the generated phantoms
        words.insert(0, "data")
    return words


def _get_model_name(values: Mapping[str, Any]) -> str:
    """Return `data.name` of unvalidated values, or its default if they lack it."""
    data_section = _select_keys(values, PROJECT_KEYS).get("data", {})
    return str(data_section.get("name", PHANTOM))


def _get_classification_problem(values: Mapping[str, Any]) -> _ClassificationProblem:
    """Read unvalidated values, ignoring those of a wrong type: `validate_params` reports them."""
    ingest_section = _select_keys(values, SOURCE_KEYS).get("ingest", {})
    classes = ingest_section.get("classes")
    if not isinstance(classes, list):
        classes = []
    labels = ingest_section.get("labels")
    if not isinstance(labels, dict):
        labels = {}
    return _ClassificationProblem(
        source=str(ingest_section.get("source", PHANTOM)),
        classes=sorted(str(class_name) for class_name in classes),
        labels={str(old_label): new_label for old_label, new_label in labels.items()},
    )


def _is_same_source(old_source: str, new_source: str) -> bool:
    if old_source in (PHANTOM, KAGGLE) or new_source in (PHANTOM, KAGGLE):
        return old_source == new_source
    return Path(old_source).expanduser().resolve() == Path(new_source).expanduser().resolve()


def _load_recipe(
    recipe: str, current_values: Mapping[str, Any], champion_directory: Path
) -> dict[str, Any]:
    """Read a recipe, and merge it into the recipe or the champion's parameters that it extends."""
    recipe_names = list_recipe_names()
    if recipe not in recipe_names:
        raise UserError(f"There is no recipe `{recipe}`. Choose from: {', '.join(recipe_names)}.")
    values = read_yaml_mapping(PRESETS_DIRECTORY / f"{recipe}.yaml")
    base_name = values.pop("extends", None)
    if base_name is None:
        return values
    if base_name != CHAMPION_BASE:
        return merge_dicts(_load_recipe(base_name, current_values, champion_directory), values)

    champion_values = _load_champion_values(recipe, current_values, champion_directory)
    base_values = {
        section: current_values[section]
        for section in RETRAINING_BASE_SECTIONS
        if section in current_values
    }
    return merge_dicts(merge_dicts(base_values, champion_values), values)


def _load_champion_values(
    recipe: str, current_values: Mapping[str, Any], champion_directory: Path
) -> dict[str, Any]:
    """Read the parameters that the champion was trained with, and check its model name."""
    champion_recipe_path = champion_directory / RECIPE_FILE_NAME
    if not champion_recipe_path.exists():
        raise UserError(
            f"The recipe `{recipe}` needs a champion, but {champion_directory} contains none. "
            "Train a model first."
        )
    champion_values = read_yaml_mapping(champion_recipe_path)
    champion_name = _get_model_name(champion_values)
    current_name = _get_model_name(current_values)
    if champion_name != current_name:
        raise UserError(
            f"{champion_directory} contains the champion of `{champion_name}`, but data.name is "
            f"`{current_name}`. Run `evenscan promote` with a version of `{current_name}` first."
        )
    return champion_values


def _select_keys(
    values: Mapping[str, Any], keys_by_section: Mapping[str, Collection[str]]
) -> dict[str, Any]:
    """Return the listed keys of each section. Sections that have none of them are omitted."""
    selected_values = {}
    for section_name, keys in keys_by_section.items():
        section = values.get(section_name)
        if not isinstance(section, Mapping):
            continue
        selected_section = {key: value for key, value in section.items() if key in keys}
        if selected_section:
            selected_values[section_name] = selected_section
    return selected_values
