"""Retraining on a dataset that changes, and the comparison with the champion."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from evenscan.config.io import read_yaml_mapping, save_params
from evenscan.config.recipes import compose_params
from evenscan.evaluation import promotion
from support.factories import write_files
from support.project import SINGLE_ARM_OVERRIDES, Project

# `register` needs an audit result but not an up-to-date one, so these skip `audit`.
STAGES_AFTER_INGEST = (
    "split",
    "gan",
    "pool",
    "search",
    "crossval",
    "compare",
    "train",
    "package",
    "register",
)
MONTH_COUNT = 12
# These move patients between splits, so that only the lineage can prevent leakage.
SPLIT_CHANGES_BY_MONTH = {
    6: ["split.validation=0.4"],
    9: ["split.validation=0.45", "split.holdout=0.25"],
}


class ChangingManifest:
    """A manifest of phantoms with the labels A and B, in which patients recur."""

    def __init__(self, directory):
        self.path = directory / "rays.csv"
        self.patient_by_file = {}
        self._label_by_file = {}
        self._rng = np.random.default_rng(0)
        self._add_images(120)
        self._save()

    def apply_monthly_change(self, month):
        """Add images, delete images or flip labels, in rotation."""
        match month % 3:
            case 0:
                self._add_images(12)
            case 1:
                self._delete_images(5)
            case 2:
                self._flip_labels(5)
        self._save()

    def _add_images(self, image_count):
        for _ in range(image_count):
            image_number = len(self.patient_by_file) + 1
            file_name = f"{image_number}.png"
            write_files(self.path.parent, {file_name: image_number})
            self.patient_by_file[file_name] = f"p{self._rng.integers(40 + image_number)}"
            self._label_by_file[file_name] = "AB"[image_number % 2]

    def _delete_images(self, image_count):
        for file_name in self._sample_files(image_count):
            del self._label_by_file[file_name]

    def _flip_labels(self, image_count):
        for file_name in self._sample_files(image_count):
            self._label_by_file[file_name] = "B" if self._label_by_file[file_name] == "A" else "A"

    def _sample_files(self, image_count):
        return self._rng.choice(list(self._label_by_file), image_count, replace=False)

    def _save(self):
        rows = [
            (file_name, self.patient_by_file[file_name], label)
            for file_name, label in self._label_by_file.items()
        ]
        pd.DataFrame(rows, columns=["path", "patient", "label"]).to_csv(self.path, index=False)


def create_retraining_project(directory, manifest):
    """Train and register version 1, and then switch to the `retrain` recipe."""
    overrides = [
        *SINGLE_ARM_OVERRIDES,
        "classifier.network=dl_crc",  # this test is faster with it than with test_resnet
        "ingest.max_per_class=null",
        "train.epochs=1",
    ]
    project = Project.create(directory, overrides, source=manifest.path)
    project.reproduce("register")
    params_path = project.root / "params.yaml"
    params = compose_params(
        read_yaml_mapping(params_path),
        "retrain",
        champion_directory=project.root / "models/champion",
    )
    save_params(params_path, params)
    return project


def record_evaluated_images(monkeypatch):
    """Return a list that receives the id of each image on which two models are compared."""
    image_ids = []
    original_compare = promotion.compare_with_champion

    def compare_with_champion(challenger, champion, *args, **kwargs):
        for predictions in challenger, champion:
            image_ids.extend(predictions.store.table["id"].iloc[predictions.indices])
        return original_compare(challenger, champion, *args, **kwargs)

    monkeypatch.setattr(promotion, "compare_with_champion", compare_with_champion)
    return image_ids


def test_monthly_retraining_never_evaluates_a_model_on_its_training_patients(tmp_path, monkeypatch):
    manifest = ChangingManifest(tmp_path / "source")
    project = create_retraining_project(tmp_path, manifest)
    patient_by_image_id = {}

    def record_patients():
        for image_id, path in project.read_source_paths().items():
            patient_by_image_id[image_id] = manifest.patient_by_file[Path(path).name]

    def get_patients(image_ids):
        return {patient_by_image_id[image_id] for image_id in image_ids}

    def read_candidate_patients(table_name):
        table = project.read_parquet(f"models/candidate-record/{table_name}.parquet")
        return get_patients(table["id"])

    record_patients()
    training_patients_by_version = {1: read_candidate_patients("lineage")}
    evaluated_image_ids = record_evaluated_images(monkeypatch)
    for month in range(MONTH_COUNT):
        manifest.apply_monthly_change(month)
        assert project.reproduce("ingest") == ["ingest"]
        record_patients()
        project.set_params(*SPLIT_CHANGES_BY_MONTH.get(month, []))
        champion_patients = training_patients_by_version[project.get_champion_number()]

        evaluated_image_ids.clear()
        project.run_stages(*STAGES_AFTER_INGEST)
        candidate_patients = read_candidate_patients("lineage")
        assert not candidate_patients & read_candidate_patients("holdout")
        assert not candidate_patients & read_candidate_patients("validation")
        assert not get_patients(evaluated_image_ids) & (candidate_patients | champion_patients)

        version_number = project.read_json("reports/registration.json")["version"]
        if version_number not in training_patients_by_version:  # a known package is not compared
            assert evaluated_image_ids
        training_patients_by_version[version_number] = candidate_patients
    assert len(training_patients_by_version) >= 10


def test_challenger_with_different_classes_is_not_promoted(single_arm_project):
    project = single_arm_project
    class_names = sorted(set(project.read_parquet("data/split.parquet")["label"]))
    project.set_params("ingest.labels={Lobar: Opacity}", f"data.name={project.model_name}")
    project.run_stages("ingest", *STAGES_AFTER_INGEST)

    reason = project.read_json("reports/registration.json")["reason"]
    assert f"The champion has the classes {class_names}" in reason
    assert project.get_champion_number() == 1


def test_second_project_with_the_same_model_name_fails_before_training(
    single_arm_project, tmp_path
):
    other_project = Project.create(tmp_path / "other")
    shutil.copy(single_arm_project.root / "params.yaml", other_project.root)
    tracking_uri = f"sqlite:///{single_arm_project.root}/mlflow.db"
    other_project.environment["MLFLOW_TRACKING_URI"] = tracking_uri
    result = other_project.run("evenscan", "stage", "check", exit_code=1)
    assert "belongs to another project" in result.stderr
