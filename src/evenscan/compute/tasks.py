"""Resumable tasks: independent units of work, such as one fold or one search trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.event_log import EventLog, EventLogEntry, TaskRunLogger
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.state_file import save_state
from evenscan.utils.progress import ProgressCallback, ignore_progress
from evenscan.utils.records import Record

ResultT = TypeVar("ResultT", bound=Record)


@dataclass(frozen=True)
class SharedArgument:
    """Wraps a large argument of many tasks, so that each Ray node receives it only once.

    The task's function receives `value` itself.
    """

    value: Any


@dataclass(frozen=True)
class TaskContext:
    """The only side effects of a task, which may run on another machine.

    The defaults save, report and log nothing, so a test can call a task's function directly.
    """

    checkpoint: CheckpointManager = field(default_factory=CheckpointManager)
    on_progress: ProgressCallback = ignore_progress
    run_logger: RunLogger = field(default_factory=RunLogger)


@dataclass(frozen=True)
class Task(Generic[ResultT]):
    """A call of `function(task_context, *arguments)` whose result is saved.

    Attributes:
        function: A module-level function, so that Ray workers can import it.
        arguments: The arguments after the `TaskContext`.
        result_type: The record type that `function` returns. It may hold NumPy arrays.
        run_logger: Receives the task's log events. The caller ends its run.
        key: With `run_logger.path`, its `repr` identifies the task among those of one executor.
    """

    function: Callable[..., ResultT]
    arguments: Sequence[object]
    result_type: type[ResultT]
    run_logger: RunLogger = field(default_factory=RunLogger)
    key: object = ""


class TaskOutput(Record):
    """The content of a finished task's result file."""

    result: dict[str, Any]
    events: list[EventLogEntry]


def execute_task(
    function: Callable[..., Record],
    arguments: Sequence[object],
    checkpoint: CheckpointManager,
    on_progress: ProgressCallback,
    on_event: Callable[[EventLogEntry], None],
    result_path: Path,
) -> None:
    """Run a task's function in this process, and save its `TaskOutput` to `result_path`.

    The events in `checkpoint` are replayed first, since they may never have reached MLflow.
    """
    event_log = EventLog(checkpoint, on_event)
    event_log.replay_entries()
    task_context = TaskContext(checkpoint, on_progress, TaskRunLogger(event_log))
    result = function(task_context, *arguments)
    output = TaskOutput(result=result.model_dump(), events=list(event_log))
    save_state(result_path, output.model_dump())
