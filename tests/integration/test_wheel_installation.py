"""Installation from a wheel or a Git URL, into a virtual environment that shares dependencies."""

import json
import os
import shutil
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from evenscan.telemetry import TELEMETRY_OPT_OUTS
from support.commands import run_command
from support.project import (
    GIT_IDENTITY,
    REPOSITORY_ROOT,
    SINGLE_ARM_OVERRIDES,
    TEMPLATE_FILES,
    TINY_OVERRIDES,
    parse_executed_stages,
)

BUILD_FILES = ("pyproject.toml", "README.md", ".dvc/.gitignore", *TEMPLATE_FILES)
OFFLINE_PIP_OPTIONS = ("--quiet", "--no-deps", "--no-build-isolation", "--no-index")
# The default start method of Windows and macOS.
SPAWN_SCRIPT = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)"

# This runs without the telemetry opt-outs, so it first blocks its own network access.
IMPORT_MLFLOW_SCRIPT = """
import json, os, sys

def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("this test has no network access")

sys.addaudithook(forbid_network)
import mlflow

print(json.dumps({"modules": list(sys.modules), "variables": list(os.environ)}))
"""


@pytest.fixture
def source_directory(tmp_path, monkeypatch):
    """A Git repository with the files from which the wheel is built."""
    for name, value in GIT_IDENTITY.items():
        monkeypatch.setenv(name, value)
    directory = tmp_path / "source"
    shutil.copytree(REPOSITORY_ROOT / "src", directory / "src")
    (directory / ".dvc").mkdir()
    for name in BUILD_FILES:
        shutil.copyfile(REPOSITORY_ROOT / name, directory / name)
    run_command("git", "init", cwd=directory)
    commit_all_files(directory)
    return directory


@pytest.fixture
def wheel_path(source_directory, tmp_path):
    """The wheel that is built from `source_directory`."""
    command = [sys.executable, "-m", "pip", "wheel", *OFFLINE_PIP_OPTIONS]
    run_command(*command, "--wheel-dir", tmp_path, source_directory)
    (path,) = tmp_path.glob("*.whl")
    return path


@pytest.fixture
def site_directory(tmp_path, monkeypatch):
    """Activate a new virtual environment, and return its site-packages directory."""
    environment_directory = tmp_path / "environment"
    venv.create(environment_directory)
    directory = Path(sysconfig.get_path("purelib", vars={"base": environment_directory}))
    # This adds the dependencies to sys.path, but does not run the .pth files among them.
    (directory / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (directory / "spawn.pth").write_text(SPAWN_SCRIPT)
    monkeypatch.setenv("PATH", str(environment_directory / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site-cache"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return directory


def commit_all_files(repository_directory):
    run_command("git", "add", ".", cwd=repository_directory)
    run_command("git", "commit", "--message", "Release", cwd=repository_directory)


def install_package(requirement):
    options = ["--force-reinstall", *OFFLINE_PIP_OPTIONS]
    run_command("python", "-m", "pip", "install", *options, requirement)


def test_installed_wheel_runs_a_new_project_and_an_upgrade_reruns_only_changed_stages(
    source_directory, wheel_path, site_directory, tmp_path
):
    install_package(wheel_path)
    package_path = run_command("python", "-c", "import evenscan; print(evenscan.__file__)").stdout
    assert str(site_directory) in package_path

    project_directory = tmp_path / "study"
    assert_new_project_runs(project_directory)
    assert str(tmp_path) not in (project_directory / "dvc.lock").read_text()

    with (source_directory / "src/evenscan/reporting/summary.py").open("a") as file:
        file.write("NEW_CONSTANT = 1\n")
    commit_all_files(source_directory)
    install_package(f"git+{source_directory.as_uri()}")
    result = run_command("python", "-m", "dvc", "repro", cwd=project_directory)
    assert "Running stage 'check'" in result.stdout
    assert parse_executed_stages(result.stdout) == ["report"]

    run_command("evenscan", "init", tmp_path / "second")
    assert (tmp_path / "second/.dvc/config").exists()


def assert_new_project_runs(directory):
    directory.mkdir()
    (directory / ".gitignore").write_text("existing-pattern")
    run_command("evenscan", "init", directory)
    assert (directory / "dvc.yaml").read_bytes() == (REPOSITORY_ROOT / "dvc.yaml").read_bytes()

    overrides = [*TINY_OVERRIDES, *SINGLE_ARM_OVERRIDES, "ingest.phantom_images=400"]
    options = [f"--set={override}" for override in [*overrides, "train.epochs=1"]]
    run_command("evenscan", "use", "quick", "--smoke", *options, cwd=directory)
    assert (
        "version 1: promoted" in run_command("python", "-m", "dvc", "repro", cwd=directory).stderr
    )

    private_paths = ["existing-pattern", "data/lookup.csv", "mlflow.db"]
    result = run_command("git", "check-ignore", *private_paths, cwd=directory)
    assert result.stdout.splitlines() == private_paths


def test_installed_wheel_does_not_affect_other_programs(wheel_path, site_directory, monkeypatch):
    with zipfile.ZipFile(wheel_path) as wheel:
        assert not [name for name in wheel.namelist() if name.endswith(".pth")]
    install_package(wheel_path)
    installed_names = {path.name for path in site_directory.glob("*.pth")}
    assert installed_names == {"dependencies.pth", "spawn.pth"}

    for name in TELEMETRY_OPT_OUTS:
        monkeypatch.delenv(name, raising=False)
    state = json.loads(run_command("python", "-c", IMPORT_MLFLOW_SCRIPT).stdout)
    assert "evenscan_mlflow_plugin" in state["modules"]
    assert "evenscan" not in state["modules"]
    assert not set(TELEMETRY_OPT_OUTS) & set(state["variables"])


def test_init_refuses_to_overwrite_another_pipeline(tmp_path):
    (tmp_path / "dvc.yaml").write_text("stages: {}")
    script = Path(sysconfig.get_path("scripts"), "evenscan")
    assert "has another dvc.yaml" in run_command(script, "init", tmp_path, exit_code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["dvc.yaml"]
