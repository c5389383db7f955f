"""Keep files that contain patient data out of Git."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

logger = logging.getLogger(__name__)


def exclude_from_git(path: Path) -> None:
    """Make the repository that contains `path`, if there is one, ignore that file.

    The pattern goes into .git/info/exclude, which is never committed: unlike .gitignore, it does
    not publish the file's name.
    """
    # dulwich is imported here, so that commands that write no file start quickly.
    from dulwich.errors import NotGitRepository
    from dulwich.repo import Repo, UnsupportedExtension

    absolute_path = path.resolve()
    try:
        with Repo.discover(absolute_path.parent) as repository:
            relative_path = absolute_path.relative_to(repository.path).as_posix()
            exclude_path = Path(repository.commondir(), "info", "exclude")
        pattern = "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", relative_path)
        exclude_path.parent.mkdir(exist_ok=True)
        append_missing_patterns(exclude_path, [os.fsencode(pattern)])
    except NotGitRepository:
        return
    except (OSError, UnsupportedExtension) as error:
        logger.warning("Could not exclude %s from Git (%s). Do not commit it.", path, error)


def append_missing_patterns(ignore_path: Path, patterns: Iterable[bytes]) -> None:
    """Append the `patterns` that an ignore file lacks, and create the file if necessary."""
    existing_patterns = ignore_path.read_bytes().splitlines() if ignore_path.exists() else []
    missing_patterns = [pattern for pattern in patterns if pattern not in existing_patterns]
    if missing_patterns:
        with ignore_path.open("ab") as file:
            file.write(b"\n" + b"\n".join(missing_patterns) + b"\n")
