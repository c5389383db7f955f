"""A pipeline that is interrupted in stage after stage must match an uninterrupted one."""

import os
import signal
import time
from contextlib import contextmanager, suppress

import psutil

from evenscan.utils.process_pool import POLL_INTERVAL_SECONDS
from support.processes import is_alive, wait_until
from support.project import ALL_STAGES, Project

OVERRIDES = (
    "ingest={phantom_images: 600, max_per_class: 40}",
    "gan={images: [60, 60], tuning_images: 20}",
    "arms=[{name: baseline, tuned_by: injected, balance: {siir: 0}}, {name: injected}]",
    "search={iterations: 1, rungs: []}",
    "crossval={epochs: 3, max_epoch_images: 24}",
    "train={epochs: 12, max_epoch_images: 24}",
    "package.quantise=true",
)
COMPARED_OUTPUTS = ("data/pools/common/images.npy", "data/search.json", "reports/metrics.json")
RESUME_MESSAGE = "Resuming the interrupted stage."
PRINT_WORK_DIRECTORY_SCRIPT = """
from evenscan.config.io import load_params
from evenscan.pipeline import paths
from evenscan.pipeline.runner import get_work_directory

print(get_work_directory("train", load_params(paths.PARAMS)))
"""


def test_interrupted_pipeline_resumes_to_the_results_of_an_uninterrupted_run(tmp_path):
    overrides = [*OVERRIDES, "compute.checkpoint_seconds=0"]
    project = Project.create(tmp_path / "interrupted", overrides)
    project.run_stages("check")  # caches the slow preflight checks

    assert_killing_dvc_stops_its_stage_without_output(project)
    assert_work_that_dvc_did_not_record_is_reused(project)
    assert_next_run_terminates_the_runs_of_a_killed_stage(project)
    assert_stage_resumes(project, "gan")
    project.reproduce("pool")
    assert_signal_ends_the_runs_and_keeps_finished_tasks(project, "search", signal.SIGTERM)
    assert_signal_ends_the_runs_and_keeps_finished_tasks(project, "crossval", signal.SIGINT)
    project.reproduce("compare")
    assert_full_disk_gives_a_message_and_no_partial_output(project)
    assert_checkpoint_is_specific_to_data_parameters_and_code(project)
    assert_killed_packaging_leaves_no_output(project)
    assert project.reproduce() == ["package", "audit", "register", "report"]

    reference_project = Project.create(tmp_path / "uninterrupted", OVERRIDES)
    reference_project.run_stages(*ALL_STAGES)
    assert_results_are_equal(project, reference_project)


def interrupt_stage(project, stage_name, signal_number, min_result_count=0, send_signal=os.killpg):
    """Run `dvc repro`, interrupt it in a stage, and return its output once all processes are gone.

    Args:
        project: The project.
        stage_name: The signal is sent once this stage has a checkpoint.
        signal_number: The signal.
        min_result_count: The number of tasks that the stage must have finished by then.
        send_signal: `os.killpg` signals DVC and the stage, and `os.kill` signals only DVC.
    """

    def has_checkpoint():
        has_results = len(project.list_task_results(stage_name)) >= min_result_count
        return has_results and project.list_checkpoints(stage_name)

    with project.start("dvc", "repro") as process:
        wait_until(has_checkpoint, process)
        os.killpg(process.pid, signal.SIGSTOP)  # otherwise a short stage could finish first
        descendants = psutil.Process(process.pid).children(recursive=True)
        send_signal(process.pid, signal_number)
        time.sleep(POLL_INTERVAL_SECONDS)  # the stage checks on DVC as soon as it continues
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGCONT)
        process.wait()
        wait_until(lambda: not any(map(is_alive, descendants)), timeout_seconds=60)
    return project.log_path.read_text()


def assert_killing_dvc_stops_its_stage_without_output(project):
    output = interrupt_stage(project, "ingest", signal.SIGKILL, send_signal=os.kill)
    assert "Interrupted." in output
    assert not (project.root / "data/store").exists()


def assert_work_that_dvc_did_not_record_is_reused(project):
    assert RESUME_MESSAGE in project.run("evenscan", "stage", "ingest").stderr
    assert RESUME_MESSAGE in project.run("dvc", "repro", "ingest").stderr


def assert_next_run_terminates_the_runs_of_a_killed_stage(project):
    interrupt_stage(project, "gan", signal.SIGKILL, min_result_count=2)
    assert not (project.root / "models/generators").exists()
    assert project.get_run_statuses() == {"FINISHED", "RUNNING"}
    project.reproduce("check")
    assert project.get_run_statuses() == {"FINISHED", "KILLED"}


def assert_signal_ends_the_runs_and_keeps_finished_tasks(project, stage_name, signal_number):
    output = interrupt_stage(project, stage_name, signal_number, min_result_count=2)
    assert "Traceback" not in output
    assert project.get_run_statuses() == {"FINISHED", "KILLED"}
    assert_stage_resumes(project, stage_name)


def assert_stage_resumes(project, stage_name):
    """Complete an interrupted stage, and assert that it repeats none of its finished tasks."""
    result_mtimes = {
        path: path.stat().st_mtime_ns for path in project.list_task_results(stage_name)
    }
    assert result_mtimes
    assert project.reproduce(stage_name) == [stage_name]
    assert {path: path.stat().st_mtime_ns for path in result_mtimes} == result_mtimes


def assert_full_disk_gives_a_message_and_no_partial_output(project):
    # The database still fits, and a checkpoint does not.
    max_file_bytes = (project.root / "mlflow.db").stat().st_size + 500_000
    with project.start("dvc", "repro", max_file_bytes=max_file_bytes) as process:
        assert process.wait() != 0
    output = project.log_path.read_text()
    assert "Free some disk space" in output
    assert "Traceback" not in output
    assert not list(project.root.glob("models/*classifier*"))
    assert not list(project.root.rglob("*.partial"))


@contextmanager
def replace_temporarily(path, old_bytes, new_bytes):
    original_content = path.read_bytes()
    assert old_bytes in original_content
    path.write_bytes(original_content.replace(old_bytes, new_bytes))
    yield
    path.write_bytes(original_content)


def assert_checkpoint_is_specific_to_data_parameters_and_code(project):
    package_directory = project.install_source_copy()
    interrupt_stage(project, "train", signal.SIGKILL)
    (checkpoint_path,) = project.list_checkpoints("train")

    def is_checkpoint_used():
        result = project.run("python", "-c", PRINT_WORK_DIRECTORY_SCRIPT)
        return result.stdout.strip() == str(checkpoint_path.parent)

    params_path = project.root / "params.yaml"
    with replace_temporarily(params_path, b"promote: auto", b"promote: manual"):
        assert is_checkpoint_used()
    with replace_temporarily(params_path, b"\nseed: 0", b"\nseed: 1"):
        assert not is_checkpoint_used()
    with replace_temporarily(package_directory / "training/augmentation.py", b"0.5", b"0.4"):
        assert not is_checkpoint_used()
    with replace_temporarily(project.root / "data/store/images.npy", b"\x7f", b"\x7e"):
        assert not is_checkpoint_used()


def assert_killed_packaging_leaves_no_output(project):
    output = interrupt_stage(project, "package", signal.SIGKILL)
    assert RESUME_MESSAGE in output  # of `train`
    assert not (project.root / "models/candidate").exists()


def assert_results_are_equal(project, reference_project):
    for path in COMPARED_OUTPUTS:
        assert project.read_bytes(path) == reference_project.read_bytes(path), path
    assert project.get_run_statuses() == {"FINISHED"}
    assert len(project.list_runs()) == len(reference_project.list_runs())
    assert project.list_metric_points() == reference_project.list_metric_points()
    assert not list(project.root.rglob("*.partial"))
    assert not project.list_task_results()
