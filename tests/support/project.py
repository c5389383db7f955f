"""A tiny evenscan project on disk, with real Git, DVC and MLflow state.

A stage's process spends seconds on importing torch and MLflow, which is more than its work on a
tiny project. So `run_stages`, `run_dvc` and `invoke_cli` execute in the test's process. `run` and
`start` create subprocesses, for tests of signals, exit codes, installation and edited source code.
"""

import json
import os
import re
import shlex
import shutil
import sysconfig
import tempfile
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import dvc.cli
import mlflow
import pandas as pd
import torch
from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from evenscan.cli import app
from evenscan.config.io import load_params, read_yaml_mapping, save_params
from evenscan.config.recipes import compose_params
from evenscan.pipeline.fingerprints import PACKAGE_ROOT, STAGES
from evenscan.pipeline.runner import run_stage
from evenscan.tracking.local_store import prepare_local_store
from support.commands import run_command, start_process
from support.factories import write_files
from support.processes import find_free_port, is_port_open, wait_until

REPOSITORY_ROOT = Path(__file__).parents[2]
TEMPLATE_FILES = ("dvc.yaml", "MLproject", ".gitignore", ".dvcignore", ".dvc/config")
ALL_STAGES = ("check", *STAGES)
GIT_IDENTITY = {
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test",
}
CHECKPOINT_NAME_PATTERN = re.compile(r"checkpoint|[0-9a-f]{16}")

# Needs escaping in CSV, HTML, Markdown and matplotlib, and is not ASCII.
SPECIAL_CLASS_NAME = "=<i>$x$ & 肺"

# Applied to every project, on top of `--smoke`.
TINY_OVERRIDES = (
    "classifier.network=test_resnet",
    "classifier.weights=random",
    "gan.size=14",
    "pool.feature_network=resnet18.a1_in1k",
    "ingest.size=64",
    "train.size=48",
    "search.iterations=2",
    "package.quantise=false",
)
# Trains one classifier until it has learned the phantoms, and skips the optional stages.
SINGLE_ARM_OVERRIDES = (
    "gan.enabled=false",
    "search.strategy=none",
    "crossval.enabled=false",
    "arms=[{name: plain, balance: {siir: 0}}]",
    "classifier.frozen_groups=0",
    "train={epochs: 8, max_epoch_images: null, max_validation_images: null}",
)


class Project:
    """The project in `directory`/"my study". Files that are not part of it go beside it.

    Attributes:
        root: The project's root directory. Its name contains a space.
        log_path: Receives the output of the latest `start`.
        environment: The environment variables of the project's commands.
    """

    def __init__(self, directory):
        self.directory = directory
        self.root = directory / "my study"
        self.log_path = directory / "output.log"
        self.environment = {
            **os.environ,
            **GIT_IDENTITY,
            "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
            "SHELL": "/bin/sh",  # unlike bash, it may remain between DVC and the stage's process
            "OMP_NUM_THREADS": "1",  # floating-point sums depend on the thread count
            "PYTHONUNBUFFERED": "1",
            "DVC_SITE_CACHE_DIR": str(directory / "dvc-site-cache"),
        }

    @classmethod
    def create(cls, directory, overrides=(), *, source=None, recipe="quick", has_database=True):
        """Create and commit a project in which no stage has run.

        Args:
            directory: The parent of the project's root directory.
            overrides: `key=value` assignments, applied after `TINY_OVERRIDES`.
            source: The path of the data source. The default is generated phantoms.
            recipe: The name of the recipe.
            has_database: Copy an empty mlflow.db, which saves the seconds of creating its schema.
        """
        project = cls(directory)
        files = {name: (REPOSITORY_ROOT / name).read_bytes() for name in TEMPLATE_FILES}
        if has_database:
            files["mlflow.db"] = _create_empty_database()
        write_files(project.root, files)
        source_text = None if source is None else str(source)
        params = compose_params({}, recipe, source_text, [*TINY_OVERRIDES, *overrides], smoke=True)
        save_params(project.root / "params.yaml", params)
        project.run("git", "init", "--quiet")
        project.commit()
        return project

    def install_source_copy(self):
        """Make subprocesses import a copy of the evenscan package, and return its directory."""
        package_directory = self.directory / "installed" / "evenscan"
        shutil.copytree(PACKAGE_ROOT, package_directory)
        self.environment["PYTHONPATH"] = str(package_directory.parent)
        return package_directory

    def set_params(self, *assignments):
        """Apply `key=value` assignments to params.yaml."""
        path = self.root / "params.yaml"
        save_params(path, compose_params(read_yaml_mapping(path), None, assignments=assignments))

    def commit(self):
        self.run("git", "add", ".")
        self.run("git", "commit", "--message", "Save")

    # Execution in this process

    def run_stages(self, *stage_names):
        """Run stages without DVC."""
        with self._activate():
            for stage_name in stage_names:
                run_stage(stage_name, load_params(Path("params.yaml")))

    def run_dvc(self, *arguments, subprocess_stages=()):
        """Run a DVC command, and return the stages that it executed, other than `check`.

        DVC selects, hashes, caches and records the stages as usual. Only its call of the shell is
        replaced: a stage runs in this process, unless it is in `subprocess_stages`.
        """
        executed_stages = []
        stage_errors = []

        def execute_stage(shell_executable, command_line, *, cwd, env, **popen_options):
            command = shlex.split(command_line)
            stage_name = command[-1]
            executed_stages.append(stage_name)
            try:
                if stage_name in subprocess_stages:
                    run_command(*command, cwd=cwd, env=env)
                else:
                    with chdir(cwd), mock.patch.dict(os.environ, env):
                        run_stage(stage_name, load_params(Path("params.yaml")))
            except Exception as error:
                stage_errors.append(error)  # DVC would log it without the traceback
                raise

        with self._activate(), mock.patch("dvc.stage.run._run", execute_stage):
            exit_code = dvc.cli.main(list(arguments))
        if stage_errors:
            raise stage_errors[0]
        assert exit_code == 0, f"dvc {arguments} exited with code {exit_code}"
        return [stage_name for stage_name in executed_stages if stage_name != "check"]

    def reproduce(self, *arguments, subprocess_stages=()):
        """Call `run_dvc` for `dvc repro`."""
        return self.run_dvc("repro", *arguments, subprocess_stages=subprocess_stages)

    def invoke_cli(self, *arguments):
        """Run an evenscan command that must succeed, and return the result of Typer's runner."""
        with self._activate():
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    @contextmanager
    def _activate(self):
        """Give this process the state of a new process in the project."""
        torch.set_num_threads(1)
        # MLflow keys this cache by run id, and the copies of a project have the same ids.
        _artifact_repos_cache.clear()
        with chdir(self.root), mock.patch.dict(os.environ, self.environment), threadpool_limits(1):
            try:
                yield
            finally:
                mlflow.set_tracking_uri(None)

    # Execution in subprocesses

    def run(self, *command, exit_code=0):
        """Run a command, assert its exit code, and return the `CompletedProcess`."""
        return run_command(*command, exit_code=exit_code, cwd=self.root, env=self.environment)

    def reproduce_in_subprocess(self, *arguments):
        """Run `dvc repro`, and return the stages that it executed, other than `check`."""
        return parse_executed_stages(self.run("dvc", "repro", *arguments).stdout)

    @contextmanager
    def start(self, *command, **options):
        """Like `start_process`, with stdout and stderr in `log_path`."""
        with (
            self.log_path.open("w") as log,
            start_process(
                command, cwd=self.root, env=self.environment, stdout=log, stderr=log, **options
            ) as process,
        ):
            yield process

    @contextmanager
    def start_mlflow_server(self, *arguments, port=None):
        """Run `mlflow ARGUMENTS` on a loopback port, and yield its URL once it is listening."""
        port = port or find_free_port()
        command = ["mlflow", *arguments, "--host", "127.0.0.1", "--port", str(port)]
        environment = self.environment | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with start_process([*command, "--workers", "1"], cwd=self.root, env=environment) as process:
            wait_until(lambda: is_port_open(port), process)
            yield f"http://127.0.0.1:{port}"

    # Inspection

    @property
    def model_name(self):
        """The name of the MLflow experiment and of the registered model."""
        return read_yaml_mapping(self.root / "params.yaml")["data"]["name"]

    @property
    def client(self):
        """A client of the project's own MLflow store."""
        _artifact_repos_cache.clear()
        return MlflowClient(f"sqlite:///{self.root}/mlflow.db")

    def read_text(self, relative_path):
        return (self.root / relative_path).read_text()

    def read_bytes(self, relative_path):
        return (self.root / relative_path).read_bytes()

    def read_json(self, relative_path):
        return json.loads(self.read_text(relative_path))

    def read_parquet(self, relative_path):
        return pd.read_parquet(self.root / relative_path)

    def read_source_paths(self):
        """Return the path of each image's source file, as a series indexed by image id."""
        return pd.read_csv(self.root / "data/lookup.csv", dtype=str).set_index("id")["path"]

    def list_checkpoints(self, stage_name):
        """List the checkpoint files of a stage and of its tasks."""
        paths = self.root.glob(f".evenscan/work/{stage_name}-*/*")
        return [path for path in paths if CHECKPOINT_NAME_PATTERN.fullmatch(path.name)]

    def list_task_results(self, stage_name="*"):
        """List the result files of a stage's finished tasks."""
        return list(self.root.glob(f".evenscan/work/{stage_name}-*/*.result"))

    def list_runs(self, run_name=None):
        """List the experiment's MLflow runs, or only those named `run_name`."""
        client = self.client
        runs = client.search_runs([client.get_experiment_by_name(self.model_name).experiment_id])
        return [run for run in runs if run_name in (None, run.info.run_name)]

    def get_run_statuses(self):
        return {run.info.status for run in self.list_runs()}

    def list_metric_points(self):
        """List (run name, key, step, value) for every logged point, including duplicates."""
        client = self.client
        points = []
        for run in self.list_runs():
            for key in run.data.metrics:
                for point in client.get_metric_history(run.info.run_id, key):
                    points.append((run.info.run_name, key, point.step, round(point.value, 5)))
        return sorted(points)

    def get_version_tags(self, version_number):
        return self.client.get_model_version(self.model_name, str(version_number)).tags

    def get_champion_number(self):
        """Return the champion's version number, and assert that models/champion contains it."""
        version = self.client.get_model_version_by_alias(self.model_name, "champion")
        (data_directory,) = (self.root / "models/champion/data").iterdir()
        assert data_directory.name == version.tags["package_hash"]
        return int(version.version)


def parse_executed_stages(dvc_output):
    """Return the stages, other than `check`, that the output of `dvc repro` reports as run."""
    return re.findall(r"Running stage '(?!check)(\w+)'", dvc_output)


@cache
def _create_empty_database():
    """Return the content of a new mlflow.db."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        prepare_local_store(Path(directory))
        return Path("mlflow.db").read_bytes()
