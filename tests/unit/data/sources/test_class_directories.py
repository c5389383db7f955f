from pathlib import Path

import pytest
from pydicom.uid import BasicTextSRStorage

from evenscan.errors import UserError
from support.factories import (
    encode_image,
    get_labels_by_file,
    make_dicom_bytes,
    make_phantom_image,
    scan_test_source,
    write_files,
)

EXPECTED_LABELS = {"a.png": "COVID", "b.png": "Normal"}


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/{name}",
        "my data/архив/{label}/{name}",
        "Dataset/{label}/images/{name}",
        "images/{label}/2020/study 1/{name}",
        "test/{label}/{name}",
    ],
)
def test_class_directory_is_found_in_each_layout(tmp_path, layout):
    files = {
        layout.format(label=label, name=name): seed
        for seed, (name, label) in enumerate(EXPECTED_LABELS.items())
    }
    scan = scan_test_source(write_files(tmp_path, files))
    assert get_labels_by_file(scan) == EXPECTED_LABELS
    assert not scan.images["test"].any()
    assert scan.get_errors() == []


def test_system_files_are_ignored_and_other_files_are_skipped(tmp_path):
    ignored_files = {
        ".DS_Store": b"x",
        "COVID/._a.png": b"x",
        "COVID/Thumbs.db": b"x",
        "__MACOSX/COVID/a.png": b"x",
    }
    skipped_files = {
        "Normal.metadata.xlsx": b"PK",
        "Normal/bmi.csv": b"BMI,age\n25,40\n30,50\n",
        "Normal/report": make_dicom_bytes(SOPClassUID=BasicTextSRStorage),
        "preview.png": 9,
    }
    write_files(tmp_path, {"COVID/a.png": 1, "Normal/b.png": 2, **ignored_files, **skipped_files})
    scan = scan_test_source(tmp_path)
    assert get_labels_by_file(scan) == EXPECTED_LABELS
    assert scan.get_errors() == []
    expected_paths = {str(tmp_path / name) for name in skipped_files}
    assert {file.path for file in scan.skipped_files} == expected_paths


def test_image_format_is_detected_from_content(tmp_path):
    files = {
        "A/IM0001": make_dicom_bytes(make_phantom_image(1)),
        "A/x.dat": 2,
        "B/y.PNG": encode_image(make_phantom_image(3), "JPEG"),
    }
    scan = scan_test_source(write_files(tmp_path, files))
    assert get_labels_by_file(scan) == {"IM0001": "A", "x.dat": "A", "y.PNG": "B"}


def test_masks_are_paired_with_images_and_not_labeled(tmp_path):
    files = {"D/COVID/images/a.png": 1, "D/COVID/masks/a.png": 3, "D/Normal/images/b.png": 2}
    scan = scan_test_source(write_files(tmp_path, files))
    assert get_labels_by_file(scan) == EXPECTED_LABELS
    assert scan.images["mask"].tolist() == [str(tmp_path / "D/COVID/masks/a.png"), ""]


@pytest.mark.parametrize("layout", ["wrapper/{split}/{label}/{name}", "{label}/{split}/{name}"])
def test_images_in_test_directory_are_marked(tmp_path, layout):
    images = [("train", "COVID"), ("val", "Normal"), ("Test", "COVID"), ("train", "normal ")]
    files = {
        layout.format(split=split_name, label=label, name=f"{seed}.png"): seed
        for seed, (split_name, label) in enumerate(images)
    }
    scan = scan_test_source(write_files(tmp_path, files))
    assert scan.count_classes() == {"COVID": 2, "Normal": 2}
    test_paths = scan.images["path"][scan.images["test"]]
    assert [Path(path).name for path in test_paths] == ["2.png"]


def test_image_outside_split_directories_raises(tmp_path):
    write_files(tmp_path, {"train/A/1.png": 1, "test/B/2.png": 2, "extra/A/3.png": 3})
    with pytest.raises(UserError, match=r"extra/A/3\.png is outside"):
        scan_test_source(tmp_path)
