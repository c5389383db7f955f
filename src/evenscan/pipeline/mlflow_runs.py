"""A stage's MLflow run. MLflow is only a record: no stage reads its inputs from it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evenscan.data.store import ImageStore
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.tracking.runs import BufferedMlflowClient, MlflowRun
from evenscan.utils.atomic_io import write_text_atomically


@contextmanager
def start_stage_run(
    stage_context: StageContext, experiment_name: str, store: ImageStore
) -> Iterator[MlflowRun]:
    """Yield the stage's top-level run. A resumed stage continues the runs that it had created."""
    attempt_path = stage_context.work_directory / paths.ATTEMPT_FILE_NAME
    if not attempt_path.exists():
        write_text_atomically(attempt_path, secrets.token_hex(8))
    open_run_path = stage_context.work_directory / paths.OPEN_RUN_FILE_NAME
    write_text_atomically(open_run_path, experiment_name)

    tags = {
        "stage": stage_context.stage_name,
        "data_hash": store.data_hash,
        "phantom": str(store.is_phantom).lower(),
    }
    client = _open_buffered_client(stage_context.work_directory)
    with client.start_run(stage_context.stage_name, **tags) as run_logger:
        yield run_logger
    open_run_path.unlink()


def terminate_orphaned_runs(work_directory: Path) -> None:
    """Mark the runs that the killed stage of `work_directory` left running as killed."""
    if _open_buffered_client(work_directory).terminate_previous_runs():
        (work_directory / paths.OPEN_RUN_FILE_NAME).unlink()


def _open_buffered_client(work_directory: Path) -> BufferedMlflowClient:
    experiment_name = (work_directory / paths.OPEN_RUN_FILE_NAME).read_text(encoding="utf-8")
    attempt_id = (work_directory / paths.ATTEMPT_FILE_NAME).read_text(encoding="utf-8")
    return BufferedMlflowClient(paths.get_project_root(), experiment_name, attempt_id)
