"""Tests of the evaluation on an external dataset."""

from unittest.mock import Mock

import pandas as pd
import pytest

from evenscan.data.config import IngestConfig
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.errors import UserError
from evenscan.evaluation.external import (
    ExclusionPolicy,
    check_patient_sites,
    evaluate_external_dataset,
)
from evenscan.evaluation.external_store import build_external_dataset
from support.factories import make_image_store, write_files
from support.served_models import MarkerPredictor
from support.stub_predictor import CLASS_NAMES, IMAGE_SIZE, encode_marked_image

PATIENT_KEY = PatientKey(b"secret")


def write_source(directory, rows):
    """Write one image for each (seed, class name, patient ID), and return their manifest."""
    files = {f"{seed}.png": encode_marked_image(class_name, seed) for seed, class_name, _ in rows}
    lines = [f"{seed}.png,{class_name},{patient}" for seed, class_name, patient in rows]
    files["manifest.csv"] = "\n".join(["path,label,patient", *lines]).encode()
    return write_files(directory, files) / "manifest.csv"


def build_lineage(directory, rows):
    store = make_image_store(write_source(directory / "source", rows), directory / "store")
    return Lineage.from_images(store.table, PATIENT_KEY)


def evaluate_source(tmp_path, excludes_project_images=False, predictor=None):
    training_rows = [(1, "Bright", "p1"), (2, "Dark", "p2")]
    project_rows = [*training_rows, (3, "Dark", "p3")]
    external_rows = [
        (1, "Bright", "e1"),  # a duplicate of a training image
        (4, "Bright", "e1"),  # in the same group
        (5, "Dark", "p2"),  # a training patient
        (3, "Dark", "e2"),  # a duplicate of another image of the project
        (6, "Bright", "e3"),
        (7, "Dark", "e4"),
    ]
    policy = ExclusionPolicy(
        training_lineage=build_lineage(tmp_path / "training", training_rows),
        project_lineage=build_lineage(tmp_path / "project", project_rows).drop_patients(),
        patient_key=PATIENT_KEY,
        excludes_project_images=excludes_project_images,
    )
    source = write_source(tmp_path / "external", external_rows)
    config = IngestConfig(source=str(source), size=IMAGE_SIZE)
    store_directory = tmp_path / "store"
    store_directory.mkdir()
    dataset = build_external_dataset(config, CLASS_NAMES, tmp_path, store_directory)
    return evaluate_external_dataset(predictor or MarkerPredictor(), dataset, policy).metrics


@pytest.mark.parametrize(
    ("excludes_project_images", "excluded_count", "evaluated_count"), [(False, 0, 1), (True, 1, 0)]
)
def test_each_excluded_image_is_counted_under_one_reason(
    tmp_path, excludes_project_images, excluded_count, evaluated_count
):
    metrics = evaluate_source(tmp_path, excludes_project_images)
    assert metrics.exclusion_counts.model_dump() == {
        "copies": 1,
        "same_patient_id": 1,
        "own_source": excluded_count,
        "same_group": 1,
        "no_class": 0,
        "several_classes": 0,
    }
    assert metrics.project_duplicate_count == evaluated_count
    assert metrics.image_count == 2 + evaluated_count


def test_each_class_has_its_recall_and_predicted_counts(tmp_path):
    metrics = evaluate_source(tmp_path, excludes_project_images=False)
    assert metrics.balanced_accuracy == 1
    assert metrics.per_class["Dark"].recall == 1
    assert metrics.per_class["Dark"].predicted_counts == {"Bright": 0, "Dark": 2}


def test_labels_and_warnings_are_those_of_the_package(tmp_path):
    predictor = MarkerPredictor(fixed_label="Dark", warning="unsure")
    metrics = evaluate_source(tmp_path, predictor=predictor)
    assert metrics.per_class["Bright"].recall == 0
    assert metrics.per_class["Bright"].auroc == 1
    assert metrics.warning_rates.low_confidence == 1


def test_package_decodes_the_original_files(tmp_path):
    decode_image = Mock(wraps=MarkerPredictor(inverts_images=True).decode_image)
    predictor = Mock(decode_image=decode_image, predict=MarkerPredictor().predict)
    assert evaluate_source(tmp_path, predictor=predictor).accuracy == 0
    decode_image.assert_any_call((tmp_path / "external/6.png").read_bytes())


def test_file_that_the_package_rejects_is_named(tmp_path):
    predictor = Mock(decode_image=Mock(side_effect=UserError("not an image")))
    with pytest.raises(UserError, match=r"package cannot read .*\d\.png: not an image"):
        evaluate_source(tmp_path, predictor=predictor)


def test_patient_without_a_site_is_rejected_if_the_project_has_sites():
    images_with_sites = pd.DataFrame({"patient": ["p1", ""], "site": ["North", ""]})
    images_without_sites = images_with_sites.assign(site="")
    check_patient_sites(images_with_sites, images_with_sites)
    check_patient_sites(images_without_sites, images_without_sites)
    with pytest.raises(UserError, match="1 images have a patient ID and no site"):
        check_patient_sites(images_without_sites, images_with_sites)
