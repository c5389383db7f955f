"""The key that ties a stage's unfinished work to its exact inputs, parameters and code."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evenscan.config.io import dump_config, read_yaml_mapping
from evenscan.config.schema import Params
from evenscan.pipeline import paths
from evenscan.pipeline.fingerprints import compute_code_fingerprint
from evenscan.utils.hashing import hash_file

IMAGE_ARRAY_FILE_NAME = "images.npy"  # in the image store and the pools; it can take gigabytes


class _DvcLock:
    """The output hashes in dvc.lock, which is parsed at most once."""

    def get_recorded_hash(self, output: Path, file_path: Path) -> str | None:
        """Return the hash of `output`, unless its file `file_path` is newer than dvc.lock.

        `check` runs first in every `dvc repro` and has DVC rewrite dvc.lock, and DVC verifies each
        upstream output before it starts a stage.
        """
        lock_path = paths.PIPELINE_LOCK
        if not lock_path.exists() or lock_path.stat().st_mtime_ns < file_path.stat().st_mtime_ns:
            return None
        return self._hashes_by_output.get(output.as_posix())

    @cached_property
    def _hashes_by_output(self) -> dict[str, str | None]:
        locked_stages = read_yaml_mapping(paths.PIPELINE_LOCK).get("stages", {})
        return {
            output["path"]: output.get("md5")
            for locked_stage in locked_stages.values()
            for output in locked_stage.get("outs", [])
        }


def compute_stage_key(stage_name: str, params: Params) -> str:
    """Hash everything that dvc.yaml lists for the stage, its code, and the version of torch."""
    stage_definition = read_yaml_mapping(paths.PIPELINE)["stages"][stage_name]
    components: list[object] = [
        _select_param_values(params, stage_definition.get("params", [])),
        compute_code_fingerprint(stage_name),
        version("torch"),
    ]
    if stage_name == "ingest":  # `dvc repro --single-item` skips `check`, which hashes the source
        from evenscan.data.sources.resolve import compute_source_digest

        components.append(compute_source_digest(params.ingest, paths.get_project_root()))
    dvc_lock = _DvcLock()
    for dependency in stage_definition["deps"]:
        components.extend(_hash_dependency(Path(dependency), dvc_lock))
    return hashlib.sha256(repr(components).encode()).hexdigest()[:16]


def _select_param_values(params: Params, param_entries: list[object]) -> list[object]:
    """Return the value of each entry under a stage's `params` in dvc.yaml."""
    all_values = dump_config(params)
    selected_values = []
    for entry in param_entries:
        value: Any = all_values
        if isinstance(entry, str):  # otherwise `params.yaml:`, which stands for all parameters
            for key in entry.split("."):
                value = value[key]
        selected_values.append(value)
    return selected_values


def _hash_dependency(dependency: Path, dvc_lock: _DvcLock) -> Iterator[str]:
    """Yield a hash for each file of a dependency. Image arrays are not read if DVC hashed them."""
    for path in [dependency, *sorted(dependency.rglob("*"))]:
        if not path.is_file() or "__pycache__" in path.parts:
            continue
        recorded_hash = None
        if path.name == IMAGE_ARRAY_FILE_NAME:
            recorded_hash = dvc_lock.get_recorded_hash(dependency, path)
        yield recorded_hash or hash_file(path)
