"""Fit the decision rule that converts calibrated probabilities to labels."""

import math
from dataclasses import replace

import numpy as np

from evenscan.data.datasets import Indices
from evenscan.evaluation.calibration import fit_calibration
from evenscan.evaluation.config import OperatingPointConfig, RuleObjective
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.prediction_tables import OutOfFoldPredictions, PredictionTable
from evenscan.evaluation.records import (
    ROUNDING_DIGITS,
    FittedOperatingPoint,
    compute_required_group_count,
)
from evenscan.inference.decision_rule import DecisionRule, Probabilities

MACRO_F1_ITERATION_COUNT = 20
INITIAL_F1 = 0.5
# The low-confidence warning covers this fraction of the validation set. Within the bounds below,
# a label that is more likely wrong than right always gets it, and one at 90% never does.
LOW_CONFIDENCE_FRACTION = 0.06
MIN_LOW_CONFIDENCE_THRESHOLD = 0.5
MAX_LOW_CONFIDENCE_THRESHOLD = 0.9
# An operating threshold with fewer images on its wrong side is mostly noise.
MIN_IMAGES_BEYOND_THRESHOLD = 3


def fit_decision_rule(
    validation: Predictions, objective: RuleObjective = "macro_f1"
) -> DecisionRule:
    """Calibrate on `validation`, maximize `objective`, and set the low-confidence threshold.

    The objective changes only the labels, never the probabilities.
    """
    rule = fit_calibration(validation)  # its most probable labels already maximize accuracy
    probabilities = rule.compute_probabilities(validation.logits)
    if objective == "macro_f1":
        rule = _maximize_macro_f1(rule, probabilities)
    elif objective == "balanced_accuracy" and rule.is_multi_label:
        rule = replace(rule, class_offsets=validation.y_true.mean(axis=0).tolist())
    elif objective == "balanced_accuracy":
        rule = replace(rule, class_weights=(1 / validation.y_true.sum(axis=0)).tolist())
    threshold = _fit_low_confidence_threshold(rule, probabilities)
    return replace(rule, low_confidence_threshold=threshold)


def _maximize_macro_f1(rule: DecisionRule, probabilities: Probabilities) -> DecisionRule:
    """Find class weights and offsets that maximize the expected macro-F1, by fixed-point iteration.

    Predicting a class for one more image, which has it with probability p, changes the class's F1
    by `(2p - F1) / (support + predicted_count)`. That gives the offset `F1 / 2` and the weight
    `1 / (support + predicted_count)`.

    The counts are expectations under `probabilities`. Counting true labels instead would overfit
    the few images near a decision boundary.
    """
    expected_support = probabilities.sum(axis=0)
    damped_predicted_counts = expected_support
    damped_f1 = np.full(probabilities.shape[1], INITIAL_F1)
    rules = []
    macro_f1_scores = []
    for _ in range(MACRO_F1_ITERATION_COUNT):
        y_pred = rule.predict_label_matrix(probabilities)
        predicted_counts = y_pred.sum(axis=0)
        expected_true_positives = (y_pred * probabilities).sum(axis=0)
        expected_f1 = 2 * expected_true_positives / (expected_support + predicted_counts)
        rules.append(rule)
        macro_f1_scores.append(expected_f1.mean())

        # Half steps keep the iteration from oscillating.
        damped_predicted_counts = (damped_predicted_counts + predicted_counts) / 2
        damped_f1 = (damped_f1 + expected_f1) / 2
        rule = replace(
            rule,
            class_weights=(1 / (expected_support + damped_predicted_counts)).tolist(),
            class_offsets=(damped_f1 / 2).tolist(),
        )
    return rules[macro_f1_scores.index(max(macro_f1_scores))]


def _fit_low_confidence_threshold(rule: DecisionRule, probabilities: Probabilities) -> float:
    threshold = np.quantile(rule.compute_confidence(probabilities), LOW_CONFIDENCE_FRACTION)
    # A multi-label rule often predicts some label at under 50%, so it has no lower bound.
    min_threshold = 0.0 if rule.is_multi_label else MIN_LOW_CONFIDENCE_THRESHOLD
    return float(np.clip(threshold, min_threshold, MAX_LOW_CONFIDENCE_THRESHOLD))


def fit_operating_point(
    validation: Predictions, config: OperatingPointConfig, out_of_fold: OutOfFoldPredictions | None
) -> tuple[DecisionRule, FittedOperatingPoint]:
    """Fit the threshold at which new images are expected to reach or slightly exceed the target.

    With too few groups for the target, it is the threshold that comes nearest to it.

    Args:
        validation: Predictions with a calibrated decision rule.
        config: The class, which must not be None, and its target sensitivity or specificity.
        out_of_fold: The out-of-fold predictions of the model's arm, if there are any. They are
            added if `validation` has too few images or groups for the target.

    Returns:
        The rule of `validation` with the threshold, and a description of the fit.
    """
    target = config.sensitivity or config.specificity
    if config.label is None or target is None:
        raise ValueError(f"config must have a label and a target, but is {config!r}")
    class_index = validation.store.class_names.index(config.label)
    is_sensitivity = config.sensitivity is not None
    error_rate = 1 - target
    required_group_count = compute_required_group_count(target)

    def get_scores(predictions: Predictions | PredictionTable) -> tuple[Probabilities, Indices]:
        """Return the scores that must stay above the threshold, and their images' indices.

        Specificity requires the negatives to stay below it, so their probabilities are negated.
        """
        is_positive = predictions.y_true[:, class_index]
        probabilities = predictions.probabilities[:, class_index]
        if is_sensitivity:
            return probabilities[is_positive], predictions.indices[is_positive]
        return -probabilities[~is_positive], predictions.indices[~is_positive]

    def count_groups(indices: Indices) -> int:
        return len(np.unique(validation.store.get_group_indices(indices)))

    scores, indices = get_scores(validation)
    has_few_images = (
        round(len(scores) * error_rate, ROUNDING_DIGITS) < MIN_IMAGES_BEYOND_THRESHOLD
        or count_groups(indices) < required_group_count
    )
    uses_out_of_fold = False
    if has_few_images and out_of_fold is not None and len(out_of_fold) > 0:
        first_seed = out_of_fold.select_seed(1)  # so that each image counts once
        fold_scores, fold_indices = get_scores(first_seed)
        scores = np.concatenate([scores, fold_scores])
        indices = np.concatenate([indices, fold_indices])
        uses_out_of_fold = True

    group_count = count_groups(indices)
    rank = 1
    if group_count >= required_group_count:
        # A new image scores below the k-th lowest of n scores with probability k / (n + 1).
        rank = max(1, math.floor(round((len(scores) + 1) * error_rate, ROUNDING_DIGITS)))
    boundary_score = np.sort(scores)[rank - 1]
    # The rule tests `probability >= threshold`, so a negative must lie strictly below it.
    threshold = float(boundary_score if is_sensitivity else np.nextafter(-boundary_score, np.inf))

    rule = replace(
        validation.decision_rule, operating_class_index=class_index, operating_threshold=threshold
    )
    operating_point = FittedOperatingPoint(
        label=config.label,
        measure="sensitivity" if is_sensitivity else "specificity",
        target=target,
        threshold=threshold,
        image_count=len(scores),
        group_count=group_count,
        has_few_images=has_few_images,
        uses_out_of_fold=uses_out_of_fold,
    )
    return rule, operating_point
