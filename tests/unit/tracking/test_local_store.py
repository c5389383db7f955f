import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from evenscan.errors import UserError
from evenscan.telemetry import TELEMETRY_OPT_OUTS
from evenscan.tracking.client import open_client
from evenscan.tracking.local_store import prepare_local_store
from evenscan.tracking.runs import BufferedMlflowClient

PLUGIN_PROBE = """
import sys
from mlflow.store.artifact.artifact_repository_registry import get_registered_artifact_repositories
repositories = get_registered_artifact_repositories()
print(repositories["file"].__module__, repositories["evenscan"].__module__)
print("evenscan" in sys.modules)
"""


def open_plain_client(project_root):
    return MlflowClient(f"sqlite:///{project_root}/mlflow.db")


def locate_note(project_root, run_id):
    """Resolve the run's URI directly, since a client caches the location within a process."""
    client = open_plain_client(project_root)
    artifact_uri = client.get_run(run_id).info.artifact_uri
    repository = get_artifact_repository(artifact_uri, tracking_uri=client.tracking_uri)
    return Path(repository.download_artifacts("note.txt"))


def create_run_with_file_uri(client, experiment_name, directory):
    experiment_id = client.create_experiment(experiment_name, directory.as_uri())
    run = client.create_run(experiment_id)
    client.log_text(run.info.run_id, "original", "note.txt")
    return run


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_moved_or_copied_project_uses_its_own_artifacts(project_root, tmp_path, relocate):
    with BufferedMlflowClient(project_root, "chest").start_run("report") as run_logger:
        run_logger.log_text("note.txt", "original")
    new_root = Path(relocate(project_root, tmp_path / "renamed"))
    note_path = locate_note(new_root, run_logger.run_id)
    assert note_path.is_relative_to(new_root)
    assert note_path.read_text() == "original"


def test_file_uris_of_release_0_1_are_migrated_and_others_are_kept(project_root, tmp_path):
    client = open_plain_client(project_root)
    run = create_run_with_file_uri(client, "chest", project_root / "mlruns/evenscan/chest")
    unrelated_run = create_run_with_file_uri(client, "unrelated", tmp_path / "elsewhere")
    client.create_registered_model("chest")
    client.create_model_version("chest", run.info.artifact_uri, run.info.run_id)
    new_root = project_root.rename(tmp_path / "renamed")

    prepare_local_store(new_root)
    prepare_local_store(new_root)

    client = open_plain_client(new_root)
    assert locate_note(new_root, run.info.run_id).read_text() == "original"
    expected_uri = run.info.artifact_uri.replace("file:", "evenscan:")
    assert client.get_model_version_download_uri("chest", "1") == expected_uri
    stored_run = client.get_run(unrelated_run.info.run_id)
    assert stored_run.info.artifact_uri == unrelated_run.info.artifact_uri


def test_plugin_neither_replaces_the_file_scheme_nor_imports_evenscan():
    # -S skips the .pth file with which `make` disables telemetry in its own environment.
    environment = {"PYTHONPATH": ":".join(sys.path), **TELEMETRY_OPT_OUTS}
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", PLUGIN_PROBE], env=environment, text=True
    )
    assert output.split() == [
        "mlflow.store.artifact.local_artifact_repo",
        "evenscan_mlflow_plugin",
        "False",
    ]


@pytest.mark.parametrize("directory_name", ["why?", "a%20b", "100% #1"])
def test_uri_syntax_in_the_project_path_is_escaped(project_root, tmp_path, directory_name):
    project_root = project_root.rename(tmp_path / directory_name)
    with BufferedMlflowClient(project_root, "chest").start_run("report") as run_logger:
        run_logger.log_text("note.txt", "original")
    assert list(tmp_path.iterdir()) == [project_root]
    assert len(list(project_root.rglob("note.txt"))) == 1

    new_root = project_root.rename(tmp_path / f"new {directory_name}")
    client = MlflowClient(prepare_local_store(new_root))
    artifact_uri = client.get_run(run_logger.run_id).info.artifact_uri
    repository = get_artifact_repository(artifact_uri, tracking_uri=client.tracking_uri)
    assert Path(repository.download_artifacts("note.txt")).read_text() == "original"


@pytest.mark.parametrize("is_uri_set", [False, True])
@pytest.mark.parametrize("byte_count", [50, 4096, 100_000, -1000])
def test_truncated_database_is_rejected(project_root, monkeypatch, byte_count, is_uri_set):
    database_path = project_root / "mlflow.db"
    database_path.write_bytes(database_path.read_bytes()[:byte_count])
    if is_uri_set:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database_path}")
    with pytest.raises(UserError, match=r"mlflow\.db is damaged.*backup"):
        open_client(project_root)
