"""`evenscan run`: run the DVC pipeline and print its results."""

import logging
import os
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

from evenscan.cli.logging_setup import LOG_LEVEL_VARIABLE, get_log_level
from evenscan.config.io import load_params, quote_dates_in_file
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.registration import load_registration

STDERR_FILE_DESCRIPTOR = 2
LINE_WIDTH = 100


def run_pipeline() -> int:
    """Run `dvc repro`, print the results if it succeeds, and return its exit code."""
    load_params(paths.PARAMS)  # reports invalid parameters before DVC starts
    quote_dates_in_file(paths.PARAMS)
    if not Path(".git").exists():
        # DVC requires a Git repository, which a project extracted from an archive lacks.
        from dulwich.repo import Repo

        Repo.init(".")
    exit_code = _run_dvc_repro(get_log_level())
    if exit_code == 0:
        _print_results()
    return exit_code


def _run_dvc_repro(log_level: int) -> int:
    # The stages must run in this Python environment, whether or not it is activated.
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    environment = os.environ | {
        "PATH": search_path,
        LOG_LEVEL_VARIABLE: logging.getLevelName(log_level),
    }
    # DVC writes its progress messages to stdout, and its warnings and errors to stderr. Its own
    # --quiet flag would hide the errors too, so its stdout is discarded instead.
    is_quiet = log_level > logging.INFO
    progress_stream = subprocess.DEVNULL if is_quiet else STDERR_FILE_DESCRIPTOR
    sys.stdout.flush()
    return subprocess.call(
        [sys.executable, "-m", "dvc", "repro"], env=environment, stdout=progress_stream
    )


def _print_results() -> None:
    """Print the report's summary, and the commands that browse the runs and serve the model."""
    for paragraph in paths.SUMMARY.read_text(encoding="utf-8").splitlines():
        print(f"\n{textwrap.fill(paragraph, LINE_WIDTH)}")

    registration = load_registration()
    if registration.champion is None:
        model_uri = f"models:/{registration.name}/{registration.version}"
    else:
        model_uri = f"models:/{registration.name}@champion"
    print(f"\nThe full report is {paths.REPORT}. To browse the runs or serve the model:")
    if Path(sys.prefix) == Path(".venv").resolve():
        print("  source .venv/bin/activate")
    print("  mlflow ui")
    print(f"  mlflow models serve -m {model_uri} --env-manager local")
