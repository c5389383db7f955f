"""A packaged model with its preprocessing, decision rule and warnings.

`evenscan predict` imports this module by its path from the code inside a model package, which
may be of another release. Changing the path or the public members of `Predictor` therefore needs
an adapter in tracking/model_directory.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np

from ..imaging.decode import read_image
from ..imaging.types import ImageArray
from ..utils.versioned_json import read_versioned_json, write_versioned_json
from .decision_rule import DecisionRule, format_labels
from .heatmap import render_heatmap
from .onnx_model import OnnxModel
from .ood_detector import OodDetector, compute_gradient_descriptor

FORMAT_VERSION = 1
ONNX_FILE_NAME = "network.onnx"
OOD_FILE_NAME = "novelty.npz"
METADATA_FILE_NAME = "predictor.json"

HEATMAP_COLUMN = "heatmap"
WARNING_SEPARATOR = "; "

PredictionRow = dict[str, str | float]
"""One image's output by column name. The `p_<class>` columns depend on the model."""


class PredictionWarning(StrEnum):
    """The texts in the `warning` column. Clients match on them, so they are fixed."""

    PHANTOM = "trained on drawn phantoms, not on real images"
    OUT_OF_DISTRIBUTION = "unlike the training images"
    LOW_CONFIDENCE = "unsure"


@dataclass(frozen=True)
class ModelMetadata:
    """The content of predictor.json.

    Attributes:
        class_names: In the order of the logits.
        image_size: The size in pixels that images are decoded to. The ONNX graph does any further
            resizing.
        is_phantom: Whether the model was trained on procedural phantoms.
        model_name: `<data.name>/<package hash>`.
        decision_rule: Converts the logits to probabilities and labels.
        heatmap_offset: See `render_heatmap`.
    """

    class_names: list[str]
    image_size: int
    is_phantom: bool
    model_name: str
    decision_rule: DecisionRule
    heatmap_offset: float

    @property
    def output_columns(self) -> list[str]:
        """The keys of a `PredictionRow`, without the optional heatmap."""
        probability_columns = [f"p_{class_name}" for class_name in self.class_names]
        return ["label", "confidence", *probability_columns, "warning", "model"]

    def save(self, data_directory: Path) -> None:
        """Write predictor.json into `data_directory`."""
        stored_fields = {
            "classes": self.class_names,
            "size": self.image_size,
            "phantom": self.is_phantom,
            "model": self.model_name,
            "decider": self.decision_rule.to_dict(),
            "map_offset": self.heatmap_offset,
        }
        write_versioned_json(data_directory / METADATA_FILE_NAME, stored_fields, FORMAT_VERSION)

    @classmethod
    def load(cls, data_directory: Path) -> Self:
        """Read predictor.json from `data_directory`."""
        stored_fields = read_versioned_json(data_directory / METADATA_FILE_NAME, FORMAT_VERSION)
        return cls(
            class_names=stored_fields["classes"],
            image_size=stored_fields["size"],
            is_phantom=stored_fields["phantom"],
            model_name=stored_fields["model"],
            decision_rule=DecisionRule.from_dict(stored_fields["decider"]),
            heatmap_offset=stored_fields["map_offset"],
        )


class Predictor:
    """Decodes and classifies images with the files in a model package's data directory."""

    def __init__(self, data_directory: Path):
        self.metadata = ModelMetadata.load(data_directory)
        self.onnx_model = OnnxModel(data_directory / ONNX_FILE_NAME)
        self.ood_detector = OodDetector.load(data_directory / OOD_FILE_NAME)

    def decode_image(self, file_content: bytes) -> ImageArray:
        """Decode an image file to the model's input size.

        Raises:
            UserError: If `file_content` is not a supported image.
        """
        return read_image(file_content, self.metadata.image_size)

    def predict(self, images: Sequence[ImageArray], explain: bool = False) -> list[PredictionRow]:
        """Return one row per image, with the keys `metadata.output_columns`.

        Args:
            images: Results of `decode_image`.
            explain: Whether to add `HEATMAP_COLUMN`, a base64 PNG for the highest-scoring class.
        """
        if not images:
            return []
        metadata = self.metadata
        rule = metadata.decision_rule
        outputs = self.onnx_model.compute_outputs(np.array(images), np.arange(len(images)))
        probabilities = rule.compute_probabilities(outputs.logits)
        label_texts = format_labels(metadata.class_names, rule.predict_label_matrix(probabilities))
        confidences = rule.compute_confidence(probabilities).tolist()
        descriptors = np.array([compute_gradient_descriptor(image) for image in images])
        ood_mask = self.ood_detector.is_out_of_distribution(outputs.features, descriptors)

        columns = metadata.output_columns
        rows: list[PredictionRow] = []
        for index, class_index in enumerate(rule.predict_labels(probabilities)):
            values = [
                label_texts[index],
                confidences[index],
                *probabilities[index].tolist(),
                self._format_warnings(ood_mask[index], confidences[index]),
                metadata.model_name,
            ]
            row = dict(zip(columns, values, strict=True))
            if explain:
                row[HEATMAP_COLUMN] = render_heatmap(
                    outputs.activation_maps[index],
                    class_index,
                    metadata.heatmap_offset,
                    rule.is_multi_label,
                )
            rows.append(row)
        return rows

    def _format_warnings(self, is_out_of_distribution: bool, confidence: float) -> str:
        warnings = []
        if self.metadata.is_phantom:
            warnings.append(PredictionWarning.PHANTOM)
        if is_out_of_distribution:
            warnings.append(PredictionWarning.OUT_OF_DISTRIBUTION)
        if confidence < self.metadata.decision_rule.low_confidence_threshold:
            warnings.append(PredictionWarning.LOW_CONFIDENCE)
        return WARNING_SEPARATOR.join(warnings)
