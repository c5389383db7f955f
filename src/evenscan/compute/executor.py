"""The executor that runs tasks in this process, and the bookkeeping that Ray's shares."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.event_log import EventForwarder
from evenscan.compute.state_file import load_state
from evenscan.compute.tasks import ResultT, SharedArgument, Task, TaskOutput, execute_task
from evenscan.utils.progress import ProgressCallback, ignore_progress

PROGRESS_STEPS_PER_TASK = 10_000


class TaskHandle(Generic[ResultT]):
    """A submitted task's files in the work directory, and the receivers of its updates."""

    def __init__(self, task: Task[ResultT], work_directory: Path, on_progress: ProgressCallback):
        identity = repr((task.run_logger.path, task.key))
        self.task = task
        self.checkpoint_path = work_directory / hashlib.sha256(identity.encode()).hexdigest()[:16]
        self.result_path = self.checkpoint_path.with_suffix(".result")
        self.on_progress = on_progress
        self.on_event = EventForwarder(task.run_logger).forward_entry

    @property
    def is_finished(self) -> bool:
        """Whether the result was saved, by this process or by an interrupted one."""
        return self.result_path.exists()

    def collect_result(self) -> ResultT:
        """Load a finished task's result, forward its remaining events and delete its checkpoint."""
        self.checkpoint_path.unlink(missing_ok=True)
        output = TaskOutput.model_validate(load_state(self.result_path))
        for entry in output.events:
            self.on_event(entry)
        self.on_progress(1, 1)
        return self.task.result_type.model_validate(output.result)


class TaskExecutor:
    """Runs tasks one after another in this process. `RayExecutor` runs them in parallel.

    A finished task is never run again, and an interrupted one resumes from its checkpoint.

    Args:
        work_directory: An existing directory for the tasks' checkpoints and results.
        checkpoint_seconds: The minimum time between two checkpoints of a task.
    """

    def __init__(self, work_directory: Path, checkpoint_seconds: float = math.inf):
        self._work_directory = work_directory
        self._checkpoint_seconds = checkpoint_seconds

    def run_tasks(
        self, tasks: Sequence[Task[ResultT]], on_progress: ProgressCallback = ignore_progress
    ) -> Iterator[ResultT]:
        """Lazily yield each task's result, in order. `on_progress` covers all of the tasks."""
        task_steps = [0] * len(tasks)

        def update_progress(task_index: int, completed_steps: int, total_steps: int) -> None:
            scaled_steps = PROGRESS_STEPS_PER_TASK * completed_steps // total_steps
            if scaled_steps > task_steps[task_index]:
                task_steps[task_index] = scaled_steps
                on_progress(sum(task_steps), PROGRESS_STEPS_PER_TASK * len(tasks))

        handles = [
            TaskHandle(task, self._work_directory, partial(update_progress, task_index))
            for task_index, task in enumerate(tasks)
        ]
        return self._iterate_results(handles)

    def close(self) -> None:
        """Release the executor's resources."""

    def _iterate_results(self, handles: Sequence[TaskHandle[ResultT]]) -> Iterator[ResultT]:
        for handle in handles:
            if not handle.is_finished:
                self._execute_locally(handle)
            yield handle.collect_result()

    def _execute_locally(self, handle: TaskHandle[Any]) -> None:
        arguments = [
            argument.value if isinstance(argument, SharedArgument) else argument
            for argument in handle.task.arguments
        ]
        execute_task(
            handle.task.function,
            arguments,
            CheckpointManager(handle.checkpoint_path, self._checkpoint_seconds),
            handle.on_progress,
            handle.on_event,
            handle.result_path,
        )
