"""Nested, resumable MLflow runs whose calls are buffered while the server is unreachable.

Only `MlflowClient` is used, so the active run of `mlflow run` and its variables have no effect.
"""

import hashlib
import logging
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.git_utils import get_git_commit

from evenscan.compute.run_logger import (
    ImageEvent,
    JsonEvent,
    LogEvent,
    MetricsEvent,
    ParamsEvent,
    RunLogger,
    TagEvent,
)
from evenscan.tracking.client import describe_connection_error, is_local_store, open_client
from evenscan.utils.config import flatten_dict
from evenscan_mlflow_plugin import ARTIFACT_DIRECTORY, format_artifact_uri

logger = logging.getLogger(__name__)

PARENT_RUN_TAG = "mlflow.parentRunId"
ATTEMPT_TAG = "attempt"
RETRY_INTERVAL_SECONDS = 300
MAX_KEY_LENGTH = 250  # of an MLflow parameter or metric


class BufferedMlflowClient:
    """Executes MLflow calls in order, and queues them while the server is unreachable.

    Args:
        project_root: The directory of the project's mlflow.db and Git repository.
        experiment_name: The experiment of all runs. It is created or restored on first use.
        attempt_id: Tags every run. A client with the same id continues those runs instead of
            creating new ones. With an empty id, no run is continued.
    """

    def __init__(self, project_root: Path, experiment_name: str, attempt_id: str = ""):
        self.client = open_client(project_root)
        self._project_root = project_root
        self._experiment_name = experiment_name
        self._attempt_id = attempt_id
        self._queued_calls: deque[Callable[[], object]] = deque()
        self._next_retry_time = 0.0
        self._run_ids_to_delete: list[str] = []

    def start_run(self, name: str, **tags: str) -> "MlflowRun":
        """Return a top-level run, to be used as a context manager."""
        commit = get_git_commit(str(self._project_root))
        if commit:
            tags["mlflow.source.git.commit"] = commit
        tags["mlflow.source.name"] = "evenscan"
        tags[ATTEMPT_TAG] = self._attempt_id
        return MlflowRun(self, (name,), tags)

    def enqueue_call(self, call: Callable[[], object]) -> None:
        """Execute `call` after the queued ones, or keep it queued if the server is unreachable."""
        self._queued_calls.append(call)
        if time.monotonic() < self._next_retry_time:
            return
        try:
            self.flush()
        except (MlflowException, OSError) as error:
            message = describe_connection_error(error)
            if not message:
                raise
            logger.warning("%s The stage continues, and will log later.", message)
            self._next_retry_time = time.monotonic() + RETRY_INTERVAL_SECONDS

    def flush(self) -> None:
        """Execute all queued calls. A call that raises stays in the queue."""
        while self._queued_calls:
            call = self._queued_calls[0]
            call()
            self._queued_calls.popleft()

    def terminate_previous_runs(self) -> bool:
        """Mark the attempt's unfinished runs as killed. Return False if the server is down."""

        def terminate_runs() -> None:
            for run in self.previous_runs.values():
                if run.info.status == "RUNNING":
                    self.client.set_terminated(run.info.run_id, "KILLED")

        self.enqueue_call(terminate_runs)
        return not self._queued_calls

    @cached_property
    def experiment_id(self) -> str:
        """The id of the experiment, which is created or restored if necessary."""
        experiment = self.client.get_experiment_by_name(self._experiment_name)
        if experiment is None:
            try:
                return self._create_experiment()
            except MlflowException:  # a queued DVC experiment may have just created it
                experiment = self.client.get_experiment_by_name(self._experiment_name)
                if experiment is None:
                    raise
        experiment_id = str(experiment.experiment_id)
        if experiment.lifecycle_stage == "deleted":  # MLflow does not release its name
            # Restoring an experiment restores all of its runs, so they are deleted again.
            deleted_runs = self._iterate_runs(experiment_id, "", ViewType.DELETED_ONLY)
            self._run_ids_to_delete = [run.info.run_id for run in deleted_runs]
            self.client.restore_experiment(experiment_id)
        while self._run_ids_to_delete:  # continues here after an outage of the server
            self.client.delete_run(self._run_ids_to_delete[-1])
            self._run_ids_to_delete.pop()
        return experiment_id

    @cached_property
    def previous_runs(self) -> dict[tuple[str | None, str], Run]:
        """The runs that the attempt created before an interruption, by parent id and name."""
        if not self._attempt_id:
            return {}
        run_filter = f"tags.{ATTEMPT_TAG} = '{self._attempt_id}'"
        runs = self._iterate_runs(self.experiment_id, run_filter, ViewType.ACTIVE_ONLY)
        return {(run.data.tags.get(PARENT_RUN_TAG), run.info.run_name): run for run in runs}

    def _iterate_runs(self, experiment_id: str, run_filter: str, view_type: int) -> Iterator[Run]:
        page_token = None
        while True:
            page = self.client.search_runs(
                [experiment_id], run_filter, view_type, page_token=page_token
            )
            yield from page
            page_token = page.token
            if not page_token:
                return

    def _create_experiment(self) -> str:
        artifact_uri = None
        if is_local_store():
            directory = self._project_root / ARTIFACT_DIRECTORY / self._experiment_name
            directory.mkdir(parents=True, exist_ok=True)
            artifact_uri = format_artifact_uri(directory)
        tags = {"mlflow.experimentKind": "custom_model_development"}  # instead of the GenAI view
        return str(self.client.create_experiment(self._experiment_name, artifact_uri, tags))


class MlflowRun(RunLogger):
    """A `RunLogger` that writes to MLflow.

    The run is created when it is entered or first logged to, and ends with its `with` block or
    its parent. A run that an interrupted attempt created is continued: it ignores metric points
    that it already has, and ignores all events if it had finished.

    Attributes:
        tags: The run's tags. Nested runs inherit them, so that a search by tag finds all runs.
    """

    def __init__(
        self,
        buffered_client: BufferedMlflowClient,
        path: tuple[str, ...],
        tags: Mapping[str, str],
        parent: "MlflowRun | None" = None,
    ):
        super().__init__(path)
        self.tags = tags
        self._buffered_client = buffered_client
        self._client = buffered_client.client
        self._parent = parent
        self._children: dict[str, MlflowRun] = {}
        self._run_id = ""
        self._has_ended = False
        self._logged_points: set[tuple[str, int]] = set()  # (metric key, step)

    def __enter__(self) -> Self:
        self._buffered_client.enqueue_call(self._open_run)
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error:
            with suppress(Exception):  # the next `dvc repro` terminates the runs that remain
                self.end("FAILED" if isinstance(error, Exception) else "KILLED")
            return
        self.end()
        if self._parent is None:
            self._buffered_client.flush()

    @property
    def run_id(self) -> str:
        """The MLflow run id. Reading it flushes the queue, so it needs a reachable server."""
        self._buffered_client.flush()
        return self._open_run()

    def get_child(self, name: str, **tags: object) -> "MlflowRun":
        if name not in self._children:
            child_tags = {**self.tags, **{key: str(value) for key, value in tags.items()}}
            child_path = (*self.path, name)
            self._children[name] = MlflowRun(self._buffered_client, child_path, child_tags, self)
        return self._children[name]

    def end(self, status: str = "FINISHED") -> None:
        for child in self._children.values():
            child.end(status)
        self._buffered_client.enqueue_call(partial(self._terminate_run, status))

    def emit_event(self, event: LogEvent) -> None:
        timestamp_ms = int(time.time() * 1000)
        self._buffered_client.enqueue_call(partial(self._write_event, event, timestamp_ms))

    def log_text(self, file_name: str, text: str) -> None:
        """Upload a text artifact immediately."""
        self._client.log_text(self.run_id, text, file_name)

    def log_directory(self, directory: Path, artifact_path: str) -> None:
        """Upload the content of `directory` immediately."""
        self._client.log_artifacts(self.run_id, str(directory), artifact_path)

    def _write_event(self, event: LogEvent, timestamp_ms: int) -> None:
        run_id = self._open_run()
        if self._has_ended:
            return
        match event:
            case ParamsEvent():
                flat_values = flatten_for_mlflow(event.values)
                params = [Param(key, str(value)) for key, value in flat_values.items()]
                self._client.log_batch(run_id, params=params)
            case MetricsEvent():
                self._write_metrics(event, timestamp_ms)
            case TagEvent():
                self._client.set_tag(run_id, event.key, event.value)
            case JsonEvent():
                self._client.log_dict(run_id, event.document, event.file_name)
            case ImageEvent():
                self._client.log_image(run_id, event.image, event.file_name)

    def _write_metrics(self, event: MetricsEvent, timestamp_ms: int) -> None:
        new_metrics = [
            Metric(key, float(value), timestamp_ms, event.step)
            for key, value in flatten_for_mlflow(event.values).items()
            if (key, event.step) not in self._logged_points
        ]
        self._client.log_batch(self._run_id, metrics=new_metrics)
        self._logged_points.update((metric.key, event.step) for metric in new_metrics)

    def _terminate_run(self, status: str) -> None:
        if self._run_id and not self._has_ended:
            self._client.set_terminated(self._run_id, status)
            self._has_ended = True

    def _open_run(self) -> str:
        """Create or continue the run and its ancestors on the first call, and return its id."""
        if self._run_id:
            return self._run_id
        run_name = self.path[-1]
        parent_id = self._parent._open_run() if self._parent else None
        run = self._buffered_client.previous_runs.get((parent_id, run_name))
        if run is None:
            tags = dict(self.tags)
            if parent_id:
                tags[PARENT_RUN_TAG] = parent_id
            experiment_id = self._buffered_client.experiment_id
            run = self._client.create_run(experiment_id, tags=tags, run_name=run_name)
        elif run.info.status == "FINISHED":
            self._has_ended = True
        else:
            self._client.update_run(run.info.run_id, "RUNNING")
            for key in run.data.metrics:
                history = self._client.get_metric_history(run.info.run_id, key)
                self._logged_points.update((point.key, point.step) for point in history)
        self._run_id = str(run.info.run_id)
        return self._run_id


def flatten_for_mlflow(values: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten nested mappings to keys that MLflow accepts, whatever the classes are named."""
    flat_values = flatten_dict(values, escape_key=_escape_key)
    return {_shorten_key(key): value for key, value in flat_values.items()}


def _shorten_key(key: str) -> str:
    """Replace the end of a key longer than `MAX_KEY_LENGTH` with a hash of the whole key."""
    if len(key) <= MAX_KEY_LENGTH:
        return key
    suffix = "-" + hashlib.sha256(key.encode()).hexdigest()[:8]
    return key[: MAX_KEY_LENGTH - len(suffix)] + suffix


def _escape_key(key: str) -> str:
    """Replace each character that MLflow rejects with an underscore and its hex code point."""
    return re.sub(r"[^\w .-]", lambda match: f"_{ord(match[0]):x}", key)
