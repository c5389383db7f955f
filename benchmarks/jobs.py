"""The overhead of a task, locally and on Ray, and the cost of saving a checkpoint."""

import os
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from evenscan.compute.config import LOCAL, ComputeConfig
from evenscan.compute.executor import TaskExecutor
from evenscan.compute.ray_environment import OFFLINE_ENVIRONMENT
from evenscan.compute.state_file import save_state
from evenscan.compute.tasks import SharedArgument, Task, TaskContext
from evenscan.compute.torch_state import TrainingComponents
from evenscan.imaging.types import ImageArray
from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig
from evenscan.utils.records import Record

IMAGE_COUNT = 15_000
IMAGE_SIZE = 224
WEIGHTS_BYTE_COUNT = 94_000_000  # ResNet50V2 in float32
TASK_REPEAT_COUNT = 20
CHECKPOINT_REPEAT_COUNT = 5


class PayloadResult(Record):
    """A task result of a chosen size."""

    payload: NDArray[np.uint8]


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Time tasks that share a large array and compute nothing. `data_path` is ignored."""
    os.environ.update(OFFLINE_ENVIRONMENT)  # Ray reads these variables when it is imported
    from evenscan.compute.ray_executor import RayExecutor

    images = np.ones((IMAGE_COUNT, IMAGE_SIZE, IMAGE_SIZE), np.uint8)
    config = ComputeConfig(ray=LOCAL)
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        local_executor = TaskExecutor(work_directory, config.checkpoint_seconds)
        local_seconds = _measure_task_overhead(local_executor, work_directory, images)
        with closing(RayExecutor(work_directory, config)) as ray_executor:
            ray_seconds = _measure_task_overhead(ray_executor, work_directory, images)
    return {
        "ratio": round(local_seconds["with_weights"] / ray_seconds["with_weights"], 2),
        "seconds_here": local_seconds,
        "seconds_on_ray": ray_seconds,
        "checkpoint": _measure_checkpoint(),
    }


def _make_payload(task_context: TaskContext, images: ImageArray, byte_count: int) -> PayloadResult:
    return PayloadResult(payload=np.full(byte_count, images[-1, 0, 0]))


def _measure_task_overhead(
    executor: TaskExecutor, work_directory: Path, images: ImageArray
) -> dict[str, float]:
    """Run tasks one at a time, so that parallelism does not hide their latency."""

    def measure_task_seconds(byte_count: int) -> float:
        task = Task(_make_payload, (SharedArgument(images), byte_count), PayloadResult)
        start_time = time.perf_counter()
        list(executor.run_tasks([task]))
        seconds = time.perf_counter() - start_time
        for path in work_directory.iterdir():  # or the next task would reuse this saved result
            path.unlink()
        return round(seconds, 4)

    def measure_median_seconds(byte_count: int) -> float:
        return median(measure_task_seconds(byte_count) for _ in range(TASK_REPEAT_COUNT))

    return {
        "first": measure_task_seconds(byte_count=1),
        "with_a_score": measure_median_seconds(byte_count=1),
        "with_weights": measure_median_seconds(WEIGHTS_BYTE_COUNT),
    }


def _measure_checkpoint() -> dict[str, float]:
    """Time saving an unfrozen ResNet50V2, its AdamW state and one snapshot of its weights."""
    device = torch.device("cpu")
    image_size = 64
    model = Classifier(ClassifierConfig(frozen_groups=0), class_count=4, image_size=image_size)
    model.move_to_device(device)
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.zeros(2, image_size, image_size)).sum().backward()
    optimizer.step()  # allocates the optimizer's state
    components = TrainingComponents([model], [optimizer], device)

    durations = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "checkpoint")
        for _ in range(CHECKPOINT_REPEAT_COUNT):
            start_time = time.perf_counter()
            save_state(path, (components.state_dict(), model.state_dict()))
            durations.append(time.perf_counter() - start_time)
        return {"seconds": round(median(durations), 2), "megabytes": path.stat().st_size // 10**6}
