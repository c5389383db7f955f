"""A model's predictions, and the evaluator that excludes leaked images from them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.result_cache import ResultCache
from evenscan.data.datasets import Indices, LabelMatrix
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.data.store import ImageStore
from evenscan.errors import UserError
from evenscan.evaluation.metrics import (
    CHANCE_AUROC,
    Counts,
    compute_aggregate_metrics,
    compute_auroc,
    compute_confusion_counts,
    compute_per_class_metrics,
)
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.evaluation.records import ClassificationMetrics, ClassMetrics
from evenscan.imaging.types import ImageArray
from evenscan.inference.decision_rule import DecisionRule, Probabilities

Logits = NDArray[np.floating[Any]]
PredictFn = Callable[[ImageArray, Indices], Logits]
"""Maps `(images, indices)` to the logits of `images[indices]`: (len(indices), class_count)."""


def make_resumable(predict: PredictFn, checkpoint: CheckpointManager, name: str) -> PredictFn:
    """Wrap `predict` so that an interrupted pass over many images resumes from `checkpoint`.

    The logits are cached under `name`, so each pass over different images or with different
    weights needs its own name.
    """

    def predict_in_chunks(images: ImageArray, indices: Indices) -> Logits:
        cache = ResultCache(checkpoint, name)
        return np.concatenate(cache.map_chunks(partial(predict, images), indices))

    return predict_in_chunks


class NoUnseenImagesError(UserError):
    """Every image of some class is in the model's lineage."""


@dataclass(frozen=True)
class Predictions:
    """A model's logits for some images of a store, and the rule that converts them to labels.

    Attributes:
        indices: The images' indices in `store`, of shape (image_count,).
        logits: Shape (image_count, class_count).
        leaked_count: The number of requested images that were excluded because the model was
            trained on them or on their group.
    """

    store: ImageStore
    indices: Indices
    logits: Logits
    decision_rule: DecisionRule
    leaked_count: int = 0

    @classmethod
    def from_logits(
        cls, store: ImageStore, indices: Indices, logits: Logits, leaked_count: int = 0
    ) -> Self:
        """Create uncalibrated predictions that choose the most probable labels.

        This does not check for leakage. The metrics are unbiased only if `indices` come from
        `Evaluator.get_evaluation_indices`.
        """
        rule = DecisionRule.create_uncalibrated(len(store.class_names), store.is_multi_label)
        return cls(store, indices, logits, rule, leaked_count)

    @classmethod
    def from_probabilities(
        cls,
        store: ImageStore,
        indices: Indices,
        probabilities: Probabilities,
        decision_rule: DecisionRule,
    ) -> Self:
        """Create predictions from calibrated probabilities, which are not calibrated again."""
        logits = decision_rule.compute_logits(probabilities)
        rule = replace(decision_rule, logit_scale=1, logit_biases=[0] * len(store.class_names))
        return cls(store, indices, logits, rule)

    def select_subset(self, mask: NDArray[np.bool]) -> Self:
        """Keep the images for which `mask`, of shape (image_count,), is true."""
        return replace(self, indices=self.indices[mask], logits=self.logits[mask])

    def with_decision_rule(self, decision_rule: DecisionRule) -> Self:
        """Return the same logits with another decision rule."""
        return replace(self, decision_rule=decision_rule)

    @cached_property
    def probabilities(self) -> Probabilities:
        """The probabilities under the rule's calibration, of shape (image_count, class_count)."""
        return self.decision_rule.compute_probabilities(self.logits)

    @property
    def y_true(self) -> LabelMatrix:
        """The true labels, as a boolean array of shape (image_count, class_count)."""
        return self.store.label_matrix[self.indices]

    @cached_property
    def y_pred(self) -> LabelMatrix:
        """The predicted labels, as a boolean array of shape (image_count, class_count)."""
        return self.decision_rule.predict_label_matrix(self.probabilities)

    @property
    def is_misclassified(self) -> NDArray[np.bool]:
        """For each image, whether any predicted label differs from the true one."""
        return np.asarray((self.y_true != self.y_pred).any(axis=1))

    @property
    def group_indices(self) -> Indices:
        """Each image's patient or duplicate group, numbered from 0."""
        return self.store.get_group_indices(self.indices)

    @property
    def confusion_matrix(self) -> Counts:
        """Image counts. Rows are true classes and columns are predicted classes."""
        return np.asarray(self.y_true.T.astype(int) @ self.y_pred)

    def compute_class_aurocs(self) -> dict[str, float]:
        """Compute the one-vs-rest AUROC of each class that has positive and negative images."""
        y_true = self.y_true
        aurocs = {}
        for class_index, class_name in enumerate(self.store.class_names):
            is_positive = y_true[:, class_index]
            if is_positive.any() and not is_positive.all():
                aurocs[class_name] = compute_auroc(is_positive, self.probabilities[:, class_index])
        return aurocs

    def compute_metrics(self) -> ClassificationMetrics:
        """Compute every classification metric."""
        counts = compute_confusion_counts(self.y_true, self.y_pred)
        aggregates = compute_aggregate_metrics(counts, self.decision_rule.is_multi_label)
        class_arrays = compute_per_class_metrics(counts)
        aurocs = self.compute_class_aurocs()
        per_class = {
            class_name: ClassMetrics(
                precision=class_arrays.precision[class_index],
                recall=class_arrays.recall[class_index],
                f1=class_arrays.f1[class_index],
                specificity=class_arrays.specificity[class_index],
                auroc=aurocs.get(class_name, CHANCE_AUROC),
            )
            for class_index, class_name in enumerate(self.store.class_names)
        }
        return ClassificationMetrics(
            **{name: float(value) for name, value in asdict(aggregates).items()},
            macro_auroc=float(np.mean(list(aurocs.values()))) if aurocs else CHANCE_AUROC,
            per_class=per_class,
            image_count=len(self.indices),
        )

    def to_table(self) -> PredictionTable:
        """Return the probabilities and labels in their stored form."""
        return PredictionTable.from_arrays(
            self.store, self.indices, self.probabilities, self.y_pred
        )


class Evaluator:
    """Evaluates a model only on those images of a store that cannot have leaked into training.

    An image has leaked if `lineage` contains it, a duplicate of it or its patient, or if that is
    true of another image in its group.
    """

    def __init__(self, store: ImageStore, lineage: Lineage, patient_key: PatientKey):
        self.store = store
        self._is_leaked = lineage.has_seen(store.index, patient_key)

    def exclude_leaked_indices(self, indices: Indices) -> Indices:
        """Return `indices` without the leaked images."""
        return indices[~self._is_leaked[indices]]

    def get_evaluation_indices(self, indices: Indices) -> Indices:
        """Return `indices` without the leaked images, and check that no class is lost.

        Raises:
            NoUnseenImagesError: If every image of some class has leaked.
        """
        unseen_indices = self.exclude_leaked_indices(indices)
        unseen_counts = self.store.count_classes(unseen_indices)
        emptied_classes = [
            class_name
            for class_name, count in self.store.count_classes(indices).items()
            if count > 0 and unseen_counts[class_name] == 0
        ]
        if emptied_classes:
            leaked_count = len(indices) - len(unseen_indices)
            raise NoUnseenImagesError(
                f"No image of {', '.join(emptied_classes)} is left to evaluate: {leaked_count:,} "
                f"of these {len(indices):,} images, or their patients or duplicates, are in the "
                "model's training data."
            )
        return unseen_indices

    def evaluate(
        self, predict: PredictFn, indices: Indices, decision_rule: DecisionRule | None = None
    ) -> Predictions:
        """Predict the images of `indices` that have not leaked.

        Without a `decision_rule`, the predictions are uncalibrated.

        Raises:
            NoUnseenImagesError: If every image of some class has leaked.
        """
        unseen_indices = self.get_evaluation_indices(indices)
        logits = predict(self.store.images, unseen_indices)
        leaked_count = len(indices) - len(unseen_indices)
        predictions = Predictions.from_logits(self.store, unseen_indices, logits, leaked_count)
        if decision_rule is None:
            return predictions
        return predictions.with_decision_rule(decision_rule)
