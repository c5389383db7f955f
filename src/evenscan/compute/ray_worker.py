"""The Ray worker's side of a task, and the messages that it streams to the driver."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ray
import torch

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.config import ComputeConfig
from evenscan.compute.event_log import EventLogEntry
from evenscan.compute.tasks import SharedArgument, execute_task
from evenscan.utils.records import Record

PROGRESS_INTERVAL_SECONDS = 1


@dataclass(frozen=True)
class ProgressMessage:
    """The arguments of a `ProgressCallback`."""

    completed_steps: int
    total_steps: int


@dataclass(frozen=True)
class CheckpointMessage:
    """The content of the task's latest checkpoint file."""

    content: bytes


@dataclass(frozen=True)
class ResultMessage:
    """The content of the task's result file. This is the last message."""

    content: bytes


WorkerMessage = ProgressMessage | EventLogEntry | CheckpointMessage | ResultMessage


def run_worker_task(
    function: Callable[..., Record],
    arguments: Sequence[object],
    checkpoint_content: bytes | None,
    config: ComputeConfig,
) -> Iterator[WorkerMessage]:
    """Run a task in a thread, and yield its messages as they are produced.

    Args:
        function: The task's function.
        arguments: Its arguments, in which each `SharedArgument` holds a Ray object reference.
        checkpoint_content: The checkpoint file of an interrupted attempt, if there is one.
        config: Provides the thread count and the checkpoint interval.
    """
    resolved_arguments = [
        _fetch_shared_value(argument.value) if isinstance(argument, SharedArgument) else argument
        for argument in arguments
    ]
    messages: SimpleQueue[WorkerMessage | None] = SimpleQueue()
    last_progress_time = 0.0

    def send_progress(completed_steps: int, total_steps: int) -> None:
        nonlocal last_progress_time
        if time.monotonic() - last_progress_time > PROGRESS_INTERVAL_SECONDS:
            last_progress_time = time.monotonic()
            messages.put(ProgressMessage(completed_steps, total_steps))

    def run_task(checkpoint_path: Path, result_path: Path) -> None:
        # Floating-point sums depend on the thread count, so it must not depend on the node.
        torch.set_num_threads(config.job_cores)
        checkpoint = CheckpointManager(
            checkpoint_path,
            config.checkpoint_seconds,
            on_save=lambda: messages.put(CheckpointMessage(checkpoint_path.read_bytes())),
        )
        execute_task(
            function, resolved_arguments, checkpoint, send_progress, messages.put, result_path
        )

    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(1) as thread_pool:
        checkpoint_path = Path(directory, "checkpoint")
        result_path = Path(directory, "result")
        if checkpoint_content:
            checkpoint_path.write_bytes(checkpoint_content)
        future = thread_pool.submit(run_task, checkpoint_path, result_path)
        future.add_done_callback(lambda _: messages.put(None))
        while (message := messages.get()) is not None:
            yield message
        future.result()  # raises the task's exception, if any
        yield ResultMessage(result_path.read_bytes())


@lru_cache(4)
def _fetch_shared_value(object_reference: Any) -> Any:
    """Deserialize a shared argument once per worker, so that its internal caches are reused.

    Its arrays stay in the node's shared memory.
    """
    return ray.get(object_reference)
