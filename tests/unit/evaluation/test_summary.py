"""Tests of the per-split summary."""

from dataclasses import replace

import numpy as np

from evenscan.evaluation.summary import summarize_predictions
from support.factories import make_predictions


def test_summary_counts_warnings_and_unwarned_errors_under_their_stored_keys():
    # Correct, wrong with high confidence, wrong with low confidence, and out-of-distribution.
    probabilities = np.array([[0.9, 0.1], [0.1, 0.9], [0.6, 0.4], [0.9, 0.1]])
    predictions = make_predictions([0, 0, 1, 1], np.log(probabilities))
    rule = replace(predictions.decision_rule, low_confidence_threshold=0.7)
    is_out_of_distribution = np.array([False, False, False, True])

    summary = summarize_predictions(predictions.with_decision_rule(rule), is_out_of_distribution)

    document = summary.model_dump()
    expected_rates = {"unlike": 0.25, "unsure": 0.25, "any": 0.5, "wrong_without": 0.25}
    assert document["scores"]["warnings"] == expected_rates
    assert document["counts"] == {"a": 2, "b": 2}
    assert document["confusion"] == [[1, 1], [2, 0]]
