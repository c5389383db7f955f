import errno
from unittest.mock import Mock

import pytest

from evenscan.data.config import IngestConfig
from evenscan.data.image_records import read_file
from evenscan.data.scan import scan_source
from evenscan.data.sources.resolve import list_source
from evenscan.errors import UserError
from support.factories import (
    encode_image,
    get_labels_by_file,
    make_dicom_bytes,
    make_phantom_image,
    scan_test_source,
    write_files,
)
from support.resuming import run_with_interruptions


def test_reading_resumes_from_every_file(tmp_path):
    files = {
        "A/1.png": 1,
        "A/2.png": b"not an image",
        "A/3.dcm": make_dicom_bytes(make_phantom_image(3), PatientID="p", StudyDate="20240630"),
        "B/4.png": 4,
        "B/5.png": 5,
    }
    config = IngestConfig(source=str(write_files(tmp_path / "source", files)), size=64)
    listing = list_source(config, tmp_path)

    def scan_to_file(pixel_path, checkpoint):
        pixel_path.touch()
        with pixel_path.open("r+b") as pixel_file:
            scan = scan_source(listing, config, pixel_file, checkpoint=checkpoint)
        return scan.images.to_dict(), scan.skipped_files, pixel_path.read_bytes()

    resumed_result, start_count = run_with_interruptions(
        lambda checkpoint: scan_to_file(tmp_path / "resumed", checkpoint), tmp_path / "checkpoint"
    )
    assert start_count == len(files) + 1
    assert resumed_result == scan_to_file(tmp_path / "uninterrupted", checkpoint=None)


def test_error_lists_every_unreadable_image_unless_skipped(tmp_path):
    unreadable_files = {
        "COVID/truncated.png": encode_image(make_phantom_image(3))[:900],
        "COVID/empty.dcm": b"",
        "Normal/text.jpg": b"?",
    }
    write_files(tmp_path, {"COVID/a.png": 1, "Normal/b.png": 2, **unreadable_files})
    (tmp_path / "Normal/link.png").symlink_to("missing")

    (error,) = scan_test_source(tmp_path).get_errors()
    for name in [*unreadable_files, "Normal/link.png"]:
        assert str(tmp_path / name) in error
    assert "ingest.skip_unreadable" in error

    scan = scan_test_source(tmp_path, skip_unreadable=True)
    assert get_labels_by_file(scan) == {"a.png": "COVID", "b.png": "Normal"}
    assert scan.get_errors() == []


def test_unreadable_image_of_excluded_class_is_not_an_error(tmp_path):
    write_files(tmp_path, {"A/1.png": 1, "B/2.png": 2, "C/3.png": b""})
    assert scan_test_source(tmp_path, classes=["A", "B"]).get_errors() == []


def test_empty_source_raises(tmp_path):
    with pytest.raises(UserError, match=f"{tmp_path} contains no readable"):
        scan_test_source(tmp_path)


def test_single_class_source_is_an_error(tmp_path):
    write_files(tmp_path, {"COVID/a.png": 1, "COVID/b.png": 2})
    (error,) = scan_test_source(tmp_path).get_errors()
    assert f"{tmp_path} has only the classes ['COVID']" in error


def test_failed_allocation_is_not_reported_as_an_unreadable_file():
    source = Mock()
    source.get_size.side_effect = OSError(errno.ENOMEM, "Cannot allocate memory")
    with pytest.raises(OSError, match="Cannot allocate memory"):
        read_file(source, IngestConfig(skip_unreadable=True), "A/1.png")


def test_error_lists_a_bounded_number_of_missing_images(tmp_path):
    manifest = "path,label\n" + "".join(f"{number}.png,A\n" for number in range(1000))
    write_files(tmp_path, {"manifest.csv": manifest.encode()})
    with pytest.raises(UserError, match="and 950 more") as error:
        scan_test_source(tmp_path / "manifest.csv")
    assert len(str(error.value).splitlines()) < 60


def test_long_class_name_is_an_error_unless_renamed(tmp_path):
    long_name = "x" * 220
    write_files(tmp_path, {f"{long_name}/1.png": 1, "B/2.png": 2})
    (error,) = scan_test_source(tmp_path).get_errors()
    assert "220 characters" in error
    assert scan_test_source(tmp_path, labels={long_name: "A"}).get_errors() == []
