"""JSON objects whose `format` key holds a format version. Bundled in model packages."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import check_format_version

FORMAT_KEY = "format"


def write_versioned_json(path: Path, fields: Mapping[str, Any], format_version: int) -> None:
    """Write `fields` as a JSON object, with `format_version` under the key `format`."""
    document = {FORMAT_KEY: format_version, **fields}
    path.write_text(json.dumps(document, indent=1), encoding="utf-8")


def read_versioned_json(path: Path, supported_version: int) -> dict[str, Any]:
    """Read a file of `write_versioned_json`, and return its fields without `format`.

    Raises:
        UserError: If the stored format version is not `supported_version`.
    """
    fields: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    check_format_version(path, fields.pop(FORMAT_KEY), supported_version)
    return fields
