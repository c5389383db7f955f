"""Map disk, memory and MLflow store failures to user-facing error messages."""

import errno
import os
from concurrent.futures.process import BrokenProcessPool

from evenscan.errors import is_out_of_memory, iterate_causes
from evenscan.tracking.client import describe_connection_error, is_authorization_error
from evenscan.tracking.local_store import DAMAGED_DATABASE_FIX, is_damaged_database_error

# Matched by message, because SQLite, safetensors and Arrow each raise their own exception types.
DISK_FULL_MESSAGES = (
    "disk is full",
    os.strerror(errno.ENOSPC),
    os.strerror(errno.EDQUOT),
    os.strerror(errno.EFBIG),
)
MEMORY_FIX = "Close other programs, raise the memory limit, or run on fewer CPUs."


def describe_environment_error(error: Exception) -> str | None:
    """Return the cause of `error` and its fix, or None if it is not an environment error."""
    for message in DISK_FULL_MESSAGES:
        if any(message in str(cause) for cause in iterate_causes(error)):
            return f"A file could not be written ({message}). Free some disk space."
    if is_out_of_memory(error):
        return f"The process ran out of memory. {MEMORY_FIX}"
    if isinstance(error, BrokenProcessPool):
        return f"A worker process was killed, probably because memory ran out. {MEMORY_FIX}"
    if is_damaged_database_error(error):
        return f"MLflow's database is damaged. {DAMAGED_DATABASE_FIX}"
    if is_authorization_error(error):
        return (
            "The tracking server rejected the request. Set MLFLOW_TRACKING_TOKEN, or "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, for an account with write "
            "permission."
        )
    connection_error = describe_connection_error(error)
    if connection_error:
        return f"{connection_error} Check that the server is running at that address."
    return None
