from pathlib import Path

import openpyxl
import pytest

from evenscan.data.config import ManifestConfig
from evenscan.data.sources.manifest import list_manifest
from evenscan.errors import UserError
from support.factories import (
    get_labels_by_file,
    make_dicom_bytes,
    make_phantom_image,
    scan_test_source,
    write_files,
)

IMAGE_FILES = {"images/a.png": 1, "images/b 2.png": 2, "images/é.png": 3}
MANIFEST = """\
path,label,patient
images/a.png,COVID,007
images/b 2.png,COVID,007
images/é.png,NA,12
"""
EQUIVALENT_MANIFESTS = {
    "unchanged": MANIFEST,
    "byte order mark": "\ufeff" + MANIFEST,
    "semicolons": MANIFEST.replace(",", ";"),
    "tabs": MANIFEST.replace(",", "\t"),
    "Windows paths and line endings": MANIFEST.replace("/", "\\").replace("\n", "\r\n"),
    "blank rows": MANIFEST.replace("\n", "\n,,\n\n"),
    "title row": "Chest study, 2024,\n\n" + MANIFEST,
    "extra spaces and lowercase label": MANIFEST.replace("png,COVID", "png , covid ", 1),
    "other headers": MANIFEST.replace("path,label,patient", "File Name,Diagnosis,Patient ID"),
    "NUL padding": MANIFEST.replace("COVID", "COVID\0", 1),
    "dropped leading zeros": MANIFEST.replace("007", "7", 1),
    "base names": MANIFEST.replace("images/", ""),
    "no suffixes": MANIFEST.replace(".png", ""),
    "different path case": MANIFEST.replace("images/a.png", "Images/A.PNG"),
    "absolute paths of another machine": MANIFEST.replace("images/", "C:\\Study\\images\\"),
    "decomposed accents": MANIFEST.replace("é", "e\u0301"),
    "repeated header and rows": MANIFEST + MANIFEST,
    "total row": MANIFEST + "Total,,\n",
}


def scan_manifest(directory, text, files=IMAGE_FILES, encoding="utf-8", **config_values):
    write_files(directory, {**files, "manifest.csv": text.encode(encoding)})
    return scan_test_source(directory / "manifest.csv", **config_values)


def assert_matches_reference_manifest(scan):
    assert get_labels_by_file(scan) == {"a.png": "COVID", "b 2.png": "COVID", "é.png": "NA"}
    assert scan.images["patient"].iloc[0] == scan.images["patient"].iloc[1]
    assert scan.images["group"].nunique() == 2
    assert scan.get_errors() == []


@pytest.mark.parametrize("variant", EQUIVALENT_MANIFESTS)
def test_formatting_variants_give_the_same_scan(tmp_path, variant):
    assert_matches_reference_manifest(scan_manifest(tmp_path, EQUIVALENT_MANIFESTS[variant]))


@pytest.mark.parametrize("has_merged_cells", [False, True])
def test_workbook_with_cover_sheet_title_and_numeric_ids_is_read(tmp_path, has_merged_cells):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    worksheet = workbook.create_sheet("images")
    worksheet.append(["Chest study"])
    worksheet.append([])
    worksheet.append(["path", "label", "patient"])
    worksheet.append(["a.png", "COVID", 7])
    worksheet.append(["b 2.png", "COVID", "007"])
    worksheet.append(["é.png", "NA", 12])
    if has_merged_cells:
        worksheet.merge_cells("C4:C5")
    write_files(tmp_path, IMAGE_FILES)
    workbook.save(tmp_path / "manifest.xlsx")
    assert_matches_reference_manifest(scan_test_source(tmp_path / "manifest.xlsx"))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (MANIFEST.replace("label", "outcome"), "ingest.manifest.label.*path, outcome, patient"),
        (MANIFEST.replace("patient", "finding"), "'label', 'finding'"),
        (MANIFEST.replace("007", "1.23457E+11"), "row 2: a spreadsheet has rounded"),
        (MANIFEST.replace("NA", "Pneumonia, viral"), "row 4: more cells"),
        (MANIFEST.replace("COVID", '"COVID', 1), "row 2: a quote is opened"),
        (MANIFEST.replace("007", '"007', 1), "row 2: a quote is opened"),
        (MANIFEST.replace("NA", '"N\nA"'), "row 4: a cell spans several lines"),
        ("", "It is empty"),
    ],
)
def test_malformed_manifest_raises_with_cause(tmp_path, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        scan_manifest(tmp_path, text)


def test_non_utf8_manifest_raises(tmp_path):
    with pytest.raises(UserError, match="CSV UTF-8"):
        scan_manifest(tmp_path, MANIFEST, encoding="cp1252")


def test_missing_or_ambiguous_path_matches_no_file(tmp_path):
    files = {"A/1.png": 1, "A/2.png": 2, "B/2.png": 3}
    scan = scan_manifest(tmp_path, "path,label\nA/1.png,A\nB/1.png,B\n2.png,B\nB/2.png,B\n", files)
    (error,) = scan.get_errors()
    assert "B/1.png: no such file" in error
    assert "could be A/2.png or B/2.png" in error
    assert len(scan.unmatched_rows) == 2


def test_configured_columns_and_row_filter_are_applied(tmp_path):
    text = "scan,Dx,who,View\na.png,X,1,PA\nb 2.png,Y,2,ap\né.png,Y,3,L\n"
    config = {"path": "scan", "label": "dx", "patient": "who", "keep_rows": {"view": ["PA", "AP"]}}
    scan = scan_manifest(tmp_path, text, manifest=config)
    assert get_labels_by_file(scan) == {"a.png": "X", "b 2.png": "Y"}
    with pytest.raises(UserError, match=r"manifest\.site: .* has no column `ward`"):
        scan_manifest(tmp_path, text, manifest=config | {"site": "ward"})


def test_labels_are_renamed_merged_dropped_and_selected(tmp_path):
    text = 'path,label\na.png,"COVID-19, ARDS"\nb 2.png,SARS|MERS\né.png,todo\n'
    assert "several labels" in scan_manifest(tmp_path, text).get_errors()[0]

    renames = {"ards": None, "todo": None, "SARS": "Other", "MERS": "Other"}
    renamed_scan = scan_manifest(tmp_path, text, labels=renames)
    assert get_labels_by_file(renamed_scan) == {"a.png": "COVID-19", "b 2.png": "Other"}

    selected_scan = scan_manifest(tmp_path, text, classes=["covid-19", "SARS"])
    assert get_labels_by_file(selected_scan) == {"a.png": "COVID-19", "b 2.png": "SARS"}
    with pytest.raises(UserError, match=r"no label `COVID`\. Its labels are: ARDS, COVID-19"):
        scan_manifest(tmp_path, text, classes=["COVID", "SARS"])


def test_join_tag_matches_rows_to_dicom_files(tmp_path):
    def make_file(seed, accession_number, view, **tags):
        pixels = make_phantom_image(seed)
        return make_dicom_bytes(pixels, AccessionNumber=accession_number, ViewPosition=view, **tags)

    files = {
        "pacs/1": make_file(1, "0042", "PA", PatientID="p"),
        "pacs/2": make_file(2, "0042", "LL", PatientID="p"),
        "pacs/3": make_file(3, "A7", "AP", PatientID="p"),
        "pacs/4": make_file(4, "A8", "AP", PatientID="q"),
        "pacs/5": make_file(5, "other", "AP"),
    }
    scan = scan_manifest(
        tmp_path,
        "Accession Number,label\n42,COVID\nA7,Normal\nA8,Normal\nA9,Normal\n",
        files,
        manifest={"join_tag": "AccessionNumber"},
        keep_tags={"ViewPosition": ["PA", "AP"]},
    )
    assert get_labels_by_file(scan) == {"1": "COVID", "3": "Normal", "4": "Normal"}
    assert scan.images["group"].nunique() == 2  # patient p has two studies with different labels
    skip_reasons = {file.reason for file in scan.skipped_files}
    assert skip_reasons == {"its ViewPosition is LL", "no row has its AccessionNumber"}
    assert scan.unmatched_rows[0].endswith("row 5: no file has AccessionNumber A9")
    assert scan.get_errors() == []


def test_patients_within_site_separates_equal_ids_at_different_sites(tmp_path):
    text = "path,label,patient,site\na.png,X,1,North\nb 2.png,Y,1,South\né.png,Y,2,north\n"
    assert scan_manifest(tmp_path, text).images["group"].nunique() == 2
    scan = scan_manifest(tmp_path, text, patients_within_site=True)
    assert scan.images["group"].nunique() == 3
    assert set(scan.images["site"]) == {"North", "South"}


def list_matched_files(directory, file_references, files, **config_values):
    """List a manifest whose labels are its row indices. Return {label: name} and the listing."""
    rows = [f"{reference},{row_index}" for row_index, reference in enumerate(file_references)]
    write_files(directory, {**files, "manifest.csv": "\n".join(["path,label", *rows]).encode()})
    listing = list_manifest(directory / "manifest.csv", ManifestConfig(**config_values))
    return {int(entry.label): entry.name for entry in listing.entries}, listing


@pytest.mark.parametrize(
    ("paths", "expected_names"),
    [
        (["/export/covid/1.png", "/export/covid/3.png"], {0: "covid/1.png"}),
        (["/export/normal/2.png", "/export/covid/3.png"], {0: "normal/2.png"}),
        (["/export/normal/9.png", "/export/covid/3.png"], {}),
        (["covid/1.png", "/export/covid/3.png"], {0: "covid/1.png"}),
        (["{root}/covid/1.PNG", "{root}/covid/3.png"], {0: "covid/1.png"}),
        (["{root}/normal/3.png"], {}),
        (["/old/covid/1.png", "/new/covid/1.png"], {}),
        (["normal/2.png", "/export/covid/1.png"], {0: "normal/2.png", 1: "covid/1.png"}),
        (["D:\\Export\\3.png", "d:/export/4"], {0: "3.png", 1: "4.png"}),
    ],
)
def test_absolute_paths_are_relocated_from_one_root(tmp_path, paths, expected_names):
    files = dict.fromkeys(["covid/1.png", "normal/2.png", "3.png", "4.png"], b"")
    paths = [path.format(root=tmp_path) for path in paths]
    names, listing = list_matched_files(tmp_path, paths, files)
    assert names == expected_names
    assert len(listing.skipped_files) == len(paths) - len(expected_names)


def test_path_is_not_relocated_if_its_directory_exists(tmp_path):
    write_files(tmp_path, {"export/1.png": b""})
    paths = [tmp_path / "export/1.png", tmp_path / "export/3.png"]
    names, _ = list_matched_files(tmp_path / "project", paths, {"3.png": b""})
    assert list(map(Path, names.values())) == paths[:1]


def test_suffix_matches_whole_path_components(tmp_path):
    files = dict.fromkeys(["train/p1/view.jpg", "train/xp1/view.jpg", "p2/view.jpg"], b"")
    files["train/p2/view.jpg"] = b""
    names, _ = list_matched_files(tmp_path, ["p1/view.jpg", "P2/view", "1/view.jpg"], files)
    assert names == {0: "train/p1/view.jpg", 1: "p2/view.jpg"}


@pytest.mark.parametrize(
    ("cells", "tag_values", "expected_names", "is_error"),
    [
        (["007"], ["007", "7"], {0: "007"}, False),
        (["007"], ["7"], {}, False),
        (["007", "7"], ["007", "7"], {0: "007", 1: "7"}, False),
        (["007", "7"], ["007"], {0: "007"}, False),
        (["7.0"], ["007"], {0: "007"}, False),
        (["7"], ["007", "7"], {}, True),
    ],
)
def test_join_tag_ignores_leading_zeros_only_if_the_manifest_has_lost_them(
    tmp_path, cells, tag_values, expected_names, is_error
):
    files = {value: make_dicom_bytes(AccessionNumber=value) for value in tag_values}
    names, listing = list_matched_files(
        tmp_path, cells, files, join_tag="AccessionNumber", join_column="path"
    )
    assert names == expected_names
    assert any(file.is_unreadable for file in listing.skipped_files) == is_error
