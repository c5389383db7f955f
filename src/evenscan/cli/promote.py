"""`evenscan promote`: make a registered model version the champion."""

from filelock import FileLock

from evenscan.config.io import load_params
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.data import load_patient_key
from evenscan.pipeline.champion_directory import sync_champion_directory
from evenscan.tracking.client import open_client
from evenscan.tracking.registry import Registry


def promote_version(version_number: int) -> None:
    """Point the champion alias at a version, and copy that version to models/champion."""
    project_root = paths.get_project_root()
    model_name = load_params(paths.PARAMS).data.name
    registry = Registry(open_client(project_root), model_name)
    registry.check_owner(load_patient_key().project_id)
    with FileLock(project_root / paths.REGISTRY_LOCK):
        version = registry.get_version(version_number)
        # Without the stamp, the next `dvc repro` completes the promotion if it is interrupted.
        paths.REGISTRATION_STAMP.unlink(missing_ok=True)
        registry.promote(version)
        sync_champion_directory(registry, force=True)
    print(
        f"Version {version_number} of {model_name} is the champion. "
        f"Its model package is in {paths.CHAMPION}."
    )
