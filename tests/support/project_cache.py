"""Trained projects that are built once per test session and copied for each test."""

import shutil

import pytest
from filelock import FileLock

from support.project import Project


class ProjectCache:
    """Stores built projects in `directory`, which all pytest-xdist workers share."""

    def __init__(self, directory):
        self._directory = directory

    def copy_project(self, build_project, output_directory):
        """Return a private copy, in `output_directory`, of the project that a function builds.

        The copy's mlflow.db is a new file, so its first `dvc repro` reruns `register`.

        Args:
            build_project: Takes a directory and returns the `Project` that it has created there.
                It is called once per session. A data source in that directory stays at its path,
                and all copies share it.
            output_directory: The parent of the copy's root directory.
        """
        build_directory = self._directory / build_project.__name__
        template_root = build_directory / "template"
        with FileLock(build_directory.with_suffix(".lock")):
            if not build_directory.exists():
                build_directory.mkdir()
                # After the move, a path that MLflow has recorded cannot lead to the template.
                build_project(build_directory).root.rename(template_root)
        if not template_root.exists():
            pytest.fail(f"{build_project.__name__} failed in an earlier test", pytrace=False)
        project = Project(output_directory)
        shutil.copytree(template_root, project.root)
        return project
