"""Detects, without importing MLflow, that reports/registration.json may be out of date.

The stamp is a hash of that file and of the local signs of the registry's state.
"""

import hashlib
import os

from evenscan.pipeline import paths
from evenscan.utils.atomic_io import write_text_atomically
from evenscan_mlflow_plugin import get_database_path


def is_dvc_experiment() -> bool:
    """Check whether this process was started by `dvc exp run`."""
    return "DVC_EXP_BASELINE_REV" in os.environ


def write_registration_stamp(registration_content: bytes) -> None:
    """Record that a registration file with this content describes the current registry."""
    write_text_atomically(paths.REGISTRATION_STAMP, _compute_stamp(registration_content))


def delete_stale_registration() -> None:
    """Delete the registration file if its stamp does not match, so that DVC reruns `register`.

    That happens in a clone, with another MLflow store, and after a manual promotion.
    """
    if not paths.REGISTRATION.exists():
        return
    expected_stamp = _compute_stamp(paths.REGISTRATION.read_bytes())
    stamp_path = paths.REGISTRATION_STAMP
    if not stamp_path.exists() or stamp_path.read_bytes() != expected_stamp.encode():
        paths.REGISTRATION.unlink()


def _compute_stamp(registration_content: bytes) -> str:
    project_root = paths.get_project_root()
    database_path = project_root / paths.MLFLOW_DATABASE
    champion_path = project_root / paths.CHAMPION / "MLmodel"
    tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if get_database_path(tracking_uri) == database_path:
        tracking_uri = ""  # MLflow sets the variable when the project's own store is opened
    database_inode = database_path.stat().st_ino if database_path.exists() else None
    champion_manifest = champion_path.read_bytes() if champion_path.exists() else None
    state = (
        tracking_uri,
        database_inode,
        champion_manifest,
        is_dvc_experiment(),
        registration_content,
    )
    return hashlib.sha256(repr(state).encode()).hexdigest()
