import shutil
import subprocess
from pathlib import Path

import pytest
from dulwich.repo import Repo

from evenscan.cli.git_ignore import exclude_from_git


def list_untracked_files(directory):
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    return subprocess.check_output(command, cwd=directory, text=True).splitlines()


@pytest.mark.parametrize("name", ["answers.csv", "ward 7/#1 [a].html", "*.csv"])
def test_git_ignores_only_the_excluded_file(tmp_path, name):
    Repo.init(tmp_path)
    (tmp_path / "ward 7").mkdir()
    (tmp_path / "other.csv").touch()
    exclude_from_git(tmp_path / name)
    exclude_from_git(tmp_path / name)
    (tmp_path / name).touch()
    assert list_untracked_files(tmp_path) == ["other.csv"]
    assert len((tmp_path / ".git/info/exclude").read_text().strip().splitlines()) == 1


def test_file_outside_a_repository_needs_no_pattern(tmp_path):
    exclude_from_git(tmp_path / "predictions.csv")
    assert list(tmp_path.iterdir()) == []


def test_template_ignores_the_documented_file_names(tmp_path):
    Repo.init(tmp_path)
    shutil.copy(Path(__file__).parents[3] / ".gitignore", tmp_path)
    (tmp_path / "gallery.html").touch()
    (tmp_path / "predictions.csv").touch()
    assert list_untracked_files(tmp_path) == [".gitignore"]
