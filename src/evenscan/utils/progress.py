"""Progress callbacks and progress bars."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

logger = logging.getLogger(__name__)

ProgressCallback = Callable[[int, int], None]
"""Called with the number of completed steps and the total number of steps."""

BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar:30}| {elapsed}, {remaining} left"
TERMINAL_REFRESH_SECONDS = 0.2
LOG_FILE_REFRESH_SECONDS = 20


def ignore_progress(completed_steps: int, total_steps: int) -> None:
    """Do nothing. This is the default `ProgressCallback`."""


@contextmanager
def track_progress(
    title: str, phase_count: int = 1, delay_seconds: float = 0
) -> Iterator[ProgressCallback]:
    """Show a progress bar on stderr, and yield the callback that advances it.

    The bar is hidden unless INFO logging is enabled, so library code may call this.

    Args:
        title: The text before the bar.
        phase_count: The number of consecutive phases of similar length. Each reports its own
            steps to the callback, and ends when its completed steps reach its total.
        delay_seconds: The bar appears only after this time.
    """
    refresh_seconds = TERMINAL_REFRESH_SECONDS if sys.stderr.isatty() else LOG_FILE_REFRESH_SECONDS
    completed_phases = 0
    with tqdm(
        desc=title,
        total=phase_count,
        delay=delay_seconds,
        bar_format=BAR_FORMAT,
        mininterval=refresh_seconds,
        miniters=0,
        smoothing=0,
        disable=not logger.isEnabledFor(logging.INFO),
    ) as bar:

        def update_bar(completed_steps: int, total_steps: int) -> None:
            nonlocal completed_phases
            position = min(phase_count, completed_phases + completed_steps / total_steps)
            # The epsilon keeps rounding errors from pushing tqdm past its total.
            bar.update(max(0, position - bar.n - 1e-9))
            if completed_steps == total_steps:
                completed_phases += 1

        yield update_bar
        bar.update(phase_count - bar.n)
