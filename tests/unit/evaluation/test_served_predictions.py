"""Tests of reading a model package's output rows."""

from unittest.mock import Mock

import numpy as np

from evenscan.evaluation.served_predictions import ServedPredictions, predict_stored_images
from evenscan.imaging.decode import read_image
from evenscan.inference.predictor import PredictionWarning
from support.factories import encode_image, make_phantom_image, make_predictions


def parse_rows(y_true, labels, warnings=None):
    """Parse rows of the classes a and b, whose probabilities always favor a."""
    store = make_predictions(y_true, np.zeros((len(labels), 2))).store
    rows = [
        {"label": label, "p_a": 0.9, "p_b": 0.1, "warning": warning}
        for label, warning in zip(labels, warnings or [""] * len(labels), strict=True)
    ]
    return ServedPredictions.from_rows(store, np.arange(len(rows)), rows)


def test_labels_are_the_served_ones_and_not_derived_from_the_probabilities():
    predictions = parse_rows([0, 1, 1], ["a", "b", "a"])
    assert predictions.is_misclassified.tolist() == [False, False, True]
    assert predictions.probabilities.tolist() == [[0.9, 0.1]] * 3
    assert predictions.select_subset(np.array([False, True, False])).y_pred.tolist() == [[0, 1]]


def test_multi_label_row_can_have_no_label_or_several():
    y_true = np.array([[0, 0], [0, 1], [1, 1]], bool)
    assert (parse_rows(y_true, ["", "b", "a|b"]).y_pred == y_true).all()


def test_every_warning_counts_except_the_one_for_phantoms():
    warnings = [
        PredictionWarning.PHANTOM,
        f"{PredictionWarning.PHANTOM}; {PredictionWarning.LOW_CONFIDENCE}",
        f"{PredictionWarning.OUT_OF_DISTRIBUTION}; {PredictionWarning.LOW_CONFIDENCE}",
        "a warning of another release",
    ]
    rates = parse_rows([1] * 4, ["a"] * 4, warnings).compute_warning_rates()
    assert rates.out_of_distribution == 0.25
    assert rates.low_confidence == 0.5
    assert rates.any_warning == 0.75
    assert rates.wrong_without_warning == 0.25


def test_decoding_a_stored_image_again_does_not_change_it():
    stored_image = read_image(encode_image(make_phantom_image(0)), 64)
    predictor = Mock(decode_image=lambda file_content: read_image(file_content, 64))
    predict_stored_images(predictor, [stored_image])
    np.testing.assert_array_equal(predictor.predict.call_args.args[0], [stored_image])
