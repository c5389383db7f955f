"""Tests that models/champion survives a lost registry, `mlflow gc` and smoke tests."""

import shutil

import pytest
from mlflow.tracking._tracking_service.utils import _get_store

from evenscan.errors import UserError
from evenscan.pipeline import paths
from evenscan.pipeline.champion_directory import (
    read_local_champion,
    restore_registry_champion,
    sync_champion_directory,
    was_replaced_by,
)
from evenscan.tracking.client import open_client
from evenscan.tracking.model_directory import read_package_hash
from evenscan.tracking.registry import PACKAGE_HASH_TAG, PHANTOM_TAG, Registry
from evenscan.tracking.runs import BufferedMlflowClient
from support.factories import write_files
from support.onnx_models import make_model_metadata

FIRST_HASH = "a" * 16
SECOND_HASH = "b" * 16


@pytest.fixture(autouse=True)
def enter_project(project_root, monkeypatch):
    monkeypatch.chdir(project_root)


def open_registry(name):
    registry = Registry(open_client(paths.get_project_root()), name)
    registry.claim_name("this project")
    return registry


def promote_new_package(name, package_hash, is_phantom=False):
    """Register a package that has only metadata, promote it, and update models/champion."""
    project_root = paths.get_project_root()
    files = {
        "model/MLmodel": f"metadata: {{package_hash: {package_hash}}}".encode(),
        f"model/code/evenscan_{package_hash}/errors.py": b"",
        f"model/data/{package_hash}/network.onnx": b"",
        paths.LINEAGE_FILE_NAME: b"lineage",
    }
    directory = write_files(project_root.parent / package_hash, files)
    metadata = make_model_metadata(model_name=f"{name}/{package_hash}", is_phantom=is_phantom)
    metadata.save(directory / "model/data" / package_hash)

    registry = open_registry(name)
    with BufferedMlflowClient(project_root, name).start_run("register") as run_logger:
        version = registry.create_version(
            run_logger.run_id,
            directory / "model",
            directory / paths.LINEAGE_FILE_NAME,
            {PHANTOM_TAG: str(is_phantom).lower()},
        )
    registry.promote(version)
    sync_champion_directory(registry)
    return registry


def delete_registered_model(registry):
    registry.client.delete_registered_model(registry.name)


def purge_champion_run(registry):
    """Delete the run as `mlflow gc` does."""
    _get_store()._hard_delete_run(registry.get_champion().run_id)


def delete_artifacts(registry):
    shutil.rmtree("mlruns")


@pytest.mark.parametrize("delete", [delete_registered_model, purge_champion_run, delete_artifacts])
def test_lost_champion_is_restored_with_its_lineage_and_without_user_files(delete):
    delete(promote_new_package("chest", FIRST_HASH))
    (paths.CHAMPION / "patients.csv").touch()
    registry = open_registry("chest")
    assert registry.get_champion() is None

    restore_registry_champion(registry)
    champion = registry.get_champion()
    assert champion.tags[PACKAGE_HASH_TAG] == FIRST_HASH
    assert not registry.is_promotion_pending(champion)
    with registry.download_artifact(champion, paths.LINEAGE_FILE_NAME) as lineage_path:
        assert lineage_path.read_bytes() == b"lineage"
    with registry.download_artifact(champion, "model") as package_directory:
        assert {path.name for path in package_directory.iterdir()} == {"MLmodel", "code", "data"}


def test_champion_is_restored_without_a_lineage():
    delete_registered_model(promote_new_package("chest", FIRST_HASH))
    shutil.rmtree(paths.CHAMPION_LINEAGES)
    registry = open_registry("chest")
    restore_registry_champion(registry)
    sync_champion_directory(registry)
    assert not registry.has_artifact(registry.get_champion(), paths.LINEAGE_FILE_NAME)


def test_champion_of_another_model_is_not_restored():
    promote_new_package("chest", FIRST_HASH)
    registry = open_registry("skin")
    restore_registry_champion(registry)
    assert registry.get_champion() is None


def test_version_whose_run_was_purged_cannot_be_selected():
    registry = promote_new_package("chest", FIRST_HASH)
    purge_champion_run(registry)
    assert registry.get_version_by_hash(FIRST_HASH) is None
    with pytest.raises(UserError, match="version 1 of `chest` was deleted with its MLflow run"):
        registry.get_version(1)
    with pytest.raises(UserError, match="was deleted with its MLflow run"):
        registry.find_version("@champion")


@pytest.mark.parametrize(
    ("first_name", "second_name", "expected_hash"),
    [
        ("chest", "chest-smoke", FIRST_HASH),
        ("chest", "phantom", FIRST_HASH),
        ("phantom-smoke", "chest-smoke", SECOND_HASH),
        ("phantom", "chest", SECOND_HASH),
        ("chest", "skin", SECOND_HASH),
    ],
)
def test_smoke_and_phantom_models_replace_a_real_one_only_if_forced(
    first_name, second_name, expected_hash
):
    promote_new_package(first_name, FIRST_HASH, first_name.startswith("phantom"))
    registry = promote_new_package(second_name, SECOND_HASH, second_name.startswith("phantom"))
    assert read_local_champion().package_hash == expected_hash
    sync_champion_directory(registry, force=True)
    assert read_local_champion().package_hash == SECOND_HASH
    assert not paths.CHAMPION_BACKUPS.exists()


def test_package_that_the_registry_lacks_is_backed_up_before_it_is_replaced():
    delete_registered_model(promote_new_package("chest", FIRST_HASH))
    promote_new_package("skin", SECOND_HASH)
    assert read_package_hash(paths.CHAMPION) == SECOND_HASH
    assert read_package_hash(paths.CHAMPION_BACKUPS / FIRST_HASH) == FIRST_HASH


def test_previous_champion_is_recognized_without_its_version():
    promote_new_package("chest", FIRST_HASH)
    champion = promote_new_package("chest", SECOND_HASH).get_champion()
    assert was_replaced_by(FIRST_HASH, champion)
    assert not was_replaced_by("c" * 16, champion)
