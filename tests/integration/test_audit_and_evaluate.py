"""The audit, the report and `evaluate`, on phantoms with and without a shortcut.

The shortcut is a white square in the corner of every image of the rare class.
"""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from evenscan.errors import UserError
from support.factories import encode_image, make_phantom_image, write_files
from support.project import ALL_STAGES, SINGLE_ARM_OVERRIDES, SPECIAL_CLASS_NAME, Project

SPECIAL_SITE_NAME = "@<img src=x onerror=alert(1)>"
IMAGE_COUNT = 360
PHONE_WIDTH = 380  # pixels
OVERRIDES = (
    *SINGLE_ARM_OVERRIDES,
    "ingest.max_per_class=null",
    "ingest.manifest.audit_by=[age]",
    "split={validation: 0.3, reserved: 0}",
)


def write_training_manifest(directory, has_shortcut):
    """Write phantoms, a lung mask and a manifest, and return the manifest's path.

    With `has_shortcut`, the site also predicts the class. The patient id is the file's stem.
    """
    lung_mask = np.zeros((40, 40), np.uint8)
    lung_mask[6:34, 5:35] = 1
    files = {"lungs.png": encode_image(lung_mask)}
    rows = []
    for index in range(IMAGE_COUNT):
        is_positive = index % 3 == 0
        image = make_phantom_image(index, "Lobar" if is_positive else "Clear")
        # A few negative images get the marker too, so that the report has errors to show.
        if has_shortcut and (is_positive or index % 20 == 1):
            image[3:14, 3:14] = 255
        files[f"{index}.png"] = encode_image(image)
        has_special_site = is_positive if has_shortcut else index % 2 == 1
        rows.append(
            {
                "path": f"{index}.png",
                "label": SPECIAL_CLASS_NAME if is_positive else "Clear",
                "patient": index,
                "site": SPECIAL_SITE_NAME if has_special_site else "North",
                "mask": "lungs.png",
                "Age": 20 + index % 61,
            }
        )
    manifest_path = write_files(directory, files) / "rays.csv"
    pd.DataFrame(rows).to_csv(manifest_path, index=False)
    return manifest_path


def build_shortcut_project(directory):
    overrides = [
        *OVERRIDES,
        "arms=[{name: plain}, {name: weighted, balance: {loss: weighted}}]",
        "balance.siir=0",
        "crossval={enabled: true, seeds: 2}",
        "train.epochs=3",
    ]
    source = write_training_manifest(directory / "source", has_shortcut=True)
    project = Project.create(directory, overrides, source=source)
    project.run_stages(*ALL_STAGES)
    return project


def build_clean_project(directory):
    source = write_training_manifest(directory / "source", has_shortcut=False)
    project = Project.create(directory, OVERRIDES, source=source)
    project.run_stages(*ALL_STAGES)
    return project


@pytest.fixture
def shortcut_project(project_cache, tmp_path):
    return project_cache.copy_project(build_shortcut_project, tmp_path)


@pytest.fixture
def clean_project(project_cache, tmp_path):
    return project_cache.copy_project(build_clean_project, tmp_path)


def test_shortcut_is_reported_in_the_model_card_and_the_registry(shortcut_project):
    trials = shortcut_project.read_json("reports/audit.json")["trials"]
    revealing_trials = {
        name for name, trial in trials.items() if SPECIAL_CLASS_NAME in trial["reveals"]
    }
    assert revealing_trials == {"frame alone", "site alone", "centre hidden", "lungs hidden"}
    assert trials["frame hidden"]["macro_f1"] < trials["the model"]["macro_f1"] - 0.1
    assert shortcut_project.get_version_tags(1)["audit"] == "shortcut"
    card = shortcut_project.read_text("models/champion/MODEL_CARD.md")
    assert "**Shortcut audit: shortcut detected.** The image border alone predicts every" in card


def test_audit_finds_no_shortcut_in_clean_phantoms(clean_project):
    audit = clean_project.read_json("reports/audit.json")
    assert audit["finding"] == "none found"
    assert clean_project.get_version_tags(1)["audit"] == "none found"
    assert audit["trials"]["the model"]["auroc"]["Clear"] > 0.75  # so it has learned the lungs
    assert len(audit["slices"]["site"]) == 2
    assert len(audit["slices"]["age"]) == 4


def test_new_audit_parameters_keep_the_image_store_and_update_the_model_card(clean_project):
    def read_store_files():
        return {path: path.read_bytes() for path in (clean_project.root / "data/store").iterdir()}

    previous_files = read_store_files()
    clean_project.set_params("ingest.manifest.audit_by=[]", "audit.frame=0.1")
    clean_project.run_stages("ingest", "audit", "register")
    assert read_store_files() == previous_files
    assert list(clean_project.read_json("reports/audit.json")["slices"]) == ["site"]
    assert "the outer 10.0%" in clean_project.read_text("models/champion/MODEL_CARD.md")


def test_summary_uses_cross_validation_if_the_test_set_has_few_positives(shortcut_project):
    pooled_metrics = shortcut_project.read_json("reports/metrics.json")["pooled"]
    comparison = shortcut_project.read_json("data/comparison.json")
    first_line = shortcut_project.read_text("reports/verdict.txt").splitlines()[0]
    assert first_line.startswith(f"Macro-F1 is {pooled_metrics['macro_f1']['value']:.1%}")
    assert f"on {comparison['images']} out-of-fold images" in first_line
    assert comparison["seeds"] == 2
    assert list(comparison["arms"]) == ["plain", "weighted"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_report_renders_offline_in_a_browser_and_exports_its_tables(shortcut_project):
    report_path = shortcut_project.root / "reports/report.html"
    request_urls = []
    console_messages = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: request_urls.append(request.url))
        page.on("console", lambda message: console_messages.append(message.text))
        page.goto(report_path.as_uri())
        assert [url for url in request_urls if not url.startswith("data:")] == [
            report_path.as_uri()
        ]
        assert console_messages == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert "The audit detected a shortcut" in page.inner_text(".summary")
        assert "This report contains patient images" in page.inner_text("header")
        assert SPECIAL_CLASS_NAME in page.inner_text("#table-data")
        assert SPECIAL_SITE_NAME in page.inner_text("#table-slices-1")

        with page.expect_download() as download:
            page.click("#table-slices-1 a")
        downloaded_csv = download.value.path().read_bytes()

        page.set_viewport_size({"width": PHONE_WIDTH, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH

    assert downloaded_csv == shortcut_project.read_bytes("reports/tables/slices-1.csv")
    rows = list(csv.DictReader(io.StringIO(downloaded_csv.decode("utf-8-sig"))))
    assert [row["site"] for row in rows] == [f"'{SPECIAL_SITE_NAME}", "North"]
    assert float(rows[0]["Accuracy low"]) <= float(rows[0]["Accuracy"]) <= 1


def test_report_contains_no_local_path(shortcut_project):
    # The project was built in the directory that also contains its source directory.
    image_path = Path(shortcut_project.read_source_paths().iloc[0])
    build_directory = image_path.parents[1]
    assert str(build_directory) not in shortcut_project.read_text("reports/report.html")


def test_real_images_never_removes_all_images_from_the_report(clean_project):
    assert 'alt="Class activation map"' in clean_project.read_text("reports/report.html")
    clean_project.set_params("report.real_images=never")
    clean_project.run_stages("report")
    assert "data:image/png" not in clean_project.read_text("reports/report.html")


def write_external_manifest(directory, project):
    """Write 40 new phantoms without the marker, and one case of each reason for an exclusion."""
    split = project.read_parquet("data/split.parquet")
    source_paths = project.read_source_paths()
    training_paths = source_paths[split["id"][split["part"] == "training"]].tolist()
    holdout_paths = source_paths[split["id"][split["part"] == "holdout"]].tolist()
    files = {}
    rows = []

    def add_image(file_name, content, finding, patient):
        files[file_name] = content
        rows.append({"file": file_name, "finding": finding, "patient": patient})

    for index in range(40):
        is_positive = index % 2 == 1
        image = make_phantom_image(900 + index, "Lobar" if is_positive else "Clear")
        finding = "ill" if is_positive else "clear"
        add_image(f"{index}.png", encode_image(image), finding, f"new {index}")
    rows[1]["patient"] = Path(training_paths[5]).stem
    rows[2]["finding"] = "Fracture"
    rows[4]["finding"] = "ill|clear"

    # Rescaled duplicates of training images. The first shares its patient with a new image.
    for index, patient in enumerate(["new 0", "new 100", "new 200"]):
        duplicate = Image.open(training_paths[index]).resize((300, 300))
        add_image(f"duplicate {index}.jpg", encode_image(duplicate, "JPEG"), "clear", patient)
    add_image("holdout.png", Path(holdout_paths[0]).read_bytes(), "clear", "holdout patient")

    manifest_path = write_files(directory, files) / "other.csv"
    pd.DataFrame(rows).to_csv(manifest_path, index=False)
    return manifest_path


def test_evaluate_excludes_training_data_and_exposes_the_shortcut(shortcut_project, tmp_path):
    manifest_path = write_external_manifest(tmp_path / "external", shortcut_project)
    label_option = f"--label=ill={SPECIAL_CLASS_NAME}"
    result = shortcut_project.invoke_cli("evaluate", manifest_path, label_option, "--json")
    evaluation = json.loads(result.stdout)
    assert evaluation["left_out"] == {
        "copies": 3,
        "same_patient_id": 1,
        "own_source": 0,
        "same_group": 1,
        "no_class": 1,
        "several_classes": 1,
    }
    assert evaluation["from_own_source"] == 1
    class_metrics = evaluation["classes"]
    image_counts = {name: metrics["images"] for name, metrics in class_metrics.items()}
    assert image_counts == {SPECIAL_CLASS_NAME: 19, "Clear": 18}
    assert class_metrics["Clear"]["recall"] > 0.8
    assert class_metrics[SPECIAL_CLASS_NAME]["recall"] < 0.3


def test_evaluate_external_lists_exclusions_and_unknown_labels(shortcut_project, tmp_path):
    manifest_path = write_external_manifest(tmp_path / "external", shortcut_project)
    options = ["--model=models/champion", "--other-patients", "--external"]
    output = shortcut_project.invoke_cli("evaluate", manifest_path, *options).stdout
    assert "Excluded: 1 duplicates of this project's other images" in output
    assert "Excluded: 3 duplicates of the model's training images" in output
    assert "Unknown labels, which --label can map: ill (20), Fracture (1)." in output


@pytest.mark.parametrize(
    ("option", "expected_message"),
    [
        ("--model=models:/{model_name}/7", r"no /7 of .* Its versions: \[1\]"),
        ("--label=Patches=Covid", "NEW is empty or one of"),
        ("--label=Clear=", "No image has exactly one of the model's classes"),
    ],
)
def test_evaluate_explains_an_invalid_option(shortcut_project, option, expected_message):
    option = option.format(model_name=shortcut_project.model_name)
    with pytest.raises(UserError, match=expected_message):
        shortcut_project.invoke_cli("evaluate", "phantom", "--set=ingest.phantom_images=20", option)
