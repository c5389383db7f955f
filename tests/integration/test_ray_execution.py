"""Task execution on real Ray nodes, which listen on the loopback interface only."""

import os
import secrets
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest
import timm
from safetensors.torch import load_file, save_file

from evenscan.compute.ray_environment import OFFLINE_ENVIRONMENT, disable_cloud_probe
from support.commands import start_process
from support.processes import wait_until
from support.project import Project

INITIAL_WEIGHTS = "initial.safetensors"
TRAINED_WEIGHTS = "models/classifier/weights.safetensors"
OVERRIDES = (
    "ingest={phantom_images: 400, max_per_class: 40}",
    f"classifier.weights={INITIAL_WEIGHTS}",
    "arms=[{name: baseline, tuned_by: injected, balance: {siir: 0}}, {name: injected}]",
    "search={iterations: 1, rungs: []}",
    "crossval={epochs: 20, max_epoch_images: 24}",
    "train={draws: 2, repeats: 1}",
    "compute.checkpoint_seconds=0.2",
)
COMPARED_OUTPUTS = (
    "data/pools/common/images.npy",
    "data/search.json",
    "data/out-of-fold.parquet",
    TRAINED_WEIGHTS,
)
AUTH_ENVIRONMENT = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
TWO_NODE_CLUSTER_SCRIPT = """
import signal
from ray.cluster_utils import Cluster

cluster = Cluster()
nodes = [cluster.add_node(num_cpus=1, include_dashboard=False) for _ in range(2)]
raylet_pids = [node.all_processes["raylet"][0].process.pid for node in nodes]
print(cluster.address, *raylet_pids, flush=True)
signal.pause()
"""


@dataclass(frozen=True)
class RayCluster:
    address: str
    raylets: list[psutil.Process]


def build_serial_project(directory):
    """Train without Ray, starting from weights in a file that Ray's nodes would not find."""
    project = Project.create(directory, OVERRIDES)
    save_file(timm.create_model("test_resnet").state_dict(), project.root / INITIAL_WEIGHTS)
    project.reproduce("train", "compare")
    return project


@pytest.fixture
def serial_project(project_cache, tmp_path):
    return project_cache.copy_project(build_serial_project, tmp_path / "serial")


@pytest.fixture
def cluster(tmp_path):
    """Two nodes with one CPU each, whose working directory is outside the project."""
    with disable_cloud_probe(tmp_path):
        environment = os.environ | OFFLINE_ENVIRONMENT | AUTH_ENVIRONMENT
    command = [sys.executable, "-c", TWO_NODE_CLUSTER_SCRIPT]
    with start_process(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        address, *raylet_pids = process.stdout.readline().split()
        assert address.startswith("127.0.0.1:")
        yield RayCluster(address, [psutil.Process(int(pid)) for pid in raylet_pids])


def find_busy_worker(raylet):
    """Return a worker process of the node that is running a task, or None."""
    for process in raylet.children(recursive=True):
        with suppress(psutil.Error):  # idle workers exit at any time
            if process.cmdline()[:1] == ["ray::run_worker_task"]:
                return process
    return None


def test_two_nodes_with_a_killed_worker_reproduce_the_serial_results(
    serial_project, cluster, tmp_path
):
    project = Project.create(
        tmp_path / "parallel", [*OVERRIDES, f"compute.ray='{cluster.address}'"]
    )
    (project.root / INITIAL_WEIGHTS).write_bytes(serial_project.read_bytes(INITIAL_WEIGHTS))
    project.environment |= OFFLINE_ENVIRONMENT | AUTH_ENVIRONMENT
    project.install_source_copy()  # the nodes receive this code from the driver
    project.reproduce("search", subprocess_stages={"gan", "search"})

    def find_worker_to_kill():
        """Return the second node's worker once both nodes are busy and have checkpoints."""
        if len(project.list_checkpoints("crossval")) < len(cluster.raylets):
            return None
        workers = [find_busy_worker(raylet) for raylet in cluster.raylets]
        return workers[-1] if all(workers) else None

    with project.start("dvc", "repro", "train") as process:
        wait_until(find_worker_to_kill, process).kill()
        assert process.wait() == 0, project.log_path.read_text()
    assert "Ray lost a worker" in project.log_path.read_text()
    project.reproduce("compare")

    for path in COMPARED_OUTPUTS:
        assert project.read_bytes(path) == serial_project.read_bytes(path), path
    assert project.get_run_statuses() == {"FINISHED"}
    assert project.list_metric_points() == serial_project.list_metric_points()


def test_local_ray_reruns_nothing_and_reproduces_the_serial_weights(serial_project):
    project = serial_project
    project.environment |= OFFLINE_ENVIRONMENT
    serial_weights = project.read_bytes(TRAINED_WEIGHTS)
    project.set_params("compute.ray=local")
    assert project.reproduce("train") == []

    assert project.reproduce_in_subprocess("--force", "--single-item", "train") == ["train"]
    assert project.read_bytes(TRAINED_WEIGHTS) == serial_weights
    assert len(project.list_runs("train")) == 2


def test_new_content_of_the_weights_file_invalidates_only_classifier_training(serial_project):
    weights_path = serial_project.root / INITIAL_WEIGHTS
    save_file({key: value * 2 for key, value in load_file(weights_path).items()}, weights_path)
    serial_project.reproduce("check")
    status = serial_project.run("dvc", "status").stdout
    assert "fingerprints/train" in status
    assert "fingerprints/gan" not in status
