"""Atomic writes and deletes of files and directories."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block exits without an exception.

    The caller creates a file or a directory at the temporary path.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.partial")
    remove_path(temporary_path)
    try:
        yield temporary_path
        if path.is_dir():
            delete_atomically(path)
        temporary_path.replace(path)
    finally:
        remove_path(temporary_path)


def write_text_atomically(path: Path, text: str) -> None:
    """Replace the file at `path` with `text`, encoded as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def delete_atomically(directory: Path) -> None:
    """Rename `directory` and then delete it, so that an interruption leaves no partial copy."""
    deleted_path = directory.with_name(f".{directory.name}.old.partial")
    remove_path(deleted_path)
    directory.rename(deleted_path)
    remove_path(deleted_path)


def remove_path(path: Path) -> None:
    """Delete a file or a directory tree, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
