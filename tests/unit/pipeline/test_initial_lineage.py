"""The lineage and the fingerprint of the files that `classifier.weights` names."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from evenscan.data.lineage import Lineage, PatientKey
from evenscan.errors import UserError
from evenscan.experiments.records import LineageCoverage
from evenscan.pipeline.artifacts.initial_lineage import load_initial_lineages
from evenscan.pipeline.weights_files import compute_weights_fingerprint
from evenscan.utils.records import write_json
from support.report_records import make_training_summary

PATIENT_KEY = PatientKey(b"secret")
IMAGES = pd.DataFrame({"id": ["image"], "fingerprint": [bytes(32)], "patient": ["patient"]})


@pytest.fixture
def weights_path(tmp_path):
    """The weights in a copy of the `train` stage's output."""
    path = tmp_path / "weights.safetensors"
    save_file({key: np.zeros(1) for key in ("mean", "std", "network.fc.bias")}, path)
    Lineage.from_images(IMAGES, PATIENT_KEY).save(tmp_path / "lineage.parquet")
    write_json(tmp_path / "fit.json", make_training_summary())
    return path


def load_lineage(weights_path, patient_key=PATIENT_KEY):
    return load_initial_lineages([str(weights_path)], patient_key)[str(weights_path)]


def test_saved_classifier_has_the_lineage_next_to_it(weights_path, caplog):
    initial_lineage = load_lineage(weights_path)
    assert initial_lineage.coverage is LineageCoverage.COMPLETE
    assert initial_lineage.lineage.has_patient(IMAGES, PATIENT_KEY).all()
    assert not caplog.records


def test_published_and_random_weights_have_no_lineage_and_no_warning(caplog):
    assert load_initial_lineages(["imagenet", "tv_in1k", "random"], PATIENT_KEY) == {}
    assert not caplog.records


def test_missing_lineage_file_is_reported(weights_path, caplog):
    weights_path.with_name("lineage.parquet").unlink()
    assert load_lineage(weights_path).coverage is LineageCoverage.UNKNOWN
    assert "unknown lineage" in caplog.text


def test_other_weights_in_the_same_directory_have_unknown_lineage(weights_path):
    backbone_path = weights_path.with_name("backbone.safetensors")
    save_file({"fc.bias": np.zeros(1)}, backbone_path)
    checkpoint_path = weights_path.with_name("checkpoint.pt")
    checkpoint_path.write_bytes(b"not safetensors")
    for path in (backbone_path, checkpoint_path):
        assert load_lineage(path).coverage is LineageCoverage.UNKNOWN


def test_unknown_lineage_is_inherited(weights_path):
    update = {"initial_lineage_coverage": LineageCoverage.UNKNOWN}
    summary = make_training_summary().model_copy(update=update)
    write_json(weights_path.with_name("fit.json"), summary)
    initial_lineage = load_lineage(weights_path)
    assert initial_lineage.coverage is LineageCoverage.UNKNOWN
    assert initial_lineage.lineage.find_indices(IMAGES).tolist() == [0]


def test_lineage_of_another_patient_key_matches_images_only(weights_path, caplog):
    other_key = PatientKey(b"other")
    initial_lineage = load_lineage(weights_path, other_key)
    assert initial_lineage.coverage is LineageCoverage.IMAGES_ONLY
    assert initial_lineage.lineage.is_readable_with(other_key)
    assert initial_lineage.lineage.find_indices(IMAGES).tolist() == [0]
    assert "different patient key" in caplog.text


@pytest.mark.parametrize("file_name", ["lineage.parquet", "fit.json"])
def test_corrupt_lineage_is_rejected(weights_path, file_name):
    weights_path.with_name(file_name).write_bytes(b"")
    with pytest.raises(UserError, match=r"lineage of classifier\.weights"):
        load_lineage(weights_path)


@pytest.mark.parametrize("file_name", ["weights.safetensors", "lineage.parquet", "fit.json"])
def test_fingerprint_covers_the_weights_and_their_lineage(weights_path, file_name):
    fingerprint = compute_weights_fingerprint([str(weights_path)])
    weights_path.with_name(file_name).write_bytes(b"changed")
    assert compute_weights_fingerprint([str(weights_path)]) != fingerprint
    assert str(weights_path.parent) not in fingerprint
