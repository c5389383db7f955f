"""Probability calibration and the expected calibration error."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.metrics import Values
from evenscan.evaluation.records import ReliabilityBin
from evenscan.inference.decision_rule import DecisionRule

RELIABILITY_BIN_COUNT = 15
# The standard deviations of weak zero-mean normal priors. They matter only for a small validation
# set that the network classifies perfectly, where the likelihood has no maximum.
LOG_SCALE_PRIOR_STD = 1.0
BIAS_PRIOR_STD = 3.0
LOG_SCALE_BOUNDS = (-30, 5)


def fit_calibration(validation: Predictions) -> DecisionRule:
    """Fit bias-corrected temperature scaling (Alexandari et al. 2020).

    The per-class biases correct for the class distribution that the network was trained on, which
    class-imbalance methods change.

    Returns:
        A calibrated rule that predicts the most probable labels.
    """
    logits = validation.logits.astype(np.float64)
    targets = validation.y_true.astype(np.float64)
    is_multi_label = validation.decision_rule.is_multi_label
    class_count = logits.shape[1]
    # The parameter vector is the logarithm of the scale, followed by one bias per class.
    prior_precisions = np.array([LOG_SCALE_PRIOR_STD] + [BIAS_PRIOR_STD] * class_count) ** -2

    def compute_loss_and_gradient(parameters: Values) -> tuple[float, Values]:
        """Return the negative log posterior and its gradient."""
        scaled_logits = np.exp(parameters[0]) * logits
        calibrated_logits = scaled_logits + parameters[1:]
        if is_multi_label:
            log_probabilities = log_expit(calibrated_logits)
            log_complements = log_expit(-calibrated_logits)
            log_likelihoods = targets * log_probabilities + (1 - targets) * log_complements
        else:
            log_probabilities = log_softmax(calibrated_logits, axis=1)
            log_likelihoods = targets * log_probabilities
        loss = (prior_precisions * parameters**2).sum() / 2 - log_likelihoods.sum()

        residuals = np.exp(log_probabilities) - targets
        likelihood_gradient = np.array([(residuals * scaled_logits).sum(), *residuals.sum(axis=0)])
        return loss, likelihood_gradient + prior_precisions * parameters

    initial_log_scale = -np.log(max(1, logits.std()))
    initial_parameters = np.array([initial_log_scale, *np.zeros(class_count)])
    bounds = [LOG_SCALE_BOUNDS, *[(None, None)] * class_count]
    parameters = minimize(compute_loss_and_gradient, initial_parameters, jac=True, bounds=bounds).x
    return replace(
        DecisionRule.create_uncalibrated(class_count, is_multi_label),
        logit_scale=float(np.exp(parameters[0])),
        logit_biases=parameters[1:].tolist(),
    )


def compute_reliability_bins(predictions: Predictions) -> list[ReliabilityBin]:
    """Bin the top-class probabilities into equal widths, and compute each bin's accuracy.

    For multi-label data, every class's probability is binned, and the accuracy is the frequency
    of the label. Empty bins are omitted.
    """
    probabilities = predictions.probabilities
    if predictions.decision_rule.is_multi_label:
        confidences = probabilities.ravel()
        is_correct = predictions.y_true.ravel()
    else:
        confidences = probabilities.max(axis=1)
        top_classes = probabilities.argmax(axis=1)
        is_correct = predictions.y_true[np.arange(len(probabilities)), top_classes]

    last_bin_index = RELIABILITY_BIN_COUNT - 1
    bin_indices = np.minimum(confidences * RELIABILITY_BIN_COUNT, last_bin_index).astype(int)
    bins = []
    for bin_index in np.unique(bin_indices):
        is_in_bin = bin_indices == bin_index
        reliability_bin = ReliabilityBin(
            image_count=int(is_in_bin.sum()),
            probability=confidences[is_in_bin].mean(),
            accuracy=is_correct[is_in_bin].mean(),
        )
        bins.append(reliability_bin)
    return bins


def compute_calibration_error(predictions: Predictions) -> float:
    """Compute the expected calibration error (ECE) of Guo et al. 2017."""
    bins = compute_reliability_bins(predictions)
    errors = [abs(bin_.probability - bin_.accuracy) for bin_ in bins]
    return float(np.average(errors, weights=[bin_.image_count for bin_ in bins]))
