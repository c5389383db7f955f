"""Validate plain values as `Params`, with messages that name each invalid key and its fix."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evenscan.config.conflicts import find_conflicts
from evenscan.config.fields import get_fields_by_key, get_nested_config_type
from evenscan.config.schema import Params
from evenscan.errors import UserError
from evenscan.utils.config import BaseConfig, merge_dicts

ConfigT = TypeVar("ConfigT", bound=BaseConfig)

MAX_ERROR_COUNT = 20
MAX_VALUE_LENGTH = 200


def validate_params(values: Mapping[str, Any]) -> Params:
    """Validate the fields, then each arm's overrides, then the combinations of values.

    Raises:
        UserError: With one line for each error of the first step that fails.
    """
    params = _validate_config(Params, values)
    for arm in params.arms:
        _check_overrides(params.classifier, arm.classifier, ["arms", arm.name, "classifier"])
        _check_overrides(params.balance, arm.balance, ["arms", arm.name, "balance"])
    conflicts = find_conflicts(params)
    if conflicts:
        raise _build_config_error(conflicts)
    return params


def _check_overrides(
    config: BaseConfig, overrides: Mapping[str, Any], parent_keys: Sequence[str]
) -> None:
    _validate_config(type(config), merge_dicts(config.model_dump(), overrides), parent_keys)


def _validate_config(
    config_type: type[ConfigT], values: Mapping[str, Any], parent_keys: Sequence[str] = ()
) -> ConfigT:
    """Validate `values`, which are located under `parent_keys` in params.yaml."""
    try:
        return config_type.model_validate(values)
    except ValidationError as error:
        messages = [_format_error(details, config_type, parent_keys) for details in error.errors()]
        raise _build_config_error(messages) from None


def _build_config_error(messages: Sequence[str]) -> UserError:
    lines = ["params.yaml is invalid:", *messages[:MAX_ERROR_COUNT]]
    if len(messages) > MAX_ERROR_COUNT:
        lines.append(f"and {len(messages) - MAX_ERROR_COUNT:,} more errors.")
    return UserError("\n  ".join(lines))


def _format_error(
    details: ErrorDetails, config_type: type[BaseConfig], parent_keys: Sequence[str]
) -> str:
    """Format one pydantic error as `dotted.key: description.`"""
    description = _describe_error(details, config_type).removesuffix(".")
    dotted_key = ".".join(str(key) for key in [*parent_keys, *details["loc"]])
    return f"{dotted_key}: {description}." if dotted_key else f"{description}."


def _describe_error(details: ErrorDetails, config_type: type[BaseConfig]) -> str:
    location = details["loc"]
    value_text = repr(details["input"])
    if len(value_text) > MAX_VALUE_LENGTH:
        value_text = value_text[:MAX_VALUE_LENGTH] + "..."
    match details["type"]:
        case "extra_forbidden":
            allowed_keys = _list_allowed_keys(config_type, location[:-1])
            similar_keys = get_close_matches(str(location[-1]), allowed_keys, n=1)
            suggestion = f" Did you mean {similar_keys[0]}?" if similar_keys else ""
            return f"unknown key.{suggestion} Allowed keys: {', '.join(allowed_keys)}"
        case "model_type":
            allowed_keys = _list_allowed_keys(config_type, location)
            return f"must be a mapping with the keys {', '.join(allowed_keys)}, not {value_text}"
        case "string_pattern_mismatch":
            return (
                f"must consist of letters, digits, dots, dashes and underscores, not {value_text}"
            )
        case error_type if error_type.startswith("date_"):
            return f"must be a quoted date with the year first, as '2024-06-30', not {value_text}"
        case "missing" | "value_error":
            return details["msg"].removeprefix("Value error, ")
        case _:
            return f"{details['msg']}, not {value_text}"


def _list_allowed_keys(config_type: type[BaseConfig], location: Sequence[int | str]) -> list[str]:
    """List the keys of the nested config at `location`, a sequence of keys and list indices."""
    for key in location:
        if isinstance(key, int):
            continue
        nested_type = get_nested_config_type(get_fields_by_key(config_type)[key])
        assert nested_type is not None, f"{key} is not a config section"
        config_type = nested_type
    return list(get_fields_by_key(config_type))
