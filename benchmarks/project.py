"""Projects for benchmarks, with the pipeline run up to a given stage."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from evenscan.config.io import load_params
from evenscan.config.recipes import compose_params
from evenscan.config.schema import Params
from evenscan.pipeline import paths
from evenscan.pipeline.fingerprints import STAGES
from evenscan.pipeline.runner import run_stage

REPOSITORY_ROOT = Path(__file__).parents[1]


@contextmanager
def create_temporary_project(
    source_path: Path | None, recipe: str, last_stage: str, assignments: Sequence[str] = ()
) -> Iterator[Params]:
    """Run the stages up to `last_stage` in a temporary working directory, and yield the params.

    Args:
        source_path: The data source, or None for phantoms.
        recipe: The recipe's name.
        last_stage: The last stage to run.
        assignments: Overrides of the form `dotted.key=value`.
    """
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # keeps benchmark runs off the user's server
    source = str(source_path.resolve()) if source_path else None
    params = compose_params({}, recipe, source, assignments)
    stage_names = ["check", *STAGES[: STAGES.index(last_stage) + 1]]
    with tempfile.TemporaryDirectory() as project_directory, chdir(project_directory):
        shutil.copyfile(REPOSITORY_ROOT / paths.PIPELINE, paths.PIPELINE)
        for stage_name in stage_names:
            run_stage(stage_name, params)
        yield params


@contextmanager
def open_or_create_project(
    data_path: Path | None, recipe: str, last_stage: str, assignments: Sequence[str] = ()
) -> Iterator[Params]:
    """Change to `data_path` if it is a project that has run, or else use it as a data source."""
    if data_path and (data_path / paths.PIPELINE_LOCK).exists():
        with chdir(data_path):
            yield load_params(paths.PARAMS)
    else:
        with create_temporary_project(data_path, recipe, last_stage, assignments) as params:
            yield params
