"""Memoization of intermediate results in a checkpoint."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray

from evenscan.compute.checkpoint import CheckpointManager

CHUNK_SIZE = 512  # images; about one minute of inference at 224 pixels on a slow CPU

ValueT = TypeVar("ValueT")


class ResultCache:
    """Keeps computed values in a checkpoint, so that a resumed run does not compute them again.

    Values must survive `save_state` and `load_state`: JSON values and NumPy arrays.

    Args:
        checkpoint: The checkpoint that stores the values.
        name: Identifies this cache. Caches with the same checkpoint and name share their values.
    """

    def __init__(self, checkpoint: CheckpointManager, name: str):
        self._checkpoint = checkpoint
        self._values = checkpoint.get_persistent_dict(f"cache/{name}")

    def get_or_compute(self, key: str, compute: Callable[[], ValueT]) -> ValueT:
        """Return the cached value of `key`, calling `compute` first if there is none."""
        if key not in self._values:
            self._values[key] = compute()
            self._checkpoint.save_if_due()
        value: ValueT = self._values[key]
        return value

    def map_chunks(
        self, function: Callable[[NDArray[Any]], ValueT], indices: NDArray[Any]
    ) -> list[ValueT]:
        """Apply `function` to consecutive chunks of `CHUNK_SIZE` indices, and cache each result."""
        results = []
        for start in range(0, len(indices), CHUNK_SIZE):
            chunk = indices[start : start + CHUNK_SIZE]
            results.append(self.get_or_compute(str(start), partial(function, chunk)))
        return results

    def clear(self) -> None:
        """Remove all cached values."""
        self._values.clear()
