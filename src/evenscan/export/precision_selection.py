"""Choose between the float and int8 exports by their agreement on the validation set."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from evenscan.data.splits import VALIDATION
from evenscan.errors import UserError
from evenscan.evaluation.records import FittedOperatingPoint
from evenscan.evaluation.thresholds import fit_decision_rule, fit_operating_point
from evenscan.export.agreement import compute_agreement
from evenscan.export.inputs import ExportInputs
from evenscan.export.onnx_evaluation import OnnxEvaluation
from evenscan.export.onnx_export import export_onnx
from evenscan.export.quantization.quantize import quantize_model
from evenscan.export.records import ExportPrecision
from evenscan.inference.decision_rule import DecisionRule
from evenscan.utils.atomic_io import write_atomically

logger = logging.getLogger(__name__)

FLOAT_FILE_NAME = "float.onnx"
EXAMPLE_IMAGE_COUNT = 4
CALIBRATION_IMAGE_COUNT = 256
VERIFICATION_IMAGE_COUNT = 4
VERIFICATION_TOLERANCE = 0.01  # absolute, on probabilities


@dataclass(frozen=True)
class ExportCandidate:
    """An ONNX file, and its validation predictions under a decision rule fitted to them."""

    precision: ExportPrecision
    onnx_path: Path
    validation: OnnxEvaluation
    operating_point: FittedOperatingPoint | None

    @property
    def decision_rule(self) -> DecisionRule:
        """The fitted rule, including the operating point if there is one."""
        return self.validation.predictions.decision_rule


def select_export_precision(inputs: ExportInputs) -> tuple[ExportCandidate, list[str]]:
    """Export the model, and select the fastest variant that agrees with the float export.

    Returns:
        The selected candidate, and one sentence on each int8 variant that was evaluated.

    Raises:
        UserError: If the float export does not reproduce the PyTorch model.
    """
    float_path = _export_float_model(inputs)
    float_candidate = _evaluate_candidate(inputs, ExportPrecision.FLOAT, float_path)
    _verify_float_export(inputs, float_candidate.validation)
    if not inputs.config.quantise:
        return float_candidate, []

    logger.info("Quantizing to int8")
    calibration_images = inputs.data.store.images[inputs.training_indices[:CALIBRATION_IMAGE_COUNT]]
    notes = []
    for precision, onnx_path in quantize_model(float_path, calibration_images):
        candidate = _evaluate_candidate(inputs, precision, onnx_path)
        agreement = compute_agreement(
            candidate.validation.predictions, float_candidate.validation.predictions
        )
        notes.append(agreement.format_note(precision))
        logger.info("%s", notes[-1])
        if agreement.is_acceptable:
            return candidate, notes
    return float_candidate, notes


def _export_float_model(inputs: ExportInputs) -> Path:
    """Write the float ONNX file unless an interrupted run has done so, and return its path."""
    onnx_path = inputs.work_directory / FLOAT_FILE_NAME
    if not onnx_path.exists():
        logger.info("Exporting to ONNX")
        example_images = inputs.data.store.images[inputs.training_indices[:EXAMPLE_IMAGE_COUNT]]
        with write_atomically(onnx_path) as temporary_path:
            export_onnx(temporary_path, inputs.model, example_images)
    return onnx_path


def _evaluate_candidate(
    inputs: ExportInputs, precision: ExportPrecision, onnx_path: Path
) -> ExportCandidate:
    """Run an ONNX file on the validation set, and fit its decision rule and operating point."""
    config = inputs.config
    validation = inputs.onnx_evaluator.evaluate(
        onnx_path, inputs.data.splits.get_indices(VALIDATION), f"Validating {precision}"
    )
    validation = validation.with_decision_rule(
        fit_decision_rule(validation.predictions, config.rule)
    )
    operating_point = None
    if config.operating_point.label:
        decision_rule, operating_point = fit_operating_point(
            validation.predictions, config.operating_point, inputs.out_of_fold
        )
        validation = validation.with_decision_rule(decision_rule)
    return ExportCandidate(precision, onnx_path, validation, operating_point)


@torch.no_grad()
def _verify_float_export(inputs: ExportInputs, validation: OnnxEvaluation) -> None:
    """Raise `UserError` unless ONNX Runtime and PyTorch agree on a few validation images."""
    indices = validation.predictions.indices[:VERIFICATION_IMAGE_COUNT]
    images = torch.tensor(inputs.data.store.images[indices])
    torch_probabilities = inputs.model(images).softmax(dim=1).numpy()
    onnx_logits = torch.tensor(validation.outputs.logits[:VERIFICATION_IMAGE_COUNT])
    onnx_probabilities = onnx_logits.softmax(dim=1).numpy()
    if not np.allclose(onnx_probabilities, torch_probabilities, atol=VERIFICATION_TOLERANCE):
        max_difference = np.abs(onnx_probabilities - torch_probabilities).max()
        raise UserError(
            f"ONNX export of classifier.network={inputs.network_name!r} failed verification: "
            f"probabilities differ from PyTorch by up to {max_difference:.3g} (tolerance "
            f"{VERIFICATION_TOLERANCE}). Set classifier.network to another architecture."
        )
