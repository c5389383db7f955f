"""The persisted log of a task's events, and its delivery to a `RunLogger`.

A task may run on another machine and may be interrupted, so it never calls MLflow. Its events are
numbered and stored in its checkpoint and in its result file. The stage's process replays them,
and uses the numbers to skip those that it has already delivered.
"""

from collections.abc import Callable, Iterator

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.run_logger import LogEvent, RunLogger
from evenscan.utils.records import Record


class EventLogEntry(Record):
    """One event of a task.

    Attributes:
        index: The zero-based position in the task's event log.
        run_path: The names of the nested runs between the task's own run and the event's run.
    """

    index: int
    run_path: tuple[str, ...]
    event: LogEvent


class EventLog:
    """An append-only list of events that is saved with a task's checkpoint.

    Args:
        checkpoint: The task's checkpoint, which may hold the entries of an interrupted attempt.
        on_entry: Called with each appended or replayed entry.
    """

    def __init__(self, checkpoint: CheckpointManager, on_entry: Callable[[EventLogEntry], None]):
        self._serialized_entries = checkpoint.get_persistent_list("events")
        self._on_entry = on_entry

    def __iter__(self) -> Iterator[EventLogEntry]:
        return map(EventLogEntry.model_validate, self._serialized_entries)

    def append_event(self, run_path: tuple[str, ...], event: LogEvent) -> None:
        """Store `event`, and pass its entry to `on_entry`."""
        entry = EventLogEntry(index=len(self._serialized_entries), run_path=run_path, event=event)
        self._serialized_entries.append(entry.model_dump())
        self._on_entry(entry)

    def replay_entries(self) -> None:
        """Pass every stored entry to `on_entry` again."""
        for entry in self:
            self._on_entry(entry)


class TaskRunLogger(RunLogger):
    """The logger inside a task. Its `path` is relative to the task's own run."""

    def __init__(self, event_log: EventLog, path: tuple[str, ...] = ()):
        super().__init__(path)
        self._event_log = event_log

    def emit_event(self, event: LogEvent) -> None:
        self._event_log.append_event(self.path, event)

    def get_child(self, name: str, **tags: object) -> RunLogger:
        child = TaskRunLogger(self._event_log, (*self.path, name))
        for key, value in tags.items():
            child.set_tag(key, str(value))
        return child


class EventForwarder:
    """Delivers each entry of one task's event log to `run_logger` once, in order."""

    def __init__(self, run_logger: RunLogger):
        self._run_logger = run_logger
        self._next_index = 0

    def forward_entry(self, entry: EventLogEntry) -> None:
        """Emit the entry's event, unless an entry with its index was already forwarded."""
        if entry.index < self._next_index:
            return
        self._next_index = entry.index + 1
        run_logger = self._run_logger
        for run_name in entry.run_path:
            run_logger = run_logger.get_child(run_name)
        run_logger.emit_event(entry.event)
