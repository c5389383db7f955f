"""Periodic checkpoints of unfinished work."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evenscan.compute.state_file import load_state, save_state


class CheckpointManager:
    """Saves named states together in one file, so that they always describe the same step.

    A state is anything that `save_state` accepts. An existing file is loaded on construction.

    Args:
        path: The checkpoint file, or None to save nothing.
        interval_seconds: The minimum time between two saves.
        on_save: Called after each save.
    """

    def __init__(
        self,
        path: Path | None = None,
        interval_seconds: float = math.inf,
        on_save: Callable[[], None] = lambda: None,
    ):
        self._path = path
        self._interval_seconds = interval_seconds
        self._on_save = on_save
        self._states: dict[str, Any] = load_state(path) if path and path.exists() else {}
        self._state_getters: dict[str, Callable[[], Any]] = {}
        self._last_save_time = time.monotonic()

    def register_state(self, name: str, get_state: Callable[[], Any]) -> Any:
        """Include `get_state()` in later saves, and return the loaded state of `name` or None."""
        self._state_getters[name] = get_state
        return self._states.pop(name, None)

    def get_persistent_list(self, name: str) -> list[Any]:
        """Return a list, empty unless it was loaded, whose items are included in every save."""
        items: list[Any] = self._states.setdefault(name, [])
        return items

    def get_persistent_dict(self, name: str) -> dict[str, Any]:
        """Return a dict, empty unless it was loaded, whose items are included in every save."""
        items: dict[str, Any] = self._states.setdefault(name, {})
        return items

    def save_if_due(self) -> None:
        """Save if the interval has elapsed. Call this only where the work can resume."""
        elapsed_seconds = time.monotonic() - self._last_save_time
        if self._path is None or elapsed_seconds < self._interval_seconds:
            return
        registered_states = {name: get_state() for name, get_state in self._state_getters.items()}
        save_state(self._path, self._states | registered_states)
        self._on_save()
        self._last_save_time = time.monotonic()
