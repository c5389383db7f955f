"""Runs one stage, with a work directory from which it resumes after an interruption."""

import logging
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.config.schema import Params
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.stage_key import compute_stage_key
from evenscan.pipeline.work_directories import (
    lock_work_directory,
    mark_stage_done,
    recover_interrupted_stages,
    remove_stale_work_directories,
)

logger = logging.getLogger(__name__)


def run_stage(stage_name: str, params: Params) -> None:
    """Call `run` of the module `evenscan.stages.<stage_name>` in the current project.

    The stage's outputs appear only if it succeeds.
    """
    stage_module = import_module(f"evenscan.stages.{stage_name}")
    if stage_name == "check":  # it runs every time and has nothing to resume
        recover_interrupted_stages()
        stage_module.run(params)
        return

    work_directory = get_work_directory(stage_name, params)
    logger.debug("Work directory: %s", work_directory)
    remove_stale_work_directories(work_directory)
    with lock_work_directory(work_directory):
        if work_directory.exists():
            logger.info("Resuming the interrupted stage.")
        work_directory.mkdir(exist_ok=True)
        checkpoint = CheckpointManager(
            work_directory / paths.CHECKPOINT_FILE_NAME, params.compute.checkpoint_seconds
        )
        with ExitStack() as pending_outputs:
            stage_context = StageContext(stage_name, work_directory, checkpoint, pending_outputs)
            stage_module.run(params, stage_context)
        mark_stage_done(work_directory)


def get_work_directory(stage_name: str, params: Params) -> Path:
    """Return the work directory for the stage's current inputs, parameters and code."""
    stage_key = compute_stage_key(stage_name, params)
    return paths.get_project_root() / paths.WORK_ROOT / f"{stage_name}-{stage_key}"
