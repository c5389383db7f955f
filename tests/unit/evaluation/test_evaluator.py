"""Tests that leaked images are never evaluated."""

import numpy as np
import pytest

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.config import SplitConfig
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.data.splits import HOLDOUT, TRAINING, VALIDATION
from evenscan.data.splitting import split_images
from evenscan.evaluation.evaluator import Evaluator, NoUnseenImagesError, make_resumable
from support.factories import (
    encode_image,
    make_dicom_bytes,
    make_image_store,
    make_phantom_image,
    write_files,
)

PATIENT_KEY = PatientKey(b"secret")


def predict_constant(images, indices):
    return np.full((len(indices), 2), 0.5, np.float32)


def test_duplicates_of_training_images_are_never_evaluated(tmp_path):
    files = {f"{'AB'[seed % 2]}/{seed}.png": seed for seed in range(60)}
    old_store = make_image_store(write_files(tmp_path / "source", files), tmp_path / "old")
    training_indices = split_images(old_store.index, SplitConfig()).get_indices(TRAINING)
    duplicates = {
        f"A/duplicate{index}.jpg": encode_image(old_store.images[index], "JPEG", quality=90)
        for index in training_indices
    }
    store = make_image_store(write_files(tmp_path / "source", duplicates), tmp_path / "new")
    duplicate_indices = set(np.flatnonzero(~store.table["id"].isin(old_store.table["id"])))
    assert len(duplicate_indices) == len(training_indices)

    # Splitting again keeps each duplicate with its original.
    splits = split_images(store.index, SplitConfig())
    assert not duplicate_indices & {*splits.get_indices(HOLDOUT), *splits.get_indices(VALIDATION)}
    groups = store.table["group"]
    for fold in splits.folds:
        test_groups = set(groups[splits.get_fold_test_indices(fold)])
        assert not test_groups & set(groups[splits.get_fold_train_indices(fold)])

    # Evaluating the old model on every image excludes the originals and their duplicates.
    lineage = Lineage.from_images(old_store.table.iloc[training_indices], PATIENT_KEY)
    evaluator = Evaluator(store, lineage, PATIENT_KEY)
    predictions = evaluator.evaluate(predict_constant, np.arange(len(store.images)))
    assert not duplicate_indices & set(predictions.indices)
    assert predictions.leaked_count == 2 * len(training_indices)


@pytest.fixture
def lineage(tmp_path):
    """A saved and reloaded lineage, none of whose files are in `store`."""
    files = {"A/1": make_dicom_bytes(make_phantom_image(1), PatientID="p"), "B/2.png": 2}
    old_store = make_image_store(write_files(tmp_path / "old", files), tmp_path / "old-store")
    Lineage.from_images(old_store.table, PATIENT_KEY).save(tmp_path / "lineage.parquet")
    return Lineage.load(tmp_path / "lineage.parquet")


@pytest.fixture
def store(tmp_path):
    files = {
        "A/same patient": make_dicom_bytes(make_phantom_image(3), PatientID="p"),
        "A/duplicate": make_dicom_bytes(make_phantom_image(2), PatientID="q"),
        "B/patient of the duplicate": make_dicom_bytes(make_phantom_image(4), PatientID="q"),
        "A/unseen": make_dicom_bytes(make_phantom_image(5), PatientID="r"),
        "B/unseen.png": 6,
    }
    return make_image_store(write_files(tmp_path / "new", files), tmp_path / "new-store")


def test_same_patients_duplicates_and_their_groups_are_excluded(lineage, store):
    predictions = Evaluator(store, lineage, PATIENT_KEY).evaluate(predict_constant, np.arange(5))
    assert predictions.leaked_count == 3
    assert store.count_classes(predictions.indices) == {"A": 1, "B": 1}


def test_excluding_every_image_of_a_class_raises(lineage, store):
    class_lineage = Lineage.from_images(store.table[store.table["label"] == "B"], PATIENT_KEY)
    evaluator = Evaluator(store, lineage | class_lineage, PATIENT_KEY)
    with pytest.raises(NoUnseenImagesError, match="No image of B"):
        evaluator.evaluate(predict_constant, np.arange(5))


def test_patient_tokens_depend_on_the_key(lineage, store):
    patients = set(store.table["patient"]) - {""}
    assert not patients & set(lineage.table["patient"])
    assert lineage.is_readable_with(PATIENT_KEY)
    assert not lineage.is_readable_with(PatientKey(b"another"))


def test_resumable_prediction_reuses_the_logits_in_a_checkpoint(tmp_path):
    logits = np.random.default_rng(0).normal(size=(600, 2))
    predicted_indices = []

    def predict(images, indices):
        predicted_indices.extend(indices)
        return logits[indices]

    for _ in range(2):
        checkpoint = CheckpointManager(tmp_path / "checkpoint", interval_seconds=0)
        resumable_predict = make_resumable(predict, checkpoint, "validation")
        assert np.array_equal(resumable_predict(None, np.arange(600)), logits)
    assert predicted_indices == list(range(600))
