"""CUDA graph capture of a training step, which removes Python's kernel launch overhead."""

import warnings
from collections.abc import Callable, Hashable
from functools import cache

import torch
from torch import Tensor

StepFn = Callable[..., Tensor]


def wrap_with_cuda_graph(step: StepFn, device: torch.device) -> StepFn:
    """Return a function that replays `step` as a CUDA graph, or `step` itself on other devices.

    Every value that changes between calls must be a positional argument of `step`.
    """
    return CudaGraphStep(step) if device.type == "cuda" else step


class CudaGraphStep:
    """Keeps one CUDA graph per signature: the tensors' shapes and the other arguments' values.

    The first call with a signature runs eagerly as a warm-up, and the second is captured.
    """

    def __init__(self, step: StepFn):
        self._step = step
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._is_capturable: dict[Hashable, bool] = {}
        self._captured_steps: dict[Hashable, StepFn] = {}

    def __call__(self, *arguments: Tensor | Hashable) -> Tensor:
        signature = tuple(
            argument.shape if isinstance(argument, Tensor) else argument for argument in arguments
        )
        if signature not in self._is_capturable:
            output, is_capturable = self._run_warmup(*arguments)
            self._is_capturable[signature] = is_capturable
            return output
        if not self._is_capturable[signature]:
            return self._step(*arguments)
        if signature not in self._captured_steps:
            self._captured_steps[signature] = self._capture_graph(*arguments)
        return self._captured_steps[signature](*arguments)

    def _run_warmup(self, *arguments: Tensor | Hashable) -> tuple[Tensor, bool]:
        """Run the step eagerly, which also initializes lazy state such as optimizer moments.

        Returns:
            The step's output, and whether it can be captured: it must not synchronize the GPU.
        """
        torch.cuda.synchronize()
        with (
            warnings.catch_warnings(record=True, action="always") as caught_warnings,
            _get_capture_stream(),
        ):
            torch.cuda.set_sync_debug_mode("warn")
            try:
                output = self._step(*arguments)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        has_synchronized = any(
            "called a synchronizing" in str(warning.message) for warning in caught_warnings
        )
        return output, not has_synchronized

    def _capture_graph(self, *arguments: Tensor | Hashable) -> StepFn:
        static_inputs = [
            argument.clone() if isinstance(argument, Tensor) else argument for argument in arguments
        ]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._memory_pool, _get_capture_stream()):
            static_output = self._step(*static_inputs)

        def replay_graph(*new_arguments: Tensor) -> Tensor:
            for static_input, argument in zip(static_inputs, new_arguments, strict=True):
                if isinstance(static_input, Tensor):
                    static_input.copy_(argument)
            graph.replay()
            return static_output.clone()

        return replay_graph


@cache
def _get_capture_stream() -> torch.cuda.Stream:
    """Return one shared side stream. Capture needs a non-default stream, and each uses memory."""
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]
