"""The check, before any training, that `register` may use the name in `data.name`.

It runs on every `dvc repro`, so MLflow and pandas are imported only if its inputs have changed.
"""

import os
from dataclasses import dataclass

from evenscan.pipeline import paths
from evenscan.tracking.ownership import check_owner_id, read_local_owner_id
from evenscan.utils.hashing import hash_file


@dataclass(frozen=True)
class OwnershipInputs:
    """The arguments of `check_model_owner`. Their `repr` can be the key that caches its result.

    Attributes:
        model_name: The value of `data.name`.
        tracking_uri: The value of MLFLOW_TRACKING_URI, or "" for the project's own store.
        local_owner_id: The model's owner in the project's own store, if that store is in use.
        patient_key_hash: A hash of the key file, or None if the model cannot have an owner.
    """

    model_name: str
    tracking_uri: str
    local_owner_id: str | None
    patient_key_hash: str | None


def read_ownership_inputs(model_name: str) -> OwnershipInputs:
    """Read the local state that the result of `check_model_owner` depends on."""
    project_root = paths.get_project_root()
    tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    local_owner_id = None
    if not tracking_uri:
        local_owner_id = read_local_owner_id(project_root / paths.MLFLOW_DATABASE, model_name)
    patient_key_hash = None
    if tracking_uri or local_owner_id:
        key_path = project_root / paths.PATIENT_KEY
        if not key_path.exists():
            _load_project_id()  # creates the key, so that no result is cached for a missing one
        patient_key_hash = hash_file(key_path)
    return OwnershipInputs(model_name, tracking_uri, local_owner_id, patient_key_hash)


def check_model_owner(inputs: OwnershipInputs) -> None:
    """Raise `UserError` if the model was registered with another patient key."""
    if inputs.tracking_uri:
        from evenscan.tracking.client import open_client
        from evenscan.tracking.registry import Registry

        registry = Registry(open_client(paths.get_project_root()), inputs.model_name)
        registry.check_owner(_load_project_id())
    elif inputs.local_owner_id:
        check_owner_id(inputs.model_name, inputs.local_owner_id, _load_project_id())


def _load_project_id() -> str:
    from evenscan.pipeline.artifacts.data import load_patient_key

    return load_patient_key().project_id
