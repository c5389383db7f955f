"""A parallel map over worker processes, and termination when another process exits."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import TypeVar

import psutil
from threadpoolctl import threadpool_limits

from evenscan.utils.cpu_count import get_available_cpu_count

POLL_INTERVAL_SECONDS = 0.5
MAX_WORKER_COUNT = 32
MAX_CHUNK_SIZE = 64
MIN_CHUNKS_PER_WORKER = 8

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def map_in_processes(
    function: Callable[[ItemT], ResultT], items: Sequence[ItemT]
) -> Iterator[ResultT]:
    """Yield `function(item)` for each item, in order, from one worker process per CPU."""
    worker_count = min(get_available_cpu_count(), MAX_WORKER_COUNT)
    chunk_size = len(items) // (worker_count * MIN_CHUNKS_PER_WORKER)
    chunk_size = max(1, min(MAX_CHUNK_SIZE, chunk_size))
    pool = ProcessPoolExecutor(worker_count, initializer=_initialize_worker)
    try:
        yield from pool.map(function, items, chunksize=chunk_size)
    finally:
        pool.shutdown(cancel_futures=True)


def terminate_on_process_exit(process: psutil.Process) -> None:
    """Send SIGTERM to this process as soon as `process` exits.

    A process that receives SIGKILL cannot stop its children, which would keep their locks.
    """

    def wait_and_terminate() -> None:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_INTERVAL_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_and_terminate, daemon=True).start()


def _initialize_worker() -> None:
    threadpool_limits(1)  # BLAS threads would compete with the other workers for CPUs
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    terminate_on_process_exit(psutil.Process(os.getppid()))
