"""Common DVC and MLflow workflows: cloning, moving, the run cache, experiments and servers."""

import base64
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
import requests
from mlflow import MlflowClient

from evenscan.inference.predictor import Predictor
from evenscan.tracking.model_directory import get_data_directory
from support.factories import encode_image, make_phantom_image
from support.processes import find_free_port, wait_until
from support.project import Project

REQUEST_TIMEOUT_SECONDS = 120

# Kills itself when all files are copied except MLmodel, which names the new package.
KILLED_PROMOTION_SCRIPT = """
import os, signal, sys
from evenscan.cli.promote import promote_version

def kill_before_last_rename(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("champion/MLmodel"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_before_last_rename)
promote_version(2)
"""


@pytest.fixture
def project(single_arm_project):
    return single_arm_project


def get_served_model_name(project):
    """Serve the registry's champion, and return the `model` column of one prediction."""
    image = base64.b64encode(encode_image(make_phantom_image(0))).decode()
    model_uri = f"models:/{project.model_name}@champion"
    arguments = ["models", "serve", "-m", model_uri, "--env-manager", "local"]
    with project.start_mlflow_server(*arguments) as url:
        response = requests.post(
            f"{url}/invocations",
            json={"dataframe_records": [{"image": image}]},
            timeout=REQUEST_TIMEOUT_SECONDS,
        )
    return response.json()["predictions"][0]["model"]


def get_candidate_model_name(project):
    return project.read_json("models/candidate-record/scores.json")["model"]


def get_champion_model_name(project):
    """Load models/champion, and return its model name."""
    return Predictor(get_data_directory(project.root / "models/champion")).metadata.model_name


def download_report_from_mlflow_ui(project):
    (report_run,) = project.list_runs("report")
    query = {"run_uuid": report_run.info.run_id, "path": "report.html"}
    with project.start_mlflow_server("ui") as url:
        response = requests.get(f"{url}/get-artifact", query, timeout=REQUEST_TIMEOUT_SECONDS)
    assert response.status_code == 200, response.text
    return response.content


def test_clone_pulls_and_registers_the_model_without_training(project, tmp_path):
    project.run_dvc("remote", "add", "--default", "storage", str(tmp_path / "remote"))
    project.commit()
    project.run_dvc("push")

    clone = Project(tmp_path / "clone")
    project.run("git", "clone", ".", str(clone.root))
    clone.run_dvc("pull")
    assert clone.reproduce() == ["register"]
    assert get_served_model_name(clone) == get_candidate_model_name(project)
    assert (clone.root / "models/champion/MLmodel").exists()
    assert clone.run("git", "status", "--porcelain").stdout == ""


def test_moved_project_serves_its_model_and_artifacts_immediately_and_retrains(project):
    previous_root = project.root
    project.root = previous_root.rename(previous_root.with_name("renamed"))
    artifact_uri = project.client.get_experiment_by_name(project.model_name).artifact_location
    recorded_directory = Path(unquote(urlparse(artifact_uri).path))

    assert get_served_model_name(project) == get_candidate_model_name(project)
    assert download_report_from_mlflow_ui(project) == project.read_bytes("reports/report.html")

    project.set_params("train.epochs=3")
    assert "train" in project.reproduce()
    assert "paired bootstrap resamples" in project.read_json("reports/registration.json")["reason"]
    assert not previous_root.exists()
    assert not recorded_directory.exists()


def test_registry_and_report_stay_consistent_after_rollbacks_and_a_killed_promotion(project):
    project.set_params("train.epochs=3")
    project.reproduce()
    project.invoke_cli("promote", 2)

    assert_run_cache_restores_version_1(project)
    assert_manual_promotion_updates_the_report(project)
    assert_killed_promotion_is_atomic_and_completed_later(project)


def assert_run_cache_restores_version_1(project):
    project.set_params("train.epochs=2")
    assert project.reproduce() == ["register", "report"]
    registration = project.read_json("reports/registration.json")
    assert registration["version"] == 1
    assert registration["champion"] == 2
    assert get_candidate_model_name(project).endswith(registration["package_hash"])
    assert "The champion is version 2." in project.read_text("reports/verdict.txt")
    assert len(project.client.search_model_versions()) == 2


def assert_manual_promotion_updates_the_report(project):
    project.invoke_cli("promote", 1)
    assert project.reproduce() == ["register", "report"]
    assert "The champion is" not in project.read_text("reports/verdict.txt")


def assert_killed_promotion_is_atomic_and_completed_later(project):
    previous_name = get_champion_model_name(project)
    project.run("python", "-c", KILLED_PROMOTION_SCRIPT, exit_code=-signal.SIGKILL)
    assert get_champion_model_name(project) == previous_name
    project.reproduce()
    assert get_champion_model_name(project).endswith(project.get_version_tags(2)["package_hash"])


def test_temporary_and_queued_experiments_log_to_the_project_store(project):
    project.run_dvc("exp", "run", "--temp", "--set-param", "train.epochs=4")
    project.run_dvc("exp", "run", "--queue", "--set-param", "train.epochs=5")
    try:
        project.run("dvc", "exp", "run", "--run-all")
    finally:
        project.run("dvc", "queue", "stop", "--kill")  # the queue's worker is a daemon

    epoch_counts = [run.data.params["epochs"] for run in project.list_runs("train")]
    assert sorted(epoch_counts) == ["2", "4", "5"]
    assert project.get_version_tags(2)["decision"] == "registered"
    assert project.get_version_tags(3)["decision"] == "registered"
    assert project.get_champion_number() == 1


def test_quiet_and_verbose_apply_to_the_stages_and_leave_stdout_unchanged(project):
    registration_path = project.root / "reports/registration.json"
    registration_path.unlink()  # makes `register` run
    quiet_result = project.run("evenscan", "run", "--quiet")
    assert registration_path.exists()
    assert quiet_result.stderr == ""
    assert "Macro-F1 is" in quiet_result.stdout

    registration_path.unlink()
    verbose_result = project.run("evenscan", "run", "--verbose")
    assert "Running stage 'register'" in verbose_result.stderr
    assert "version 1: promoted" in verbose_result.stderr
    assert "Work directory: " in verbose_result.stderr
    assert verbose_result.stdout == quiet_result.stdout


def test_tracking_server_outage_loses_neither_training_nor_metrics(project, tmp_path):
    shutil.rmtree(project.root / "models/champion")  # or the new server would get that champion
    port = find_free_port()
    tracking_uri = f"http://127.0.0.1:{port}"
    project.environment["MLFLOW_TRACKING_URI"] = tracking_uri
    error_message = (
        f"Error: The tracking server in MLFLOW_TRACKING_URI, {tracking_uri}, cannot be reached."
    )
    assert error_message in project.run("dvc", "repro", exit_code=255).stderr

    server_arguments = [
        "server",
        f"--backend-store-uri=sqlite:///{tmp_path}/team.db",
        f"--artifacts-destination={tmp_path}/artifacts",
    ]
    epoch_count = 30
    project.set_params(f"train.epochs={epoch_count}", "compute.checkpoint_seconds=0")
    with ExitStack() as server_stack:
        server_stack.enter_context(project.start_mlflow_server(*server_arguments, port=port))
        with project.start("dvc", "repro") as process:
            wait_until(lambda: project.list_checkpoints("train"), process)
            server_stack.close()
            assert process.wait() != 0
    output = project.log_path.read_text()
    assert error_message in output
    assert "Traceback" not in output
    (result_path,) = project.list_task_results("train")
    result_mtime = result_path.stat().st_mtime

    with project.start_mlflow_server(*server_arguments, port=port):
        project.reproduce("train")
        assert result_path.stat().st_mtime == result_mtime
        project.reproduce()
        assert get_served_model_name(project) == get_candidate_model_name(project)
        assert_runs_are_complete(MlflowClient(tracking_uri), project.model_name, epoch_count)


def assert_runs_are_complete(client, experiment_name, epoch_count):
    """Assert that all runs are finished, and that each training epoch was logged exactly once."""
    runs = client.search_runs([client.get_experiment_by_name(experiment_name).experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    (training_run,) = [run for run in runs if run.info.run_name == "train"]
    loss_history = client.get_metric_history(training_run.info.run_id, "epoch.train_loss")
    assert sorted(point.step for point in loss_history) == list(range(1, epoch_count + 1))
