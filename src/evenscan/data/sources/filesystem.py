"""Directories and zip archives behind one interface."""

import os
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from evenscan.errors import UserError

BYTES_PER_MIB = 2**20

# An archive is rejected if its uncompressed size exceeds both of these limits.
MAX_COMPRESSION_RATIO = 100
MAX_UNCHECKED_ARCHIVE_BYTES = 256 * BYTES_PER_MIB

# Mutually linked directories have factorially many paths.
MAX_PATHS_PER_DIRECTORY = 16

IGNORED_FILE_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
IGNORED_FILE_PREFIXES = (".", "~$")  # hidden files and Microsoft Office lock files


class FileSource(Protocol):
    """A read-only tree of files. A file's name is its relative path, with forward slashes."""

    def list_files(self) -> list[str]:
        """Return the sorted names of all files except hidden and operating system files."""

    def read_bytes(self, name: str, max_bytes: int = -1) -> bytes:
        """Read the first `max_bytes` bytes of a file, or all if it is -1. Raises `OSError`."""

    def get_size(self, name: str) -> int:
        """Return the size of a file in bytes."""

    def get_change_token(self, name: str) -> object:
        """Return a value that changes when the file changes, without reading the file."""

    def get_display_path(self, name: str) -> str:
        """Return the path by which a user can locate the file."""


@dataclass(frozen=True)
class DirectorySource:
    """The `FileSource` of a directory tree. Symbolic links are followed.

    Per-file operations use `os.path`, because `pathlib` is ten times slower.
    """

    root: Path

    def list_files(self) -> list[str]:
        return sorted(self._walk_files())

    def has_file(self, name: str) -> bool:
        """Return whether `name`, which may be absolute, is a regular file or a link to one."""
        return os.path.isfile(self._get_path(name))  # noqa: PTH113

    def read_bytes(self, name: str, max_bytes: int = -1) -> bytes:
        with open(self._get_path(name), "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(max_bytes)

    def get_size(self, name: str) -> int:
        return os.stat(self._get_path(name)).st_size  # noqa: PTH116

    def get_change_token(self, name: str) -> object:
        try:
            stat_result = os.stat(self._get_path(name))  # noqa: PTH116
        except OSError:
            return None
        # A program can restore the modification time, but not the status change time.
        return stat_result.st_size, stat_result.st_mtime_ns, stat_result.st_ctime_ns

    def get_display_path(self, name: str) -> str:
        # A file name need not be valid UTF-8.
        return os.fsencode(self._get_path(name)).decode(errors="backslashreplace")

    def _get_path(self, name: str) -> str:
        return os.path.join(self.root, name)  # noqa: PTH118

    def _walk_files(self) -> Iterator[str]:
        """Yield the name of each file. It is iterative, because depth can exceed the call stack."""
        visit_counts: Counter[str] = Counter()
        # Each item: a directory's name with a trailing slash, its real path, and its ancestors'.
        stack = [("", os.path.realpath(self.root), frozenset[str]())]
        while stack:
            prefix, directory, ancestors = stack.pop()
            if directory in ancestors:  # a symbolic link cycle
                continue
            visit_counts[directory] += 1
            if visit_counts[directory] > MAX_PATHS_PER_DIRECTORY:
                raise UserError(
                    f"{directory} is reached from {self.root} by more than "
                    f"{MAX_PATHS_PER_DIRECTORY} paths of symbolic links, such as {prefix}. "
                    "Remove the links between the directories."
                )
            ancestors |= {directory}
            for entry in list(os.scandir(directory)):
                if _is_ignored(entry.name):
                    continue
                if _is_directory(entry):
                    real_path = os.path.realpath(entry) if entry.is_symlink() else entry.path
                    stack.append((f"{prefix}{entry.name}/", real_path, ancestors))
                elif entry.is_symlink() or entry.is_file():  # a broken link is reported when read
                    yield prefix + entry.name


@dataclass(frozen=True)
class _IndexedArchive:
    """An open zip archive and its members by normalized name."""

    zip_file: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]


@dataclass(frozen=True)
class ZipSource:
    """The `FileSource` of a zip archive.

    Members are read into memory and never extracted, so no member name is used as a path on disk.
    """

    path: Path

    def list_files(self) -> list[str]:
        return sorted(
            name
            for name in self._get_archive().members
            if not any(map(_is_ignored, name.split("/")))
        )

    def read_bytes(self, name: str, max_bytes: int = -1) -> bytes:
        archive = self._get_archive()
        try:
            with archive.zip_file.open(archive.members[name]) as file:
                return file.read(max_bytes)
        except Exception as error:  # corrupt, encrypted, or an unsupported compression method
            raise OSError(f"cannot be decompressed ({error})") from error

    def get_size(self, name: str) -> int:
        return self._get_archive().members[name].file_size

    def get_change_token(self, name: str) -> object:
        return self._get_archive().members[name].CRC

    def get_display_path(self, name: str) -> str:
        return f"{self.path}/{name}"

    def _get_archive(self) -> _IndexedArchive:
        return _open_indexed_archive(self.path, self.path.stat().st_mtime_ns, os.getpid())


def open_archive(path: Path) -> zipfile.ZipFile:
    """Open a zip or xlsx file.

    Raises:
        UserError: If the file is corrupt, or its uncompressed size exceeds the limits.
    """
    try:
        zip_file = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise UserError(f"{path} is corrupt or truncated. Download or save it again.") from None
    uncompressed_bytes = sum(member.file_size for member in zip_file.infolist())
    max_bytes = max(MAX_UNCHECKED_ARCHIVE_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size)
    if uncompressed_bytes > max_bytes:
        zip_file.close()
        raise UserError(
            f"{path} expands to {uncompressed_bytes / BYTES_PER_MIB:,.0f} MiB, which exceeds the "
            f"limit of {MAX_COMPRESSION_RATIO} times its size. If you trust it, extract it and "
            "use the directory as the source."
        )
    return zip_file


@lru_cache(maxsize=2)
def _open_indexed_archive(path: Path, mtime_ns: int, process_id: int) -> _IndexedArchive:
    """Open and index a zip archive.

    `mtime_ns` and `process_id` are only cache keys. Each process needs its own file handle,
    because forked workers would share one file offset.
    """
    zip_file = open_archive(path)
    members = {}
    for member in zip_file.infolist():
        components = member.filename.replace("\\", "/").split("/")
        is_directory = components[-1] == ""
        if not is_directory:
            name = "/".join(component for component in components if component not in ("", "."))
            members[name] = member
    return _IndexedArchive(zip_file, members)


def _is_directory(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a symbolic link that leads back to itself
        return False


def _is_ignored(file_name: str) -> bool:
    return file_name.startswith(IGNORED_FILE_PREFIXES) or file_name.casefold() in IGNORED_FILE_NAMES
