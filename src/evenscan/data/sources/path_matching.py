"""Finds the files that the paths of a manifest refer to.

A path's *key* has forward slashes and no redundant components, and is case-folded.
"""

import os
import posixpath
import re
from bisect import bisect_left
from functools import cached_property

from evenscan.data.sources.class_directories import is_mask
from evenscan.data.sources.filesystem import DirectorySource
from evenscan.data.text import casefold_text

MAX_MATCH_COUNT = 3  # enough to show that a path is ambiguous

_ABSOLUTE_KEY_PATTERN = re.compile(r"/|[a-z]:/")


class PathResolver:
    """Matches paths to files, also if they are abbreviated or were written on another machine.

    Args:
        source: The directory that relative paths start from.
        paths: All paths of the manifest, from which their original root directory is inferred.
    """

    def __init__(self, source: DirectorySource, paths: list[str]):
        self._source = source
        self._paths = paths

    def find_files(self, path: str) -> list[str]:
        """Return the names of up to `MAX_MATCH_COUNT` files that `path` may refer to.

        If no file has the exact path, letter case and a missing extension are ignored. A relative
        path may then match the trailing components of a name, and an absolute path is relocated
        from the manifest's original root directory.
        """
        name = _normalize_path(path)
        if self._source.has_file(name):
            return [name]
        key = casefold_text(name)
        if _ABSOLUTE_KEY_PATTERN.match(key):
            return self._find_relocated_files(key, self._original_root)
        return self._search_index(key, is_complete=True) or self._search_index(key)

    def _find_relocated_files(self, key: str, root: str) -> list[str]:
        if not root or not key.startswith(root):
            return []
        relative_key = key.removeprefix(root)
        if "/" not in relative_key and self._has_relative_paths and root != self._local_root:
            return []  # only the base name agrees, and the other rows do not confirm this root
        return self._search_index(relative_key, is_complete=True)

    def _search_index(self, key: str, is_complete: bool = False) -> list[str]:
        """Return the names whose key ends with the components of `key`, or else equals it."""
        prefix = f"/{key}"[::-1]
        start = bisect_left(self._index, (prefix,))
        return [
            name
            for reversed_key, name in self._index[start : start + MAX_MATCH_COUNT]
            if (reversed_key == prefix if is_complete else reversed_key.startswith(prefix))
        ]

    @cached_property
    def _index(self) -> list[tuple[str, str]]:
        """Sorted pairs of (reversed key, name), so that names with one ending are adjacent.

        Each file is indexed with and without its extension.
        """
        pairs = set()
        for name in self._source.list_files():
            if not is_mask(name):
                key = f"/{casefold_text(name)}"
                key_without_extension, _ = posixpath.splitext(key)
                pairs |= {(key[::-1], name), (key_without_extension[::-1], name)}
        return sorted(pairs)

    @cached_property
    def _original_root(self) -> str:
        """The key of the directory that the source's directory replaces, or "" if there is none.

        It is the common ancestor of the absolute paths under which most of them match a file. A
        root for each path would match a missing `/export/covid/3.png` to an unrelated `3.png`.
        """
        names = self._absolute_names
        keys = list(map(casefold_text, names))
        if any(map(self._source.has_file, names)) or any(
            key.startswith(self._local_root) for key in keys
        ):
            return self._local_root  # the manifest was written on this machine
        # `commonpath` would raise for a mix of POSIX and Windows paths.
        common_prefix = os.path.commonprefix(keys)  # noqa: RUF071
        ancestors = [common_prefix[: slash.end()] for slash in re.finditer("/", common_prefix)]

        def count_matches(root: str) -> int:
            return sum(bool(self._find_relocated_files(key, root)) for key in keys)

        return max(ancestors, key=count_matches, default="")

    @cached_property
    def _local_root(self) -> str:
        return casefold_text(_normalize_path(str(self._source.root.resolve()))).rstrip("/") + "/"

    @cached_property
    def _absolute_names(self) -> list[str]:
        names = map(_normalize_path, self._paths)
        return [name for name in names if _ABSOLUTE_KEY_PATTERN.match(name.casefold())]

    @property
    def _has_relative_paths(self) -> bool:
        return len(self._absolute_names) < len(self._paths)


def _normalize_path(path: str) -> str:
    """Convert backslashes, and drop empty and `.` components. `pathlib` is ten times slower."""
    path = path.replace("\\", "/")
    anchor = "/" if path.startswith("/") else ""
    return anchor + "/".join(name for name in path.split("/") if name not in ("", "."))
