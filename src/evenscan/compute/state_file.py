"""The file format of checkpoints and task results: JSON and arrays in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from evenscan.errors import check_format_version
from evenscan.utils.atomic_io import write_atomically

FORMAT = 1
JSON_TENSOR_NAME = "json"
ARRAY_REFERENCE_KEY = "$array"


def save_state(path: Path, state: Any) -> None:
    """Atomically write `state`: JSON values, with NumPy arrays and tensors at any depth."""
    arrays: dict[str, NDArray[Any]] = {}

    def encode_array(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        array = value if isinstance(value, np.ndarray) else value.numpy(force=True)
        array_name = str(len(arrays))
        arrays[array_name] = np.asarray(array, order="C")
        return {ARRAY_REFERENCE_KEY: array_name}

    text = json.dumps({"format": FORMAT, "state": state}, default=encode_array)
    arrays[JSON_TENSOR_NAME] = np.frombuffer(text.encode(), np.uint8)
    with write_atomically(path) as temporary_path:
        save_file(arrays, temporary_path)


def load_state(path: Path) -> Any:
    """Read a file of `save_state`. Tensors are returned as NumPy arrays, and tuples as lists."""
    arrays = load_file(path)

    def decode_array(json_object: dict[str, Any]) -> Any:
        if json_object.keys() == {ARRAY_REFERENCE_KEY}:
            return arrays[json_object[ARRAY_REFERENCE_KEY]]
        return json_object

    document = json.loads(arrays[JSON_TENSOR_NAME].tobytes(), object_hook=decode_array)
    check_format_version(path, document["format"], FORMAT)
    return document["state"]
