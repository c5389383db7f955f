import json
from dataclasses import replace

import numpy as np
import pytest

from evenscan.inference.decision_rule import DecisionRule
from evenscan.inference.predictor import ModelMetadata, Predictor
from support.onnx_models import make_model_metadata, make_random_images, write_data_directory

IMAGES = list(make_random_images(3))


def test_each_row_has_the_likeliest_label_and_the_served_columns(tmp_path):
    rows = Predictor(write_data_directory(tmp_path)).predict(IMAGES)
    assert len(rows) == len(IMAGES)
    for row in rows:
        assert list(row) == ["label", "confidence", "p_a", "p_b", "p_c", "warning", "model"]
        probabilities = [row["p_a"], row["p_b"], row["p_c"]]
        assert sum(probabilities) == pytest.approx(1)
        assert row["confidence"] == row[f"p_{row['label']}"] == max(probabilities)
        assert (row["warning"], row["model"]) == ("", "tiny")


def test_explain_adds_a_heatmap_and_changes_nothing_else(tmp_path):
    predictor = Predictor(write_data_directory(tmp_path))
    explained_rows = predictor.predict(IMAGES, explain=True)
    heatmaps = [row.pop("heatmap") for row in explained_rows]
    assert all(heatmaps)
    assert explained_rows == predictor.predict(IMAGES)


def test_no_images_give_no_rows(tmp_path):
    assert Predictor(write_data_directory(tmp_path)).predict([]) == []


def test_all_applicable_warnings_are_joined(tmp_path):
    rule = replace(DecisionRule.create_uncalibrated(3), low_confidence_threshold=1)
    predictor = Predictor(write_data_directory(tmp_path, is_phantom=True, decision_rule=rule))
    (row,) = predictor.predict([np.zeros_like(IMAGES[0])])
    assert row["warning"] == (
        "trained on drawn phantoms, not on real images; unlike the training images; unsure"
    )


def test_metadata_round_trip_uses_the_keys_of_format_1(tmp_path):
    metadata = make_model_metadata(class_names=["肺炎", "b", "c"], heatmap_offset=0.25)
    metadata.save(tmp_path)
    assert ModelMetadata.load(tmp_path) == metadata
    stored_keys = json.loads((tmp_path / "predictor.json").read_text()).keys()
    assert stored_keys == {"format", "classes", "size", "phantom", "model", "decider", "map_offset"}
