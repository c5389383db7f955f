"""The base class of every section of params.yaml, and helpers for nested dicts."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict


class BaseConfig(BaseModel):
    """An immutable configuration section that is validated on construction.

    A field's `description` is its comment in params.yaml and its entry in docs/parameters.md.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # a class may be named 0 or 1
        defer_build=True,
    )


def merge_dicts(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `base` with `overrides` applied recursively.

    Non-empty mappings are merged. An empty mapping, like any other value, replaces the base value.
    """
    merged = dict(base)
    for key, value in overrides.items():
        both_are_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        if both_are_mappings and value:
            merged[key] = merge_dicts(base[key], value)
        else:
            merged[key] = value
    return merged


def unflatten_key(dotted_key: str, value: Any) -> Any:
    """Nest `value` under a dotted key: `"a.b"` and `1` give `{"a": {"b": 1}}`."""
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value


def flatten_dict(
    values: Mapping[str, Any],
    leaf_keys: Collection[str] = (),
    escape_key: Callable[[str], str] = str,
) -> dict[str, Any]:
    """Flatten nested mappings: `{"a": {"b": 1}}` gives `{"a.b": 1}`.

    Args:
        values: The nested mapping.
        leaf_keys: Keys, at any depth, whose mapping is one value and is not flattened.
        escape_key: Applied to each key before the keys are joined.
    """
    flat_values: dict[str, Any] = {}
    for key, value in values.items():
        escaped_key = escape_key(key)
        if isinstance(value, Mapping) and key not in leaf_keys:
            for inner_key, inner_value in flatten_dict(value, leaf_keys, escape_key).items():
                flat_values[f"{escaped_key}.{inner_key}"] = inner_value
        else:
            flat_values[escaped_key] = value
    return flat_values
