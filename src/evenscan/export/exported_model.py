"""Turn a trained classifier into the components of a model package, and evaluate them."""

import logging
from dataclasses import dataclass

from evenscan.data.splits import HOLDOUT, SPLIT_DISPLAY_NAMES, VALIDATION
from evenscan.evaluation.ood_fitting import compute_gradient_descriptors, fit_ood_detector
from evenscan.evaluation.records import SplitSummary
from evenscan.evaluation.summary import summarize_predictions
from evenscan.export.inputs import ExportInputs
from evenscan.export.onnx_evaluation import OnnxEvaluation
from evenscan.export.onnx_export import compute_heatmap_offset
from evenscan.export.precision_selection import ExportCandidate, select_export_precision
from evenscan.export.records import PackageSummary
from evenscan.inference.ood_detector import OodDetector
from evenscan.inference.predictor import ModelMetadata

logger = logging.getLogger(__name__)

MAX_OOD_FITTING_IMAGES = 2000


@dataclass(frozen=True)
class ExportedModel:
    """The components of a model package, and their predictions.

    Attributes:
        candidate: The selected ONNX file, with its decision rule and validation predictions.
        quantization_notes: One sentence on each int8 variant that was evaluated.
        metadata: Its `model_name` has no package hash yet.
        holdout: The test set predictions, which influenced no component.
    """

    candidate: ExportCandidate
    quantization_notes: list[str]
    ood_detector: OodDetector
    metadata: ModelMetadata
    holdout: OnnxEvaluation


def export_classifier(inputs: ExportInputs, model_name: str) -> ExportedModel:
    """Export to ONNX, fit the decision rule and the OOD detector, and predict the test set.

    Args:
        inputs: The classifier and its data.
        model_name: The value of `data.name`.
    """
    candidate, quantization_notes = select_export_precision(inputs)
    logger.info("Selected precision: %s", candidate.precision)
    if candidate.operating_point and candidate.operating_point.unsupported_target_warning:
        logger.warning(
            "%s Add images, or lower package.operating_point.%s.",
            candidate.operating_point.unsupported_target_warning,
            candidate.operating_point.measure,
        )
    ood_detector = _fit_candidate_ood_detector(inputs, candidate)
    store = inputs.data.store
    metadata = ModelMetadata(
        class_names=store.class_names,
        image_size=store.images.shape[-1],
        is_phantom=store.is_phantom,
        model_name=model_name,
        decision_rule=candidate.decision_rule,
        heatmap_offset=compute_heatmap_offset(inputs.model),
    )
    holdout = inputs.onnx_evaluator.evaluate(
        candidate.onnx_path, inputs.data.splits.get_indices(HOLDOUT), "Evaluating the test set"
    )
    holdout = holdout.with_decision_rule(candidate.decision_rule)
    return ExportedModel(candidate, quantization_notes, ood_detector, metadata, holdout)


def summarize_exported_model(
    exported_model: ExportedModel, packaged_model_name: str, decision_objective: str
) -> PackageSummary:
    """Compute the validation and test metrics, and collect them with the fitted thresholds.

    Args:
        exported_model: The result of `export_classifier`.
        packaged_model_name: The model's name, with its package hash.
        decision_objective: The value of `package.rule`.
    """
    candidate = exported_model.candidate
    decision_rule = candidate.decision_rule
    class_thresholds = {}
    if decision_rule.is_multi_label:
        class_names = exported_model.metadata.class_names
        class_thresholds = dict(zip(class_names, decision_rule.class_thresholds, strict=True))
    return PackageSummary(
        model_name=packaged_model_name,
        precision=candidate.precision,
        quantization_notes=exported_model.quantization_notes,
        decision_objective=decision_objective,
        operating_point=candidate.operating_point,
        class_thresholds=class_thresholds,
        low_confidence_threshold=decision_rule.low_confidence_threshold,
        validation=_summarize_split(VALIDATION, candidate.validation, exported_model.ood_detector),
        holdout=_summarize_split(HOLDOUT, exported_model.holdout, exported_model.ood_detector),
    )


def _fit_candidate_ood_detector(inputs: ExportInputs, candidate: ExportCandidate) -> OodDetector:
    """Fit the detector to the features of the selected ONNX file, which quantization changes."""
    images = inputs.data.store.images
    training_indices = inputs.training_indices[:MAX_OOD_FITTING_IMAGES]
    training_outputs = inputs.onnx_evaluator.compute_outputs(
        candidate.onnx_path, training_indices, "Extracting training features"
    )
    validation = candidate.validation
    return fit_ood_detector(
        images[training_indices],
        training_outputs.features,
        validation.outputs.features,
        compute_gradient_descriptors(images, validation.predictions.indices),
    )


def _summarize_split(
    split_name: str, evaluation: OnnxEvaluation, ood_detector: OodDetector
) -> SplitSummary:
    predictions = evaluation.predictions
    if predictions.leaked_count:
        logger.warning(
            "%s images of the %s are excluded from evaluation: the model was trained on them or "
            "on their groups.",
            f"{predictions.leaked_count:,}",
            SPLIT_DISPLAY_NAMES[split_name],
        )
    descriptors = compute_gradient_descriptors(predictions.store.images, predictions.indices)
    ood_mask = ood_detector.is_out_of_distribution(evaluation.outputs.features, descriptors)
    return summarize_predictions(predictions, ood_mask)
