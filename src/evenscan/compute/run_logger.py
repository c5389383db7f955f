"""The typed logger for parameters, metrics and artifacts, and the events that it emits."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from evenscan.utils.records import Record, dump_records


class ParamsEvent(Record):
    """Parameters of a run, as a nested mapping."""

    kind: Literal["params"] = "params"
    values: dict[str, Any]


class MetricsEvent(Record):
    """Metrics of one step, as a nested mapping of numbers."""

    kind: Literal["metrics"] = "metrics"
    values: dict[str, Any]
    step: int


class TagEvent(Record):
    """One tag of a run."""

    kind: Literal["tag"] = "tag"
    key: str
    value: str


class JsonEvent(Record):
    """A JSON artifact."""

    kind: Literal["json"] = "json"
    file_name: str
    document: dict[str, Any]


class ImageEvent(Record):
    """An image artifact of shape (height, width)."""

    kind: Literal["image"] = "image"
    file_name: str
    image: NDArray[np.uint8]


LogEvent = Annotated[
    ParamsEvent | MetricsEvent | TagEvent | JsonEvent | ImageEvent, Field(discriminator="kind")
]
NestedValues = Record | Mapping[str, Any]
"""A record, or a mapping whose values may be records, configs, dataclasses or further mappings."""


class RunLogger:
    """Logs to one run in a tree of nested runs.

    Every `log_*` and `set_tag` call becomes a `LogEvent` that is passed to `emit_event`. This base
    class discards the events, which suits unit tests and benchmarks. `MlflowRun` sends them to
    MLflow, and `TaskRunLogger` appends them to a task's persisted event log.

    Attributes:
        path: The names of the run's ancestors, followed by its own name.
    """

    def __init__(self, path: tuple[str, ...] = ()):
        self.path = path

    def emit_event(self, event: LogEvent) -> None:
        """Deliver `event` to the logger's destination."""

    def get_child(self, name: str, **tags: object) -> "RunLogger":
        """Return the logger of the nested run `name`, which has the additional `tags`."""
        return RunLogger((*self.path, name))

    def end(self) -> None:
        """Mark the run and its nested runs as finished."""

    def log_params(self, values: NestedValues) -> None:
        """Log parameters. Nested keys are joined with dots."""
        self.emit_event(ParamsEvent(values=dump_records(values)))

    def log_metrics(self, values: NestedValues, step: int = 0) -> None:
        """Log numbers at `step`. Nested keys are joined with dots."""
        self.emit_event(MetricsEvent(values=dump_records(values), step=step))

    def set_tag(self, key: str, value: str) -> None:
        """Set a tag of the run."""
        self.emit_event(TagEvent(key=key, value=value))

    def log_json(self, file_name: str, document: NestedValues) -> None:
        """Log `document` as the JSON artifact `file_name`."""
        self.emit_event(JsonEvent(file_name=file_name, document=dump_records(document)))

    def log_image(self, file_name: str, image: NDArray[np.uint8]) -> None:
        """Log an image of shape (height, width) as the artifact `file_name`."""
        self.emit_event(ImageEvent(file_name=file_name, image=image))
