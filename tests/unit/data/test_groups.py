import numpy as np
import pandas as pd
import pytest
from PIL import Image

from evenscan.data.config import IngestConfig, SplitConfig
from evenscan.data.groups import compute_group_ids
from evenscan.data.image_records import read_file
from evenscan.data.sources.filesystem import DirectorySource
from evenscan.data.splitting import split_images
from support.factories import (
    encode_image,
    make_dicom_bytes,
    make_phantom_image,
    make_store_index,
    scan_test_source,
    write_files,
)


def make_patient_file(seed, patient_id):
    return make_dicom_bytes(make_phantom_image(seed), PatientID=patient_id)


def test_resized_reencoded_and_contrast_shifted_duplicates_form_one_group(tmp_path):
    original = make_phantom_image(1)
    duplicates = {
        "A/original.png": 1,
        "A/exact.png": 1,
        "A/resized.png": encode_image(Image.fromarray(original).resize((300, 260))),
        "A/reencoded.jpg": encode_image(original, "JPEG", quality=60),
        "B/contrast.png": encode_image(np.uint8(30 + 200 * (original / 255) ** 1.3)),
    }
    scan = scan_test_source(write_files(tmp_path, {**duplicates, "B/other.png": 2}))
    expected_cluster = [str(tmp_path / name) for name in sorted(duplicates)]
    assert scan.get_duplicate_clusters() == [expected_cluster]
    assert scan.get_label_conflicts() == [expected_cluster]
    assert scan.images["group"].nunique() == 2


def test_duplicate_in_excluded_class_connects_two_patients(tmp_path):
    files = {
        "A/1": make_patient_file(seed=1, patient_id="p"),
        "C/2": make_patient_file(seed=2, patient_id="p"),
        "B/3": make_patient_file(seed=2, patient_id="q"),
        "B/4": make_patient_file(seed=4, patient_id="r"),
    }
    scan = scan_test_source(write_files(tmp_path, files), classes=["A", "B"])
    group_of_p, group_of_q, group_of_r = scan.labeled_images["group"]
    assert group_of_p == group_of_q != group_of_r


def test_placeholder_patient_id_is_an_error_unless_ignored(tmp_path):
    files = {f"{seed % 2}/{seed}": make_patient_file(seed, "ANON") for seed in range(6)}
    write_files(tmp_path, files)
    (error,) = scan_test_source(tmp_path).get_errors()
    assert "6 of 6 images have the patient id `ANON`" in error

    scan = scan_test_source(tmp_path, ignore_patients=["anon"])
    assert scan.images["group"].nunique() == 6
    assert scan.get_errors() == []
    assert "6 images have no patient id" in scan.get_warnings()[0]


def scan_dicom_manifest(directory, id_rows, **config_values):
    """Scan one image for each tuple of (manifest patient id, PatientID, StudyInstanceUID)."""
    files = {}
    lines = ["path,label,patient"]
    for seed, (manifest_id, patient_id, study_uid) in enumerate(id_rows):
        pixels = make_phantom_image(seed)
        files[f"{seed}"] = make_dicom_bytes(
            pixels, PatientID=patient_id, StudyInstanceUID=study_uid
        )
        lines.append(f"{seed},{seed % 2},{manifest_id}")
    write_files(directory, {**files, "manifest.csv": "\n".join(lines).encode()})
    return scan_test_source(directory / "manifest.csv", **config_values)


def get_group_indices(scan):
    return pd.factorize(scan.images["group"])[0].tolist()


def test_manifest_ids_patient_ids_and_study_uids_are_linked(tmp_path):
    id_rows = [("a", "p", "1.1"), ("", "p", "1.2"), ("", "", "1.2"), ("b", "q", ""), ("", "", "")]
    scan = scan_dicom_manifest(tmp_path, id_rows)
    assert get_group_indices(scan) == [0, 0, 0, 1, 2]
    assert any(warning.startswith("1 groups have images") for warning in scan.get_warnings())

    scan = scan_dicom_manifest(tmp_path, id_rows, ignore_patients=["p", "1.2"])
    assert get_group_indices(scan) == [0, 1, 2, 3, 4]


def test_dicom_ids_that_add_no_link_keep_the_group_ids(tmp_path):
    scan = scan_dicom_manifest(tmp_path, [("1", "2", "1.1"), ("1", "2", "1.1"), ("2", "1", "1.2")])
    image_ids = scan.images["id"].tolist()
    assert scan.images["group"].tolist() == [min(image_ids[:2]), min(image_ids[:2]), image_ids[2]]
    assert scan.get_warnings() == []


def test_placeholder_dicom_ids_do_not_link_manifest_patients(tmp_path):
    scan = scan_dicom_manifest(tmp_path, [(manifest_id, "ANON", "1.1") for manifest_id in "abc"])
    assert get_group_indices(scan) == [0, 1, 2]
    assert scan.get_errors() == []
    assert "3 images have a DICOM StudyInstanceUID that looks like" in scan.get_warnings()[-1]


def test_merged_group_keeps_the_split_of_its_manifest_patient():
    manifest_ids = [f"manifest {number}" for number in range(200)]
    dicom_ids = [f"dicom {number}" for number in range(200)]
    index = make_store_index(
        400,
        patients=dicom_ids + manifest_ids,
        raw_patient_id=dicom_ids + manifest_ids,
        dicom_patient_id=dicom_ids * 2,
        study_uid="",
        duplicate_cluster=range(400),
    )
    index["group"] = compute_group_ids(index, IngestConfig())
    table = split_images(index, SplitConfig()).table
    expected_table = split_images(make_store_index(200, patients=manifest_ids), SplitConfig()).table
    for column in ("part", "fold", "reserved"):
        assert table[column].tolist() == expected_table[column].tolist() * 2


@pytest.mark.filterwarnings("error")
def test_invalid_study_uid_is_read_without_a_warning(tmp_path):
    file_bytes = make_dicom_bytes(make_phantom_image(1), StudyInstanceUID="1.2.3.777")
    write_files(tmp_path, {"1": file_bytes.replace(b"1.2.3.777", b"STUDY-001")})
    result = read_file(DirectorySource(tmp_path), IngestConfig(), "1")
    assert result.record.study == "STUDY-001"
