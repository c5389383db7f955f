"""The directories under .evenscan/work that hold unfinished stages: locking and cleanup.

A work directory outlives its stage's success until DVC has recorded the outputs in dvc.lock.
Hashing the outputs can take minutes, and DVC reruns the stage if it is interrupted in that time.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from evenscan.pipeline import paths
from evenscan.utils.atomic_io import delete_atomically

logger = logging.getLogger(__name__)

MAX_UNFINISHED_AGE_SECONDS = 30 * 24 * 3600
LOCK_WARNING_SECONDS = 3


@contextmanager
def lock_work_directory(work_directory: Path) -> Iterator[None]:
    """Wait for, and then hold, the exclusive lock of a work directory."""
    lock = _get_lock(work_directory)
    try:
        lock.acquire(timeout=LOCK_WARNING_SECONDS)
    except Timeout:
        logger.warning("Waiting for another process that runs this stage with the same inputs.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def mark_stage_done(work_directory: Path) -> None:
    """Record that the stage succeeded, and that DVC has yet to update dvc.lock."""
    (work_directory / paths.DONE_FILE_NAME).write_text(_get_dvc_lock_timestamp())


def remove_stale_work_directories(current_directory: Path) -> None:
    """Delete the work of finished stages, and unfinished work older than 30 days.

    `current_directory` is kept unless its stage both finished and was recorded by DVC.
    """
    for directory in _iterate_idle_directories():
        is_done = (directory / paths.DONE_FILE_NAME).exists()
        if directory == current_directory:
            is_stale = is_done and not _is_done_but_unrecorded(directory)
        else:
            age_seconds = time.time() - directory.stat().st_mtime
            is_stale = is_done or age_seconds > MAX_UNFINISHED_AGE_SECONDS
        if is_stale:
            logger.debug("Deleting the stale work directory %s", directory)
            delete_atomically(directory)


def recover_interrupted_stages() -> None:
    """Keep work that DVC never recorded, and terminate MLflow runs that were left running.

    This must run in `check`: once DVC has recorded that stage, dvc.lock has a new timestamp.
    """
    for directory in _iterate_idle_directories():
        if _is_done_but_unrecorded(directory):
            (directory / paths.DONE_FILE_NAME).unlink()
        if (directory / paths.OPEN_RUN_FILE_NAME).exists():
            from evenscan.pipeline.mlflow_runs import terminate_orphaned_runs  # imports MLflow

            terminate_orphaned_runs(directory)


def _get_dvc_lock_timestamp() -> str:
    """Return the mtime of dvc.lock, or "". DVC rewrites it after every stage that it runs."""
    if not paths.PIPELINE_LOCK.exists():
        return ""
    return str(paths.PIPELINE_LOCK.stat().st_mtime_ns)


def _is_done_but_unrecorded(work_directory: Path) -> bool:
    done_path = work_directory / paths.DONE_FILE_NAME
    timestamp = _get_dvc_lock_timestamp()
    return timestamp != "" and done_path.exists() and done_path.read_text() == timestamp


def _iterate_idle_directories() -> Iterator[Path]:
    """Yield each work directory that no running stage has locked, while holding its lock."""
    work_root = paths.get_project_root() / paths.WORK_ROOT
    directories = [path for path in work_root.glob("*") if path.is_dir()]
    for directory in directories:
        with suppress(Timeout), _get_lock(directory).acquire(blocking=False):
            if directory.exists():
                yield directory


def _get_lock(work_directory: Path) -> FileLock:
    return FileLock(work_directory.with_suffix(".lock"))
