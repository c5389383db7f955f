from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from evenscan.inference.decision_rule import DecisionRule, format_labels

LOGITS = np.random.default_rng(0).normal(0, 3, (20, 3))
SINGLE_LABEL_RULE = DecisionRule.create_uncalibrated(3)
MULTI_LABEL_RULE = DecisionRule.create_uncalibrated(3, is_multi_label=True)


def test_probabilities_are_the_softmax_or_sigmoid_of_the_calibrated_logits():
    rule = replace(SINGLE_LABEL_RULE, logit_scale=0.5, logit_biases=[1, 0, -1])
    calibrated_logits = 0.5 * LOGITS + [1, 0, -1]
    assert rule.compute_probabilities(LOGITS) == pytest.approx(softmax(calibrated_logits, axis=1))
    multi_label_rule = replace(rule, is_multi_label=True)
    assert multi_label_rule.compute_probabilities(LOGITS) == pytest.approx(expit(calibrated_logits))


@pytest.mark.parametrize("rule", [SINGLE_LABEL_RULE, MULTI_LABEL_RULE])
def test_compute_logits_inverts_an_uncalibrated_rule(rule):
    probabilities = rule.compute_probabilities(LOGITS)
    recovered_logits = rule.compute_logits(probabilities)
    assert rule.compute_probabilities(recovered_logits) == pytest.approx(probabilities)


def test_class_weights_change_the_label_and_confidence_follows_it():
    rule = replace(SINGLE_LABEL_RULE, class_weights=[1, 3, 1])
    probabilities = np.array([[0.6, 0.3, 0.1]])
    assert rule.predict_labels(probabilities).tolist() == [1]
    assert rule.compute_confidence(probabilities).tolist() == [0.3]


@pytest.mark.parametrize(
    ("threshold", "probabilities", "expected_label"),
    [(0.1, [0.8, 0.1, 0.1], 2), (0.9, [0.05, 0.15, 0.8], 1)],
)
def test_operating_class_is_predicted_exactly_at_or_above_its_threshold(
    threshold, probabilities, expected_label
):
    rule = replace(SINGLE_LABEL_RULE, operating_class_index=2, operating_threshold=threshold)
    assert rule.predict_labels(np.array([probabilities])).tolist() == [expected_label]


def test_multi_label_confidence_is_that_of_the_least_certain_decision():
    probabilities = np.array([[0.9, 0.4, 0.8], [0.1, 0.2, 0.3]])
    label_matrix = MULTI_LABEL_RULE.predict_label_matrix(probabilities)
    assert format_labels(["a", "b", "c"], label_matrix) == ["a|c", ""]
    assert MULTI_LABEL_RULE.compute_confidence(probabilities) == pytest.approx([0.6, 0.7])


def test_operating_threshold_replaces_the_threshold_of_its_class():
    rule = replace(MULTI_LABEL_RULE, operating_class_index=0, operating_threshold=0.2)
    assert rule.class_thresholds == [0.2, 0.5, 0.5]


def test_dict_round_trip_uses_the_keys_of_format_1():
    stored_fields = {
        "scale": 2.0,
        "shifts": [0.1, 0.2],
        "weights": [1, 3],
        "offsets": [0.4, 0.5],
        "pinned": 1,
        "threshold": 0.3,
        "unsure_below": 0.6,
        "multi_label": True,
    }
    rule = DecisionRule.from_dict(stored_fields)
    assert rule == DecisionRule(2.0, [0.1, 0.2], [1, 3], [0.4, 0.5], 1, 0.3, 0.6, True)
    assert list(rule.to_dict().items()) == list(stored_fields.items())
