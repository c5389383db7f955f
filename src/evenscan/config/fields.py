"""Introspection of the config models by their params.yaml keys."""

from typing import get_args, get_origin

from pydantic.fields import FieldInfo

from evenscan.utils.config import BaseConfig


def get_fields_by_key(config_type: type[BaseConfig]) -> dict[str, FieldInfo]:
    """Return the fields of `config_type` by their keys in params.yaml, in declaration order."""
    return {field.alias or name: field for name, field in config_type.model_fields.items()}


def is_list_field(field: FieldInfo) -> bool:
    """Check whether the field's type is `list[...]`."""
    return get_origin(field.annotation) is list


def is_mapping_entry(config_type: type[BaseConfig], dotted_key: str) -> bool:
    """Check whether a valid key lies inside a parameter's value, as `ingest.labels.x` does."""
    key, _, nested_key = dotted_key.partition(".")
    if not nested_key:
        return False
    nested_type = get_nested_config_type(get_fields_by_key(config_type)[key])
    return nested_type is None or is_mapping_entry(nested_type, nested_key)


def get_nested_config_type(field: FieldInfo) -> type[BaseConfig] | None:
    """Return the config model of a section or of a list's items, or None for any other field."""
    value_type = get_args(field.annotation)[0] if is_list_field(field) else field.annotation
    if isinstance(value_type, type) and issubclass(value_type, BaseConfig):
        return value_type
    return None
