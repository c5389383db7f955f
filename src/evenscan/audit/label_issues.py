"""Find images that a person should review: confident errors and likely label errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.metrics import Values

DIVISION_EPSILON = 1e-12


@dataclass(frozen=True)
class FlaggedImage:
    """An image that the model assigns to a class that is not among its labels.

    Attributes:
        index: The image's index in the store.
        predicted_class_index: That class.
        probability: The probability of that class.
    """

    index: int
    predicted_class_index: int
    probability: float


def find_confident_errors(predictions: Predictions, max_count: int) -> list[FlaggedImage]:
    """Return the false positives with the highest probabilities, at most one per group."""
    has_false_positive = np.asarray((predictions.y_pred & ~predictions.y_true).any(axis=1))
    errors = predictions.select_subset(has_false_positive)
    is_false_positive = errors.y_pred & ~errors.y_true
    false_probabilities = np.where(is_false_positive, errors.probabilities, -1)
    return _select_top_images(
        errors,
        class_indices=false_probabilities.argmax(axis=1),
        priorities=false_probabilities.max(axis=1),
        max_count=max_count,
    )


def find_label_issues(predictions: Predictions, max_count: int) -> list[FlaggedImage]:
    """Return the likeliest label errors, at most one per group.

    An image is a candidate if its probability for another class reaches the mean probability that
    the images of that class have for it. These per-class thresholds come from confident learning
    (Northcutt et al. 2021), and keep a class that is hard to predict from being flagged wholesale.
    """
    probabilities = predictions.probabilities
    y_true = predictions.y_true
    class_thresholds = (probabilities * y_true).sum(axis=0) / y_true.sum(axis=0)
    relative_probabilities = probabilities / (class_thresholds + DIVISION_EPSILON)

    is_alternative = ~y_true & (relative_probabilities >= 1)
    alternative_probabilities = np.where(is_alternative, probabilities, 0)
    given_label_support = (relative_probabilities * y_true).max(axis=1)
    margins = alternative_probabilities.max(axis=1) - given_label_support
    is_flagged = alternative_probabilities.any(axis=1) & (margins > 0)
    return _select_top_images(
        predictions.select_subset(is_flagged),
        class_indices=alternative_probabilities.argmax(axis=1)[is_flagged],
        priorities=margins[is_flagged],
        max_count=max_count,
    )


def _select_top_images(
    predictions: Predictions, class_indices: NDArray[np.int64], priorities: Values, max_count: int
) -> list[FlaggedImage]:
    """Take the highest priority of each group, so that one patient cannot fill the list."""
    order = np.argsort(-priorities, kind="stable")
    _, first_ranks = np.unique(predictions.group_indices[order], return_index=True)
    positions = order[np.sort(first_ranks)][:max_count]
    return [
        FlaggedImage(
            index=int(predictions.indices[position]),
            predicted_class_index=int(class_indices[position]),
            probability=float(predictions.probabilities[position, class_indices[position]]),
        )
        for position in positions
    ]
