"""The context that each stage's `run` function receives."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.config import LOCAL, ComputeConfig
from evenscan.compute.executor import TaskExecutor
from evenscan.compute.ray_environment import OFFLINE_ENVIRONMENT
from evenscan.utils.atomic_io import write_atomically


@dataclass(frozen=True)
class StageContext:
    """A stage's unfinished work and pending outputs.

    Attributes:
        stage_name: The stage's name in dvc.yaml.
        work_directory: Persists across interruptions. It is specific to the stage's inputs,
            parameters and code.
        checkpoint: The stage's own checkpoint. Each task has a separate one.
        pending_outputs: The atomic writes that are committed when the stage succeeds.
    """

    stage_name: str
    work_directory: Path
    checkpoint: CheckpointManager
    pending_outputs: ExitStack

    def get_output_path(self, path: Path) -> Path:
        """Return a temporary path that is renamed to `path` when the whole stage succeeds."""
        return self.pending_outputs.enter_context(write_atomically(path))

    @contextmanager
    def open_executor(self, config: ComputeConfig) -> Iterator[TaskExecutor]:
        """Yield an executor for the stage's tasks: on Ray if `config.ray` is set, else local."""
        if not config.ray:
            yield TaskExecutor(self.work_directory, config.checkpoint_seconds)
            return
        if config.ray == LOCAL:
            os.environ.update(OFFLINE_ENVIRONMENT)
        from evenscan.compute.ray_executor import RayExecutor

        with closing(RayExecutor(self.work_directory, config)) as executor:
            yield executor
