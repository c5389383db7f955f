"""Fixtures for tests that need an MLflow store. Only those tests import MLflow."""

import os
import shutil
from unittest import mock

import pytest


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """MLflow takes seconds to create its tables, so tests copy this file."""
    from evenscan.tracking.local_store import DATABASE_FILE_NAME, prepare_local_store

    directory = tmp_path_factory.mktemp("empty-store")
    prepare_local_store(directory)
    return directory / DATABASE_FILE_NAME


@pytest.fixture
def project_root(tmp_path, empty_database):
    """A directory with an empty mlflow.db. The process's tracking URI is reset afterwards."""
    import mlflow

    root = tmp_path / "my study"
    root.mkdir()
    shutil.copy(empty_database, root)
    with mock.patch.dict(os.environ):
        yield root
        mlflow.set_tracking_uri(None)
