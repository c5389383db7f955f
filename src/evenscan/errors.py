"""User-facing errors and the format version check. Bundled in model packages."""

import errno
from collections.abc import Iterator


class UserError(Exception):
    """An error that the user can fix. Its message names the cause and the fix."""


def iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and then each exception in its cause or context chain."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def is_out_of_memory(error: BaseException) -> bool:
    """Check whether `error` or one of its causes is a failed memory allocation."""
    return any(
        isinstance(cause, MemoryError) or getattr(cause, "errno", None) == errno.ENOMEM
        for cause in iterate_causes(error)
    )


def check_format_version(path: object, stored_version: int, supported_version: int) -> None:
    """Raise `UserError` if the data at `path` has an unsupported format version."""
    if str(stored_version) != str(supported_version):
        raise UserError(
            f"{path} has format {stored_version}, and this evenscan reads {supported_version}. "
            "Upgrade evenscan."
        )
