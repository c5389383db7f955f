"""Predictions as a model package serves them: from a file's bytes to its output columns.

A package contains the inference code of the release that built it. The installed decoder, decision
rule and warnings may differ from that code, so nothing here uses them.
"""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evenscan.data.datasets import Indices, LabelMatrix
from evenscan.data.store import ImageStore
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.records import WarningRates
from evenscan.imaging.types import ImageArray
from evenscan.inference.decision_rule import LABEL_SEPARATOR, DecisionRule, Probabilities
from evenscan.inference.predictor import WARNING_SEPARATOR, PredictionRow, PredictionWarning


class ServedPredictor(Protocol):
    """The two calls that a package's server makes. Only the package interprets a decoded image."""

    def decode_image(self, file_content: bytes) -> Any:
        """Decode an image file, or raise `UserError`."""

    def predict(self, images: Sequence[Any]) -> list[PredictionRow]:
        """Return one row per decoded image."""


@dataclass(frozen=True)
class ServedPredictions(Predictions):
    """`Predictions` whose probabilities and labels are a package's outputs.

    Attributes:
        rows: The package's output for each image.
    """

    rows: Sequence[PredictionRow] = field(kw_only=True)

    @classmethod
    def from_rows(cls, store: ImageStore, indices: Indices, rows: Sequence[PredictionRow]) -> Self:
        """Create the predictions of a package that has the classes of `store`."""
        probabilities = _parse_probabilities(rows, store.class_names)
        rule = DecisionRule.create_uncalibrated(len(store.class_names), store.is_multi_label)
        return cls(store, indices, rule.compute_logits(probabilities), rule, rows=rows)

    def select_subset(self, mask: NDArray[np.bool]) -> Self:
        rows = list(compress(self.rows, mask))
        return replace(super().select_subset(mask), rows=rows)

    @cached_property
    def probabilities(self) -> Probabilities:
        """The `p_<class>` columns, of shape (image_count, class_count)."""
        return _parse_probabilities(self.rows, self.store.class_names)

    @cached_property
    def y_pred(self) -> LabelMatrix:
        """The `label` column, as a boolean array of shape (image_count, class_count)."""
        class_names = self.store.class_names
        return np.array(
            [
                [self._has_class(str(row["label"]), name) for name in class_names]
                for row in self.rows
            ]
        )

    def compute_warning_rates(self) -> WarningRates:
        """Count the warnings in the `warning` column, except the constant one for phantoms."""
        ignored_texts = {"", PredictionWarning.PHANTOM.value}
        warning_sets = [
            set(str(row["warning"]).split(WARNING_SEPARATOR)) - ignored_texts for row in self.rows
        ]
        has_warning = np.array([bool(warnings) for warnings in warning_sets])

        def compute_rate(warning: PredictionWarning) -> float:
            return float(np.mean([warning in warnings for warnings in warning_sets]))

        return WarningRates(
            out_of_distribution=compute_rate(PredictionWarning.OUT_OF_DISTRIBUTION),
            low_confidence=compute_rate(PredictionWarning.LOW_CONFIDENCE),
            any_warning=has_warning.mean(),
            wrong_without_warning=(self.is_misclassified & ~has_warning).mean(),
        )

    def _has_class(self, label: str, class_name: str) -> bool:
        if not self.store.is_multi_label:
            return label == class_name
        # Not `split`, since a class name can contain the separator.
        separator = LABEL_SEPARATOR
        return f"{separator}{class_name}{separator}" in f"{separator}{label}{separator}"


def predict_stored_images(
    predictor: ServedPredictor, images: Iterable[ImageArray]
) -> list[PredictionRow]:
    """Predict images of an image store, which the package receives as lossless PNG files."""
    return predictor.predict([predictor.decode_image(_encode_png(image)) for image in images])


def _encode_png(image: ImageArray) -> bytes:
    png_file = io.BytesIO()
    Image.fromarray(image).save(png_file, "PNG", compress_level=0)
    return png_file.getvalue()


def _parse_probabilities(rows: Sequence[PredictionRow], class_names: list[str]) -> Probabilities:
    return np.array([[row[f"p_{name}"] for name in class_names] for row in rows], np.float64)
