"""Run an exported classifier with ONNX Runtime on the CPU."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..imaging.types import ImageArray
from ..utils.cpu_count import get_available_cpu_count

INPUT_NAME = "images"
OUTPUT_NAMES = ("logits", "features", "maps")  # in the order of the fields of `ModelOutputs`
BATCH_SIZE = 8
DEFAULT_THREAD_COUNT = 0  # ONNX Runtime starts one thread per physical core


class ModelOutputs(NamedTuple):
    """The outputs of an exported classifier.

    Attributes:
        logits: Shape (image_count, class_count).
        features: The spatially averaged last feature map, of shape (image_count, channel_count).
        activation_maps: Class activation maps of shape (image_count, position_count,
            class_count). The positions form a square grid in row-major order.
    """

    logits: NDArray[np.float32]
    features: NDArray[np.float32]
    activation_maps: NDArray[np.float32]

    @classmethod
    def concatenate(cls, batches: Iterable[Iterable[NDArray[np.float32]]]) -> Self:
        """Concatenate the (logits, features, activation_maps) of consecutive batches."""
        logits, features, activation_maps = zip(*batches, strict=True)
        return cls(
            np.concatenate(logits), np.concatenate(features), np.concatenate(activation_maps)
        )


class OnnxModel:
    """An ONNX file of `export_onnx`, loaded for inference. Threads may share an instance."""

    def __init__(self, onnx_path: Path):
        self._cpu_count = get_available_cpu_count()
        # ONNX Runtime's default ignores the affinity mask and the Slurm allocation.
        has_all_cpus = self._cpu_count == os.cpu_count()
        thread_count = DEFAULT_THREAD_COUNT if has_all_cpus else self._cpu_count
        self._multi_threaded_session = _create_session(onnx_path, thread_count)
        self._single_threaded_session = _create_session(onnx_path, thread_count=1)
        self._active_thread_ids: set[int] = set()

    def compute_outputs(
        self,
        images: ImageArray,
        indices: NDArray[np.int64],
        on_progress: Callable[[int, int], None] = lambda completed_count, total_count: None,
    ) -> ModelOutputs:
        """Run the model on `images[indices]`, reading one batch at a time.

        Args:
            images: uint8 array of shape (image_count, image_size, image_size).
            indices: At least one index into `images`.
            on_progress: Called after each batch with the completed and total image counts.
        """
        batches = []
        for start in range(0, len(indices), BATCH_SIZE):
            end = min(start + BATCH_SIZE, len(indices))
            with self._acquire_session() as session:
                batches.append(session.run(None, {INPUT_NAME: images[indices[start:end]]}))
            on_progress(end, len(indices))
        return ModelOutputs.concatenate(batches)

    def compute_logits(self, images: ImageArray, indices: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the logits of `images[indices]`, of shape (len(indices), class_count)."""
        return self.compute_outputs(images, indices).logits

    @contextmanager
    def _acquire_session(self) -> Iterator[onnxruntime.InferenceSession]:
        """Yield the multi-threaded session, unless concurrent calls already occupy every CPU.

        With one call per CPU, intra-op parallelism only adds overhead.
        """
        call_count = len(self._active_thread_ids) + 1
        is_saturated = call_count >= max(2, self._cpu_count)
        self._active_thread_ids.add(threading.get_ident())
        try:
            yield self._single_threaded_session if is_saturated else self._multi_threaded_session
        finally:
            self._active_thread_ids.remove(threading.get_ident())


def _create_session(onnx_path: Path, thread_count: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    # Between runs the CPUs parse requests and decode images, so idle threads must not spin.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(onnx_path, options, providers=["CPUExecutionProvider"])
