"""Tests of calibration, on simulated logits whose true probabilities are known."""

import numpy as np
from scipy.special import expit, logit, softmax

from evenscan.evaluation.calibration import compute_calibration_error, fit_calibration
from support.factories import make_predictions
from support.simulated_logits import (
    CLASS_PRIORS,
    OVERCONFIDENCE,
    simulate_multi_label_predictions,
    simulate_single_label_predictions,
)


def test_calibration_recovers_the_true_probabilities():
    uncalibrated = simulate_single_label_predictions(50_000, seed=0)
    rule = fit_calibration(simulate_single_label_predictions(5000, seed=1))
    calibrated = uncalibrated.with_decision_rule(rule)
    expected = softmax(uncalibrated.logits / OVERCONFIDENCE + np.log(CLASS_PRIORS), axis=1)
    assert abs(calibrated.probabilities - expected).mean() < 0.01
    assert compute_calibration_error(calibrated) < 0.01
    assert compute_calibration_error(uncalibrated) > 0.1


def test_multi_label_calibration_recovers_the_true_probabilities():
    logits = simulate_multi_label_predictions(50_000, seed=0).logits
    rule = fit_calibration(simulate_multi_label_predictions(5000, seed=1))
    expected = expit(logits / OVERCONFIDENCE + logit(CLASS_PRIORS))
    assert abs(rule.compute_probabilities(logits) - expected).mean() < 0.01


def test_tiny_perfectly_classified_set_does_not_yield_certainty():
    validation = make_predictions([0, 1, 2], 2 * np.eye(3))
    calibrated = validation.with_decision_rule(fit_calibration(validation))
    assert calibrated.probabilities.max() < 0.99
