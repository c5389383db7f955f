"""Tests of the comparison of a challenger with the champion."""

from dataclasses import replace

import numpy as np
import pytest

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.config import SplitConfig
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.data.splits import TRAINING
from evenscan.data.splitting import split_images
from evenscan.evaluation.promotion import RegisteredModel, compare_with_champion, decide_promotion
from evenscan.inference.decision_rule import DecisionRule
from support.factories import make_image_store, make_predictions, write_files
from support.served_models import MarkerPredictor
from support.stub_predictor import CLASS_NAMES, encode_marked_image, make_stub_predictor

Y_TRUE = np.array([0] * 160 + [1] * 40)


def make_predictions_with_errors(error_indices):
    y_pred = Y_TRUE.copy()
    y_pred[error_indices] = 1 - y_pred[error_indices]
    return make_predictions(Y_TRUE, np.eye(2)[y_pred])


@pytest.mark.parametrize(
    ("challenger_errors", "champion_errors", "should_promote", "expected_reason"),
    [
        (range(5), range(20), True, "It outperforms"),
        (range(20), range(5), False, "does not outperform"),
        (range(5), range(5), False, "higher in 0%"),
        (range(5), range(5, 10), False, "does not outperform"),
        ([199], range(30), False, "lower recall of the rare class"),
    ],
)
def test_promotion_requires_higher_macro_f1_and_no_rare_recall_loss(
    challenger_errors, champion_errors, should_promote, expected_reason
):
    challenger = make_predictions_with_errors(challenger_errors)
    champion = make_predictions_with_errors(champion_errors)
    decision = compare_with_champion(challenger, champion, rare_class="b")
    assert decision.should_promote is should_promote
    assert expected_reason in decision.reason


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("promotion")
    files = {}
    for seed in range(100):
        class_name = CLASS_NAMES[seed % 2]
        files[f"{class_name}/{seed}.png"] = encode_marked_image(class_name, seed)
    store = make_image_store(write_files(directory / "source", files), directory / "store")
    return ExperimentData(store, split_images(store.index, SplitConfig()), PatientKey(b"secret"))


@pytest.fixture(scope="module")
def challenger(data):
    training_images = data.store.table.iloc[data.splits.get_indices(TRAINING)]
    lineage = Lineage.from_images(training_images, data.patient_key)
    return RegisteredModel(
        2, make_stub_predictor("model/challenger").metadata, MarkerPredictor(), lineage
    )


@pytest.fixture(scope="module")
def champion(challenger):
    """A champion that differs only in its package's decoder, and misclassifies every image."""
    metadata = replace(challenger.metadata, model_name="model/champion")
    return RegisteredModel(1, metadata, MarkerPredictor(inverts_images=True), challenger.lineage)


def test_better_model_is_promoted_and_worse_model_is_not(data, challenger, champion):
    assert decide_promotion(challenger, champion, data, CheckpointManager()).should_promote
    assert not decide_promotion(champion, challenger, data, CheckpointManager()).should_promote


def test_resumed_comparison_reads_the_predictions_from_the_checkpoint(
    data, challenger, champion, tmp_path
):
    checkpoint_path = tmp_path / "checkpoint"
    decision = decide_promotion(challenger, champion, data, CheckpointManager(checkpoint_path, 0))
    models = [replace(model, predictor=None) for model in (challenger, champion)]
    assert decide_promotion(*models, data, CheckpointManager(checkpoint_path, 0)) == decision


@pytest.mark.parametrize(
    ("metadata_fields", "expected_cause"),
    [
        ({"class_names": ["A", "B"]}, "The champion has the classes ['A', 'B']"),
        ({"decision_rule": DecisionRule.create_uncalibrated(2, True)}, "multi-label"),
        ({"image_size": 32}, "ingest.size=32, not 64"),
    ],
)
def test_incompatible_champion_is_kept(data, challenger, champion, metadata_fields, expected_cause):
    champion = replace(champion, metadata=replace(champion.metadata, **metadata_fields))
    decision = decide_promotion(challenger, champion, data, CheckpointManager())
    assert not decision.should_promote
    assert expected_cause in decision.reason
    assert "`evenscan promote 2`" in decision.reason


def test_champion_with_another_patient_key_is_kept(data, challenger, champion):
    images = data.store.table.head(1).assign(patient="patient")
    champion = replace(champion, lineage=Lineage.from_images(images, PatientKey(b"another")))
    decision = decide_promotion(challenger, champion, data, CheckpointManager())
    assert not decision.should_promote
    assert "different patient.key" in decision.reason


def test_champion_without_a_lineage_is_kept(data, challenger, champion):
    champion = replace(champion, lineage=None)
    decision = decide_promotion(challenger, champion, data, CheckpointManager())
    assert not decision.should_promote
    assert "lineage of one of them is lost" in decision.reason


def test_champion_that_was_trained_on_the_validation_set_is_kept(data, challenger, champion):
    champion = replace(champion, lineage=Lineage.from_images(data.store.table, data.patient_key))
    decision = decide_promotion(challenger, champion, data, CheckpointManager())
    assert not decision.should_promote
    assert "is left to evaluate" in decision.reason
