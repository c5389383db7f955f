"""The base class of the typed results that stages and tasks exchange, and JSON file I/O."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from evenscan.errors import UserError

ValueT = TypeVar("ValueT")


class Record(BaseModel):
    """An immutable result that is validated on construction.

    Field names are the JSON keys. Where a released key is not a standard term, the field has a
    standard name and declares the key with `Field(alias="stored_key")`.

    A record that a task returns may also hold NumPy arrays.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,  # most processes use only a few record types
    )


def read_json(path: Path, value_type: type[ValueT]) -> ValueT:
    """Read a stage's JSON output and validate it as `value_type`, such as `dict[str, Record]`."""
    document = json.loads(path.read_text(encoding="utf-8"))
    try:
        return TypeAdapter(value_type).validate_python(document)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(map(str, first_error["loc"]))
        raise UserError(
            f"{path} was edited, or written by another release ({key}: {first_error['msg']}). "
            "Run `dvc repro` to regenerate it."
        ) from error


def write_json(path: Path, value: object) -> None:
    """Write records, or JSON values that contain records. Parent directories are created."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(format_json(value) + "\n", encoding="utf-8")


def format_json(value: object) -> str:
    """Serialize records, or JSON values that contain records. NaN and infinity are rejected."""
    return json.dumps(dump_records(value), indent=1, allow_nan=False)


def dump_records(value: object) -> Any:
    """Convert each record or dataclass in `value` to a dict with its stored keys."""
    return TypeAdapter(Any).dump_python(value, by_alias=True)
