import shutil
from pathlib import Path

import pytest

from evenscan.errors import UserError
from evenscan.tracking.model_directory import copy_package_files, read_package_hash, replace_package
from support.factories import write_files

OLD_HASH = "a" * 16
NEW_HASH = "b" * 16
USER_FILES = {"Dockerfile": b"", "data/scans/1.png": b"", "code/evenscan_client/main.py": b""}


def make_package_files(package_hash):
    """Return the content of a package whose MLmodel contains only its hash."""
    return {
        "MLmodel": f"metadata: {{package_hash: {package_hash}}}".encode(),
        f"data/{package_hash}/network.onnx": b"graph",
        f"code/evenscan_{package_hash}/predictor.py": b"code",
    }


def write_fake_package(parent_directory, package_hash):
    return write_files(parent_directory / package_hash, make_package_files(package_hash))


def list_files(directory):
    file_paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix() for path in file_paths}


def is_package_complete(directory):
    return set(make_package_files(read_package_hash(directory))) <= list_files(directory)


def test_target_is_a_complete_package_after_every_step_of_a_replacement(tmp_path, monkeypatch):
    target_directory = write_fake_package(tmp_path, OLD_HASH)
    source_directory = write_fake_package(tmp_path, NEW_HASH)
    completeness_checks = []

    def add_completeness_check(operation):
        def run_and_check(*args):
            operation(*args)
            completeness_checks.append(is_package_complete(target_directory))

        return run_and_check

    monkeypatch.setattr(Path, "replace", add_completeness_check(Path.replace))
    monkeypatch.setattr(shutil, "rmtree", add_completeness_check(shutil.rmtree))
    replace_package(source_directory, target_directory)
    assert completeness_checks == [True] * 5
    assert list_files(target_directory) == set(make_package_files(NEW_HASH))


def test_replacement_keeps_user_files_and_removes_an_interrupted_copy(tmp_path):
    target_directory = write_fake_package(tmp_path, OLD_HASH)
    write_files(target_directory, USER_FILES | {f"code/evenscan_{'c' * 16}/errors.py": b""})
    replace_package(write_fake_package(tmp_path, NEW_HASH), target_directory)
    assert list_files(target_directory) == {*make_package_files(NEW_HASH), *USER_FILES}


def test_copy_omits_user_files(tmp_path):
    source_directory = write_files(write_fake_package(tmp_path, OLD_HASH), USER_FILES)
    copy_package_files(source_directory, tmp_path / "copy")
    assert list_files(tmp_path / "copy") == set(make_package_files(OLD_HASH))


def test_directory_without_a_package_raises_a_user_error(tmp_path):
    with pytest.raises(UserError, match="contains no evenscan model"):
        read_package_hash(tmp_path)
