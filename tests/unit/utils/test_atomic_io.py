import pytest

from evenscan.utils.atomic_io import write_atomically


def test_failed_write_keeps_the_previous_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")

    def write_and_fail():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("new")
            raise OSError("disk is full")

    with pytest.raises(OSError, match="disk is full"):
        write_and_fail()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_directory_is_replaced_with_none_of_its_previous_files(tmp_path):
    directory = tmp_path / "output"
    for file_name in "old", "new":
        with write_atomically(directory) as temporary_path:
            temporary_path.mkdir()
            (temporary_path / file_name).touch()
    assert sorted(tmp_path.rglob("*")) == [directory, directory / "new"]
