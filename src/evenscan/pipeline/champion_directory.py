"""models/champion: a copy of the registry's champion, from which the registry can be restored.

Callers hold `paths.REGISTRY_LOCK`.
"""

import logging
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion

from evenscan.config.recipes import SMOKE_SUFFIX
from evenscan.inference.predictor import ModelMetadata
from evenscan.pipeline import paths
from evenscan.tracking.model_directory import (
    MLMODEL_FILE_NAME,
    copy_package_files,
    get_data_directory,
    replace_package,
)
from evenscan.tracking.registry import (
    MODEL_ARTIFACT_PATH,
    PACKAGE_HASH_TAG,
    PHANTOM_TAG,
    Registry,
)
from evenscan.tracking.runs import BufferedMlflowClient
from evenscan.utils.atomic_io import write_atomically

logger = logging.getLogger(__name__)

RESTORATION_RUN_NAME = "restore champion"
RESTORATION_REASON = f"Restored from {paths.CHAMPION}, since the registry had no champion."


@dataclass(frozen=True)
class PackageIdentity:
    """A model package, and the name of the registered model that it is a version of."""

    registered_name: str
    package_hash: str
    is_phantom: bool

    @property
    def priority(self) -> int:
        """2 for a model of real images, 1 for a model of phantoms, and 0 for a smoke test."""
        if self.registered_name.endswith(SMOKE_SUFFIX):
            return 0
        return 1 if self.is_phantom else 2


def read_local_champion() -> PackageIdentity | None:
    """Identify the package in models/champion. Return None if it is missing or incomplete."""
    directory = paths.get_project_root() / paths.CHAMPION
    if not (directory / MLMODEL_FILE_NAME).exists():
        return None
    try:
        metadata = ModelMetadata.load(get_data_directory(directory))
    except FileNotFoundError:
        return None
    registered_name, _, package_hash = metadata.model_name.partition("/")
    return PackageIdentity(registered_name, package_hash, metadata.is_phantom)


def was_replaced_by(package_hash: str, champion: ModelVersion) -> bool:
    """Check whether the package used to be in models/champion, which now holds `champion`."""
    local_champion = read_local_champion()
    return (
        local_champion is not None
        and local_champion.package_hash == champion.tags[PACKAGE_HASH_TAG]
        and _get_lineage_path(package_hash).exists()
    )


def restore_registry_champion(registry: Registry) -> None:
    """If the registry has no champion, make the package in models/champion its champion again.

    Otherwise any candidate would be promoted without a comparison. A package of another registered
    model is ignored.
    """
    package = read_local_champion()
    if package is None or package.registered_name != registry.name or registry.get_champion():
        return
    version = registry.get_version_by_hash(package.package_hash)
    if version is None:
        version = _register_local_champion(registry, package)
    if registry.promote_if_vacant(version, RESTORATION_REASON):
        logger.info("%s version %s: %s", registry.name, version.version, RESTORATION_REASON)


def sync_champion_directory(
    registry: Registry, updated_version: ModelVersion | None = None, force: bool = False
) -> None:
    """Copy the registry's champion to models/champion, unless it is already there.

    Args:
        registry: The registered model.
        updated_version: A version whose model card has changed. If it is the champion, it is
            copied even though its package hash is the same.
        force: Whether to replace a package with a higher `PackageIdentity.priority` too.
    """
    champion = registry.get_champion()
    if champion is None:
        return
    is_phantom = champion.tags.get(PHANTOM_TAG) == "true"
    package = PackageIdentity(registry.name, champion.tags[PACKAGE_HASH_TAG], is_phantom)
    old_package = read_local_champion()
    is_current = old_package is not None and old_package.package_hash == package.package_hash
    if old_package is not None and not is_current:
        is_same_model = old_package.registered_name == registry.name
        if not force and not is_same_model and old_package.priority > package.priority:
            logger.info(
                "%s keeps the champion of `%s`. `evenscan promote %s` would replace it.",
                paths.CHAMPION,
                old_package.registered_name,
                champion.version,
            )
            return
        _back_up_if_unregistered(registry, old_package)

    _save_lineage(registry, champion)
    has_new_card = updated_version is not None and updated_version.version == champion.version
    if has_new_card or not is_current:
        with registry.download_artifact(champion, MODEL_ARTIFACT_PATH) as package_directory:
            replace_package(package_directory, paths.get_project_root() / paths.CHAMPION)


def _register_local_champion(registry: Registry, package: PackageIdentity) -> ModelVersion:
    """Upload the package in models/champion to a new run, with its lineage if there is a copy."""
    project_root = paths.get_project_root()
    tags = {PHANTOM_TAG: str(package.is_phantom).lower()}
    client = BufferedMlflowClient(project_root, registry.name)
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        client.start_run(RESTORATION_RUN_NAME, stage="register", **tags) as run_logger,
    ):
        package_directory = Path(temporary_directory, MODEL_ARTIFACT_PATH)
        copy_package_files(project_root / paths.CHAMPION, package_directory)
        lineage_path = None
        if _get_lineage_path(package.package_hash).exists():
            lineage_path = Path(temporary_directory, paths.LINEAGE_FILE_NAME)
            shutil.copyfile(_get_lineage_path(package.package_hash), lineage_path)
        return registry.create_version(run_logger.run_id, package_directory, lineage_path, tags)


def _back_up_if_unregistered(registry: Registry, package: PackageIdentity) -> None:
    """Copy the package in models/champion to models/previous, unless the registry holds it."""
    if replace(registry, name=package.registered_name).get_version_by_hash(package.package_hash):
        return
    project_root = paths.get_project_root()
    backup_path = paths.CHAMPION_BACKUPS / package.package_hash
    with write_atomically(project_root / backup_path) as temporary_path:
        copy_package_files(project_root / paths.CHAMPION, temporary_path)
    logger.warning(
        "The model of `%s` in %s is not in this registry. It has been copied to %s.",
        package.registered_name,
        paths.CHAMPION,
        backup_path,
    )


def _save_lineage(registry: Registry, champion: ModelVersion) -> None:
    """Keep the champion's lineage outside models/champion, which users distribute."""
    lineage_path = _get_lineage_path(champion.tags[PACKAGE_HASH_TAG])
    if lineage_path.exists() or not registry.has_artifact(champion, paths.LINEAGE_FILE_NAME):
        return
    with (
        registry.download_artifact(champion, paths.LINEAGE_FILE_NAME) as downloaded_path,
        write_atomically(lineage_path) as temporary_path,
    ):
        shutil.copyfile(downloaded_path, temporary_path)


def _get_lineage_path(package_hash: str) -> Path:
    return paths.get_project_root() / paths.CHAMPION_LINEAGES / f"{package_hash}.parquet"
