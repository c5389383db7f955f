"""Parallel task execution on Ray. Workers need no shared file system."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from evenscan.compute.config import LOCAL, ComputeConfig
from evenscan.compute.event_log import EventLogEntry
from evenscan.compute.executor import TaskExecutor, TaskHandle
from evenscan.compute.ray_environment import disable_cloud_probe
from evenscan.compute.ray_worker import (
    CheckpointMessage,
    ProgressMessage,
    ResultMessage,
    WorkerMessage,
    run_worker_task,
)
from evenscan.compute.tasks import ResultT, SharedArgument
from evenscan.errors import UserError
from evenscan.utils.atomic_io import write_atomically
from evenscan.utils.cpu_count import get_available_cpu_count

logger = logging.getLogger(__name__)

MAX_WORKER_RETRIES = 3  # per task, since its latest checkpoint


class RayExecutor(TaskExecutor):
    """Runs tasks in parallel on the cluster in `config.ray`. It connects on first use."""

    def __init__(self, work_directory: Path, config: ComputeConfig):
        super().__init__(work_directory, config.checkpoint_seconds)
        self._config = config
        self._home_directory = tempfile.TemporaryDirectory()
        # Keyed by id(value). The value is retained, so that its id cannot be reused.
        self._shared_arguments: dict[int, tuple[object, SharedArgument]] = {}

    def close(self) -> None:
        ray.shutdown()
        self._home_directory.cleanup()

    def _iterate_results(self, handles: Sequence[TaskHandle[ResultT]]) -> Iterator[ResultT]:
        handles_by_stream = {
            self._submit_task(handle): handle for handle in handles if not handle.is_finished
        }
        retry_counts: Counter[TaskHandle[Any]] = Counter()
        for handle in handles:
            while not handle.is_finished:
                self._process_next_message(handles_by_stream, retry_counts)
            yield handle.collect_result()

    def _process_next_message(
        self,
        handles_by_stream: dict[Any, TaskHandle[ResultT]],
        retry_counts: Counter[TaskHandle[Any]],
    ) -> None:
        """Wait for a message of any running task and apply it, or resubmit a lost task."""
        ready_streams, _ = ray.wait(list(handles_by_stream))
        stream: Any = ready_streams[0]
        handle = handles_by_stream[stream]
        try:
            message: WorkerMessage = ray.get(next(stream))
        except RayTaskError as error:
            raise error.cause from error
        except RayError as error:
            retry_counts[handle] += 1
            if retry_counts[handle] > MAX_WORKER_RETRIES:
                raise UserError(
                    f"A task lost its Ray worker {retry_counts[handle]} times without saving a "
                    f"checkpoint: {error}"
                ) from error
            logger.warning("Ray lost a worker. Its task resumes from the last checkpoint.")
            del handles_by_stream[stream]
            handles_by_stream[self._submit_task(handle)] = handle
            return

        match message:
            case ProgressMessage():
                handle.on_progress(message.completed_steps, message.total_steps)
            case EventLogEntry():
                handle.on_event(message)
            case CheckpointMessage():
                with write_atomically(handle.checkpoint_path) as temporary_path:
                    temporary_path.write_bytes(message.content)
                retry_counts[handle] = 0
            case ResultMessage():
                with write_atomically(handle.result_path) as temporary_path:
                    temporary_path.write_bytes(message.content)
                del handles_by_stream[stream]

    def _submit_task(self, handle: TaskHandle[Any]) -> Any:
        """Start a task from its latest checkpoint, and return its stream of messages."""
        remote_function = self._remote_function  # connects, which `ray.put` requires
        arguments = [
            self._upload_argument(argument) if isinstance(argument, SharedArgument) else argument
            for argument in handle.task.arguments
        ]
        checkpoint_path = handle.checkpoint_path
        checkpoint_content = checkpoint_path.read_bytes() if checkpoint_path.exists() else None
        return remote_function.remote(
            handle.task.function, arguments, checkpoint_content, self._config
        )

    def _upload_argument(self, argument: SharedArgument) -> SharedArgument:
        """Put the value in Ray's object store once, and wrap its object reference instead."""
        value_id = id(argument.value)
        if value_id not in self._shared_arguments:
            reference = SharedArgument(ray.put(argument.value))
            self._shared_arguments[value_id] = (argument.value, reference)
        _, reference = self._shared_arguments[value_id]
        return reference

    @cached_property
    def _remote_function(self) -> Any:
        """`run_worker_task` as a Ray function that requests the resources of one task."""
        config = self._config
        self._connect_to_cluster()
        cluster_has_gpu = "GPU" in ray.cluster_resources()
        uses_gpu = config.device == "cuda" or (config.device == "auto" and cluster_has_gpu)
        required = {"CPU": config.job_cores, "GPU": 1 if uses_gpu else 0}
        if not _has_node_with_resources(required):
            if config.ray == LOCAL:
                raise UserError(
                    f"compute.job_cores={config.job_cores} and compute.device={config.device} "
                    f"require {required} for each task, which this machine does not have."
                )
            logger.warning("Waiting for a Ray node with %s.", required)
        # Ray's own retries would restart from an outdated checkpoint.
        decorator = ray.remote(num_cpus=required["CPU"], num_gpus=required["GPU"], max_retries=0)
        return decorator(run_worker_task)

    def _connect_to_cluster(self) -> None:
        address = self._config.ray
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address == LOCAL:
            with disable_cloud_probe(Path(self._home_directory.name)):
                cpu_count = get_available_cpu_count()
                ray.init(LOCAL, num_cpus=cpu_count, include_dashboard=False, **options)
            return
        # Workers run the driver's code, whichever release their node has installed.
        runtime_environment = {"py_modules": [str(Path(__file__).parents[1])]}
        try:
            ray.init(address, runtime_env=runtime_environment, **options)
        except (ConnectionError, RayError, ValueError) as error:
            raise UserError(
                f"compute.ray: could not connect to the cluster at `{address}`: {error}"
            ) from error


def _has_node_with_resources(required: dict[str, int]) -> bool:
    return any(
        all(node["Resources"].get(name, 0) >= amount for name, amount in required.items())
        for node in ray.nodes()
        if node["Alive"]
    )
