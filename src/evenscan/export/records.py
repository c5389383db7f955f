"""The stored result of exporting and evaluating a classifier."""

from enum import StrEnum

from pydantic import Field

from evenscan.evaluation.records import FittedOperatingPoint, SplitSummary
from evenscan.utils.records import Record


class ExportPrecision(StrEnum):
    """The numeric precision of an exported ONNX model."""

    FLOAT = "float"
    INT8 = "int8"
    INT8_WITH_FLOAT_PREFIX = "int8 after a float start"
    """The first convolutions stay in float32."""


class PackageSummary(Record):
    """The content of models/candidate-record/scores.json.

    Attributes:
        model_name: `<data.name>/<package hash>`.
        precision: The precision of the packaged model.
        quantization_notes: Display text. For each int8 variant that was evaluated, one sentence
            on its agreement with the float model.
        decision_objective: The value of `package.rule`.
        operating_point: None unless `package.operating_point.label` is set.
        class_thresholds: The probability thresholds by class name. Empty unless multi-label.
        low_confidence_threshold: A prediction whose confidence is below this gets a warning.
        validation: The packaged model's results on the validation set.
        holdout: Its results on the test set.
    """

    model_name: str = Field(alias="model")
    precision: ExportPrecision
    quantization_notes: list[str] = Field(alias="tried")
    decision_objective: str = Field(alias="rule")
    operating_point: FittedOperatingPoint | None
    class_thresholds: dict[str, float] = Field(alias="thresholds")
    low_confidence_threshold: float = Field(alias="unsure_below")
    validation: SplitSummary
    holdout: SplitSummary
