"""Convert logits to calibrated probabilities, and probabilities to labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Probabilities = NDArray[np.float64]

LABEL_SEPARATOR = "|"
DEFAULT_MULTI_LABEL_THRESHOLD = 0.5
LOG_EPSILON = 1e-300

# The key in predictor.json of each `DecisionRule` field.
STORED_KEYS = {
    "logit_scale": "scale",
    "logit_biases": "shifts",
    "class_weights": "weights",
    "class_offsets": "offsets",
    "operating_class_index": "pinned",
    "operating_threshold": "threshold",
    "low_confidence_threshold": "unsure_below",
    "is_multi_label": "multi_label",
}


@dataclass(frozen=True)
class DecisionRule:
    """A calibration of logits, and a separate rule that assigns labels to the probabilities.

    The probabilities are the softmax of `logit_scale * logits + logit_biases`. The label is the
    class with the highest score `class_weight * (probability - class_offset)`. Logits and
    probabilities have shape (image_count, class_count).

    Attributes:
        logit_scale: The inverse of the calibration temperature.
        logit_biases: One bias per class.
        class_weights: One weight per class.
        class_offsets: One offset per class.
        operating_class_index: The class that has a fixed operating point, or None. It is
            predicted if and only if its probability is at least `operating_threshold`.
        operating_threshold: The probability threshold of that class.
        low_confidence_threshold: A prediction whose confidence is below this gets a warning.
        is_multi_label: If true, each class has a sigmoid in place of the softmax, and is
            predicted if its probability exceeds its offset.
    """

    logit_scale: float
    logit_biases: list[float]
    class_weights: list[float]
    class_offsets: list[float]
    operating_class_index: int | None = None
    operating_threshold: float = 0
    low_confidence_threshold: float = 0
    is_multi_label: bool = False

    @classmethod
    def create_uncalibrated(cls, class_count: int, is_multi_label: bool = False) -> Self:
        """Create the rule that leaves the logits unchanged and predicts the likeliest labels."""
        offset = DEFAULT_MULTI_LABEL_THRESHOLD if is_multi_label else 0.0
        return cls(
            logit_scale=1,
            logit_biases=[0] * class_count,
            class_weights=[1] * class_count,
            class_offsets=[offset] * class_count,
            is_multi_label=is_multi_label,
        )

    @classmethod
    def from_dict(cls, stored_fields: Mapping[str, Any]) -> Self:
        """Create a rule from the result of `to_dict`."""
        return cls(**{name: stored_fields[key] for name, key in STORED_KEYS.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values, under their stored keys."""
        return {key: getattr(self, name) for name, key in STORED_KEYS.items()}

    @property
    def class_thresholds(self) -> list[float]:
        """The probability threshold of each class of a multi-label rule."""
        thresholds = list(self.class_offsets)
        if self.operating_class_index is not None:
            thresholds[self.operating_class_index] = self.operating_threshold
        return thresholds

    def compute_probabilities(self, logits: NDArray[np.floating[Any]]) -> Probabilities:
        """Return the calibrated probabilities of `logits`."""
        calibrated_logits = self.logit_scale * logits.astype(np.float64) + self.logit_biases
        if self.is_multi_label:
            return np.asarray(np.exp(-np.logaddexp(0, -calibrated_logits)))
        exponentials = np.exp(calibrated_logits - calibrated_logits.max(axis=1, keepdims=True))
        return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))

    def compute_logits(self, probabilities: Probabilities) -> NDArray[np.float64]:
        """Return logits that an uncalibrated rule converts to `probabilities`."""
        log_probabilities = np.log(probabilities + LOG_EPSILON)
        if self.is_multi_label:
            return np.asarray(log_probabilities - np.log(1 - probabilities + LOG_EPSILON))
        return np.asarray(log_probabilities)

    def predict_labels(self, probabilities: Probabilities) -> NDArray[np.int64]:
        """Return the index of each image's highest-scoring class, of shape (image_count,)."""
        return np.asarray(self._compute_class_scores(probabilities).argmax(axis=1), np.int64)

    def predict_label_matrix(self, probabilities: Probabilities) -> NDArray[np.bool]:
        """Return which classes are predicted, of shape (image_count, class_count)."""
        if self.is_multi_label:
            return self._compute_class_scores(probabilities) > 0
        one_hot_rows = np.eye(len(self.logit_biases), dtype=bool)
        return one_hot_rows[self.predict_labels(probabilities)]

    def compute_confidence(self, probabilities: Probabilities) -> Probabilities:
        """Return the probability of each image's predicted label, of shape (image_count,).

        For a multi-label rule, it is the lowest probability among the image's binary decisions.
        """
        is_predicted = self.predict_label_matrix(probabilities)
        negative_confidence = 1 - probabilities if self.is_multi_label else 1
        return np.asarray(np.where(is_predicted, probabilities, negative_confidence).min(axis=1))

    def _compute_class_scores(self, probabilities: Probabilities) -> NDArray[np.float64]:
        scores = (probabilities - self.class_offsets) * self.class_weights
        class_index = self.operating_class_index
        if class_index is not None:
            is_positive = probabilities[:, class_index] >= self.operating_threshold
            scores[:, class_index] = np.where(is_positive, np.inf, -np.inf)
        return scores


def format_labels(class_names: list[str], label_matrix: NDArray[np.bool]) -> list[str]:
    """Join the names of each image's classes with `LABEL_SEPARATOR`.

    Args:
        class_names: The name of each column of `label_matrix`.
        label_matrix: Boolean array of shape (image_count, class_count).
    """
    return [
        LABEL_SEPARATOR.join(class_names[index] for index in np.flatnonzero(image_labels))
        for image_labels in label_matrix
    ]
