"""`evenscan stage`: the command that dvc.yaml runs for each stage."""

import signal
import sys
from importlib import import_module
from itertools import pairwise
from types import FrameType

import psutil

from evenscan.config.io import load_params
from evenscan.pipeline import paths
from evenscan.pipeline.runner import run_stage
from evenscan.utils.garbage_collection import suspend_gc
from evenscan.utils.process_pool import terminate_on_process_exit

DVC_STAGE_VARIABLE = "DVC_STAGE"
"""DVC sets this environment variable for a stage's command."""


def run_dvc_stage(stage_name: str) -> None:
    """Run a stage, and stop it cleanly on SIGINT, on SIGTERM or when DVC exits."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _raise_interrupt)
    terminate_on_dvc_exit()
    try:
        params = load_params(paths.PARAMS)
        with suspend_gc():
            import_module(f"evenscan.stages.{stage_name}")
        run_stage(stage_name, params)
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run `dvc repro` to resume from the last checkpoint.")


def terminate_on_dvc_exit() -> None:
    """Terminate this process when the DVC process that started it exits.

    DVC does not stop a stage when it is killed itself. A shell may run between the two, so DVC is
    identified as the ancestor that lacks `DVC_STAGE` while its child has it.
    """
    current_process = psutil.Process()
    for child, parent in pairwise([current_process, *current_process.parents()]):
        if _is_stage_process(child) and not _is_stage_process(parent):
            terminate_on_process_exit(parent)


def _is_stage_process(process: psutil.Process) -> bool:
    environment = process.as_dict(["environ"], ad_value={})["environ"]
    return DVC_STAGE_VARIABLE in environment


def _raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
    """Raise `KeyboardInterrupt`, so that the stage ends its MLflow runs as the stack unwinds."""
    # DVC's exit triggers a further SIGTERM, which must not interrupt that cleanup.
    signal.signal(signal.SIGTERM, _ignore_signal)
    raise KeyboardInterrupt


def _ignore_signal(signal_number: int, frame: FrameType | None) -> None:
    """Do nothing. Unlike `SIG_IGN`, a handler is not inherited by executed programs."""
