import os
import zipfile
from itertools import permutations
from pathlib import Path

import pytest

from evenscan.data.sources import filesystem
from evenscan.errors import UserError
from support.factories import (
    encode_image,
    get_labels_by_file,
    make_phantom_image,
    scan_test_source,
    write_files,
)


def test_zip_is_read_without_extracting_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("Data/COVID/images/a.png", encode_image(make_phantom_image(1)))
        archive.writestr("Data\\Normal\\images\\b.png", encode_image(make_phantom_image(2)))
        archive.writestr("__MACOSX/Data/._x", b"x")
        archive.writestr("../escaped.png", encode_image(make_phantom_image(3)))
    scan = scan_test_source(tmp_path / "archive.zip")
    assert get_labels_by_file(scan) == {"a.png": "COVID", "b.png": "Normal"}
    assert [path.name for path in tmp_path.iterdir()] == ["archive.zip"]
    assert not (tmp_path.parent / "escaped.png").exists()


def test_zip_above_max_compression_ratio_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(filesystem, "MAX_UNCHECKED_ARCHIVE_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "zeros.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("A/zeros.png", bytes(2**23))
    with pytest.raises(UserError, match="limit of 100 times"):
        scan_test_source(tmp_path / "zeros.zip")


def test_truncated_zip_raises(tmp_path):
    write_files(tmp_path, {"truncated.zip": b"PK\x03\x04 header only"})
    with pytest.raises(UserError, match=r"truncated\.zip is corrupt"):
        scan_test_source(tmp_path / "truncated.zip")


def test_file_with_non_utf8_name_is_read(tmp_path):
    write_files(tmp_path, {os.fsdecode(b"COVID/caf\xe9.png"): 1, "Normal/b.png": 2})
    assert scan_test_source(tmp_path).count_classes() == {"COVID": 1, "Normal": 1}


def test_symbolic_link_cycle_is_not_followed(tmp_path):
    write_files(tmp_path, {"A/1.png": b"x"})
    (tmp_path / "A/parent").symlink_to(tmp_path)
    assert filesystem.DirectorySource(tmp_path).list_files() == ["A/1.png"]


def test_symbolic_link_to_itself_is_an_unreadable_image(tmp_path):
    write_files(tmp_path, {"A/1.png": 1, "B/2.png": 2})
    (tmp_path / "A/link.png").symlink_to("link.png")
    (error,) = scan_test_source(tmp_path).get_errors()
    assert "A/link.png: Too many levels of symbolic links" in error


def test_directory_is_listed_under_each_of_its_links(tmp_path):
    write_files(tmp_path, {"A/1.png": b"x"})
    (tmp_path / "B").symlink_to("A")
    assert filesystem.DirectorySource(tmp_path).list_files() == ["A/1.png", "B/1.png"]


def test_mutually_linked_directories_raise(tmp_path):
    write_files(tmp_path, {f"{number}/1.png": b"x" for number in range(12)})
    for parent, target in permutations(range(12), 2):
        (tmp_path / f"{parent}/link-{target}").symlink_to(f"../{target}")
    with pytest.raises(UserError, match="more than 16 paths of symbolic links"):
        filesystem.DirectorySource(tmp_path).list_files()


def test_depth_is_not_bounded_by_the_recursion_limit(tmp_path):
    write_files(tmp_path, {"1.png": b"x"})
    directory = str(tmp_path)
    for _ in range(1100):
        directory += "/d"
        os.mkdir(directory)  # noqa: PTH102
    path = Path(directory, "2.png")
    path.touch()
    try:
        names = filesystem.DirectorySource(tmp_path).list_files()
    finally:  # pytest's own cleanup is recursive
        path.unlink()
        os.removedirs(directory)
    assert names == ["1.png", "d/" * 1100 + "2.png"]
