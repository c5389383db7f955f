import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from evenscan.errors import UserError
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.data import load_patient_key
from evenscan.pipeline.model_ownership import check_model_owner, read_ownership_inputs
from evenscan.utils.atomic_io import remove_path

IMPORT_SCRIPT = """
import sys
from evenscan.pipeline.model_ownership import read_ownership_inputs
assert read_ownership_inputs("chest").local_owner_id
assert not {"mlflow", "pandas"} & set(sys.modules)
"""


@pytest.fixture(autouse=True)
def registered_project(tmp_path, monkeypatch):
    """A project that owns `chest`. test_registry.py checks this table against MLflow's schema."""
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect(paths.MLFLOW_DATABASE)) as connection, connection:
        connection.execute("CREATE TABLE registered_model_tags (name, key, value)")
        row = ["chest", "project", load_patient_key().project_id]
        connection.execute("INSERT INTO registered_model_tags VALUES (?, ?, ?)", row)


@pytest.mark.parametrize("deleted_path", [paths.PATIENT_KEY, paths.PATIENT_KEY.parent])
def test_missing_key_changes_the_cache_key_and_is_rejected(deleted_path):
    previous_inputs = read_ownership_inputs("chest")
    check_model_owner(previous_inputs)
    remove_path(deleted_path)
    inputs = read_ownership_inputs("chest")
    assert repr(inputs) != repr(previous_inputs)
    with pytest.raises(UserError, match=r"patient\.key was deleted"):
        check_model_owner(inputs)


def test_missing_key_is_accepted_for_an_unregistered_name_and_without_a_database():
    paths.PATIENT_KEY.unlink()
    check_model_owner(read_ownership_inputs("skin"))
    paths.MLFLOW_DATABASE.unlink()
    check_model_owner(read_ownership_inputs("chest"))
    assert not paths.MLFLOW_DATABASE.exists()


def test_reading_the_inputs_imports_neither_mlflow_nor_pandas():
    subprocess.run([sys.executable, "-c", IMPORT_SCRIPT], check=True)
