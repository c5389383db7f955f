"""The log level of a command, and the handler that writes its log messages to stderr."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from evenscan.errors import UserError

PACKAGE_LOGGER_NAME = "evenscan"
LOG_LEVEL_VARIABLE = "EVENSCAN_LOG_LEVEL"
LOG_LEVELS = {"DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARNING": logging.WARNING}


class _StderrHandler(logging.Handler):
    """Writes plain messages to stderr, and prefixes warnings and errors with their level."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm  # imported here to keep `evenscan --help` fast

        try:
            message = self.format(record)
            if record.levelno >= logging.WARNING:
                message = f"{record.levelname.capitalize()}: {message}"
            # Unlike a plain write, this does not break the line of an active progress bar.
            tqdm.write(message, file=sys.stderr)
        except Exception:
            self.handleError(record)


def resolve_log_level(verbose: bool, quiet: bool) -> int:
    """Return the level that the flags select, or else that of EVENSCAN_LOG_LEVEL, or else INFO."""
    if verbose and quiet:
        raise UserError("--verbose and --quiet are mutually exclusive. Pass only one of them.")
    if verbose:
        return logging.DEBUG
    if quiet:
        return logging.WARNING
    level_name = os.environ.get(LOG_LEVEL_VARIABLE) or "INFO"
    if level_name.upper() not in LOG_LEVELS:
        raise UserError(
            f"{LOG_LEVEL_VARIABLE} is {level_name!r}. "
            f"Set it to one of {', '.join(LOG_LEVELS)}, or unset it."
        )
    return LOG_LEVELS[level_name.upper()]


def get_log_level() -> int:
    """Return the current level of the package's logger."""
    return logging.getLogger(PACKAGE_LOGGER_NAME).getEffectiveLevel()


@contextmanager
def log_to_stderr(level: int) -> Iterator[None]:
    """Write the package's log messages of at least `level` to stderr inside the block.

    The root logger is not changed. Messages do not propagate to it, because a handler that a
    dependency adds there would print each of them again.
    """
    logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    previous_level = logger.level
    previous_propagate = logger.propagate
    handler = _StderrHandler()
    logger.addHandler(handler)
    logger.setLevel(level)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate
