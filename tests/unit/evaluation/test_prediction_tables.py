"""Tests of the stored form of predictions."""

import numpy as np
import pytest

from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.prediction_tables import FoldPredictions, OutOfFoldPredictions
from support.factories import make_predictions


def make_table(probabilities_of_b):
    """Build the table of two images, of the classes a and b."""
    probabilities = np.array([[1 - value, value] for value in probabilities_of_b])
    predictions = make_predictions([0, 1], np.log(probabilities))
    predictions.store.table["id"] = ["first", "second"]
    return predictions, predictions.to_table()


def test_table_has_the_documented_columns():
    _, table = make_table([0.2, 0.4])
    expected_columns = "row id truth label p_a p_b is_a is_b says_a says_b"
    assert list(table.dataframe.columns) == expected_columns.split()
    assert table.dataframe["truth"].tolist() == ["a", "b"]
    assert table.dataframe["label"].tolist() == ["a", "a"]


def test_predictions_are_restored_from_a_table():
    predictions, table = make_table([0.2, 0.4])
    restored = Predictions.from_probabilities(
        predictions.store, table.indices, table.probabilities, predictions.decision_rule
    )
    assert restored.probabilities == pytest.approx(predictions.probabilities)
    assert np.array_equal(table.y_true, predictions.y_true)
    assert np.array_equal(table.y_pred, predictions.y_pred)


@pytest.fixture
def out_of_fold():
    return OutOfFoldPredictions.from_folds(
        [
            FoldPredictions("plain", fold=1, seed_number=1, table=make_table([0.1, 0.5])[1]),
            FoldPredictions("plain", fold=1, seed_number=2, table=make_table([0.2, 0.6])[1]),
            FoldPredictions("other", fold=2, seed_number=1, table=make_table([0.3, 0.7])[1]),
        ]
    )


def test_rows_are_selected_by_arm_seed_and_fold(out_of_fold):
    assert out_of_fold.arm_names == ["plain", "other"]
    assert out_of_fold.seed_count == 2
    selection = out_of_fold.select_arm("plain").select_seed(2)
    assert selection.probabilities[:, 1] == pytest.approx([0.2, 0.6])
    assert out_of_fold.select_fold(2).arm_names == ["other"]
    assert len(out_of_fold.select_arm("missing")) == 0


def test_mean_probabilities_cover_all_arms_and_seeds(out_of_fold):
    indices, probabilities = out_of_fold.compute_mean_probabilities()
    assert indices.tolist() == [0, 1]
    assert probabilities[:, 1] == pytest.approx([0.2, 0.6])
