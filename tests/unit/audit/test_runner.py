"""Tests of the whole audit, on images whose border reveals their class."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from evenscan.audit.records import AuditFinding, AuditResult, AuditTrial
from evenscan.audit.runner import AuditInputs, run_audit
from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.config import SplitConfig
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.data.splits import HOLDOUT, TRAINING, VALIDATION
from evenscan.data.splitting import split_images
from evenscan.evaluation.config import AuditConfig
from evenscan.evaluation.evaluator import Evaluator
from support.factories import make_image_store, write_files
from support.stub_predictor import CLASS_NAMES, encode_marked_image, make_stub_predictor

IMAGE_COUNT = 200


def make_audit_metadata():
    """Build a constant site, one further column, and a central mask for every other image."""
    is_even = np.arange(IMAGE_COUNT) % 2 == 0
    lung_mask = np.pad(np.ones((32, 32), bool), 16)
    return SimpleNamespace(
        columns=pd.DataFrame({"site": "", "view": np.where(is_even, "AP", "PA")}),
        has_mask=is_even,
        has_burned_in_annotation=np.arange(IMAGE_COUNT) < 3,
        get_mask=lambda index, image_size: lung_mask,
    )


@pytest.fixture(scope="module")
def audit_result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("audit")
    files = {}
    for seed in range(IMAGE_COUNT):
        class_name = CLASS_NAMES[seed % 2]
        files[f"{class_name}/{seed}.png"] = encode_marked_image(class_name, seed)
    store = make_image_store(write_files(directory / "source", files), directory / "store")
    splits = split_images(store.index, SplitConfig())
    patient_key = PatientKey(b"secret")
    lineage = Lineage.from_images(store.table.iloc[splits.get_indices(TRAINING)], patient_key)
    predictor = make_stub_predictor()

    def predict_split(split_name):
        evaluator = Evaluator(store, lineage, patient_key)
        indices = splits.get_indices(split_name)
        return evaluator.evaluate(predictor.onnx_model.compute_logits, indices).to_table()

    inputs = AuditInputs(
        data=ExperimentData(store, splits, patient_key),
        metadata=make_audit_metadata(),
        predictor=predictor,
        lineage=lineage,
        validation_predictions=predict_split(VALIDATION),
        holdout_predictions=predict_split(HOLDOUT),
        out_of_fold=None,
    )
    return run_audit(inputs, AuditConfig(), CheckpointManager())


def test_marker_in_the_border_is_found_in_the_data_and_in_the_model(audit_result):
    assert audit_result.finding == AuditFinding.SHORTCUT
    assert "The image border alone predicts every class" in audit_result.summary
    assert audit_result.trials[AuditTrial.CENTER_OCCLUDED].revealed_classes == CLASS_NAMES
    assert audit_result.trials[AuditTrial.BORDER_OCCLUDED].auroc == {"Bright": 0.5, "Dark": 0.5}


def test_trials_keep_their_stored_names_and_have_display_labels(audit_result):
    labels = [(name, audit_result.get_trial_label(name)) for name in audit_result.trials]
    assert labels == [
        ("majority guess", "Majority-class baseline"),
        ("frame alone", "Image border only"),
        ("thumbnail alone", "Thumbnail only"),
        ("column view alone", "Column view only"),
        ("the model", "Model"),
        ("frame hidden", "Model, border occluded"),
        ("centre hidden", "Model, center occluded"),
        ("the model, where masks exist", "Model, images with lung masks"),
        ("lungs hidden", "Model, lungs occluded"),
    ]


def test_constant_site_has_no_slices(audit_result):
    assert list(audit_result.slices) == ["view"]


def test_label_issues_come_from_the_validation_set_without_cross_validation(audit_result):
    assert audit_result.label_issues_split == VALIDATION


def test_images_with_a_burned_in_annotation_are_listed(audit_result):
    assert len(audit_result.burned_in_image_ids) == 3


def test_result_round_trips_through_its_stored_keys(audit_result):
    assert AuditResult.model_validate(audit_result.model_dump()) == audit_result
