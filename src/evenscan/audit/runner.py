"""Run the whole audit of a packaged model: shortcut trials, slices and label issues."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenscan.audit import probes
from evenscan.audit.label_issues import FlaggedImage, find_confident_errors, find_label_issues
from evenscan.audit.records import (
    SITE_COLUMN,
    AuditResult,
    AuditTrial,
    ExplainedImage,
    get_column_trial_name,
)
from evenscan.audit.shortcuts import detect_shortcuts
from evenscan.audit.slices import bin_column_values, compute_slice_metrics
from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.audit_metadata import AuditMetadata
from evenscan.data.datasets import ImageDataset, Indices
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage
from evenscan.data.splits import TRAINING, VALIDATION
from evenscan.evaluation.config import AuditConfig
from evenscan.evaluation.evaluator import Evaluator, PredictFn, Predictions, make_resumable
from evenscan.evaluation.prediction_tables import OutOfFoldPredictions, PredictionTable
from evenscan.evaluation.thresholds import fit_decision_rule
from evenscan.inference.decision_rule import Probabilities, format_labels
from evenscan.inference.heatmap import render_heatmap
from evenscan.inference.predictor import Predictor
from evenscan.utils.subsampling import take_first_per_class

FILL_IMAGE_SAMPLE_SIZE = 500  # the training images whose median replaces occluded pixels


@dataclass(frozen=True)
class AuditInputs:
    """A packaged model, the data that it was trained on, and its stored predictions.

    Attributes:
        metadata: The lung masks, metadata columns and annotation flags of `data.store`.
        lineage: The model's training images, which are never evaluated.
        out_of_fold: The predictions of all arms, or None if cross-validation was disabled.
    """

    data: ExperimentData
    metadata: AuditMetadata
    predictor: Predictor
    lineage: Lineage
    validation_predictions: PredictionTable
    holdout_predictions: PredictionTable
    out_of_fold: OutOfFoldPredictions | None


@dataclass(frozen=True)
class _TrialSample:
    """The images that the trials use: at most `audit.max_images` per class of each split."""

    training: ImageDataset
    validation_indices: Indices
    evaluator: Evaluator


def run_audit(
    inputs: AuditInputs, config: AuditConfig, checkpoint: CheckpointManager
) -> AuditResult:
    """Look for shortcuts in the data and the model, and for images that a person should review.

    The trials use the validation set. Only the slices also include the test set. `checkpoint`
    stores the logits of the occlusion trials, so that an interrupted audit resumes.
    """
    validation = _restore_predictions(inputs, [inputs.validation_predictions])
    validation_and_holdout = _restore_predictions(
        inputs, [inputs.validation_predictions, inputs.holdout_predictions]
    )
    columns = _bin_metadata_columns(inputs)
    sample = _select_trial_sample(inputs, config.max_images)
    sampled_validation = validation.select_subset(
        np.isin(validation.indices, sample.validation_indices)
    )
    trials = _run_probe_trials(inputs.data, sample, columns, config.frame)
    trials |= _run_occlusion_trials(inputs, sampled_validation, sample, config.frame, checkpoint)
    shortcuts = detect_shortcuts(trials)

    if inputs.out_of_fold is None:
        label_issues_split = VALIDATION
        label_predictions = validation
    else:
        # The mean over all arms and seeds keeps one model's errors from flagging a label.
        label_issues_split = TRAINING
        indices, probabilities = inputs.out_of_fold.compute_mean_probabilities()
        label_predictions = _apply_decision_rule(inputs, indices, probabilities)
    confident_errors = find_confident_errors(validation, config.pictures)
    label_issues = find_label_issues(label_predictions, config.pictures)

    return AuditResult(
        finding=shortcuts.finding,
        summary=shortcuts.summary,
        trials=shortcuts.trials,
        border_fraction=config.frame,
        slices={
            column_name: compute_slice_metrics(validation_and_holdout, values)
            for column_name, values in columns.items()
        },
        confident_errors=[_explain_image(inputs, image) for image in confident_errors],
        label_issues=[_explain_image(inputs, image) for image in label_issues],
        label_issues_split=label_issues_split,
        burned_in_image_ids=list(
            inputs.data.store.table["id"][inputs.metadata.has_burned_in_annotation]
        ),
    )


def _restore_predictions(inputs: AuditInputs, tables: list[PredictionTable]) -> Predictions:
    table = PredictionTable.concatenate(tables)
    return _apply_decision_rule(inputs, table.indices, table.probabilities)


def _apply_decision_rule(
    inputs: AuditInputs, indices: Indices, probabilities: Probabilities
) -> Predictions:
    decision_rule = inputs.predictor.metadata.decision_rule
    return Predictions.from_probabilities(inputs.data.store, indices, probabilities, decision_rule)


def _bin_metadata_columns(inputs: AuditInputs) -> dict[str, "pd.Series[str]"]:
    """Return the binned values by column name.

    Every source has a site column, so it is omitted if it is constant. The user requested the
    other columns, so they are always kept.
    """
    columns = {}
    for column_name, values in inputs.metadata.columns.items():
        binned_values = bin_column_values(values, inputs.data.store.table["group"])
        if column_name != SITE_COLUMN or binned_values.nunique() > 1:
            columns[str(column_name)] = binned_values
    return columns


def _select_trial_sample(inputs: AuditInputs, max_images_per_class: int) -> _TrialSample:
    store = inputs.data.store
    splits = inputs.data.splits
    evaluator = Evaluator(store, inputs.lineage, inputs.data.patient_key)

    def subsample(indices: Indices) -> Indices:
        # The store is in hash order, so the first images of a class are a random sample.
        return take_first_per_class(indices, store.labels[indices], max_images_per_class)

    unseen_validation_indices = evaluator.get_evaluation_indices(splits.get_indices(VALIDATION))
    return _TrialSample(
        training=store.get_dataset(subsample(splits.get_indices(TRAINING))),
        validation_indices=subsample(unseen_validation_indices),
        evaluator=evaluator,
    )


def _run_probe_trials(
    data: ExperimentData,
    sample: _TrialSample,
    columns: Mapping[str, "pd.Series[str]"],
    border_fraction: float,
) -> dict[str, Predictions]:
    """Fit each probe on the training sample, and predict the validation sample."""
    # The sample caps each class, so the class frequencies come from the whole training set.
    whole_training_set = data.store.get_dataset(data.splits.get_indices(TRAINING))
    majority_probe = probes.fit_majority_probe(whole_training_set)
    trials: dict[str, Predictions] = {
        AuditTrial.MAJORITY_CLASS: sample.evaluator.evaluate(
            majority_probe, sample.validation_indices
        )
    }

    fitted_probes: dict[str, PredictFn] = {
        AuditTrial.BORDER_ONLY: probes.fit_border_probe(sample.training, border_fraction),
        AuditTrial.THUMBNAIL_ONLY: probes.fit_thumbnail_probe(sample.training),
    }
    for column_name, values in columns.items():
        trial_name = get_column_trial_name(column_name)
        fitted_probes[trial_name] = probes.fit_column_probe(sample.training, values)
    for trial_name, probe in fitted_probes.items():
        predictions = sample.evaluator.evaluate(probe, sample.validation_indices)
        trials[trial_name] = predictions.with_decision_rule(fit_decision_rule(predictions))
    return trials


def _run_occlusion_trials(
    inputs: AuditInputs,
    unoccluded: Predictions,
    sample: _TrialSample,
    border_fraction: float,
    checkpoint: CheckpointManager,
) -> dict[str, Predictions]:
    """Predict the images of `unoccluded` again with the border, center or lungs replaced."""
    store = inputs.data.store
    predictor = inputs.predictor
    image_size = store.images.shape[-1]
    border_mask = probes.make_border_mask(image_size, border_fraction)
    fill_indices = sample.training.indices[:FILL_IMAGE_SAMPLE_SIZE]
    fill_image = np.median(store.images[fill_indices], axis=0).astype(np.uint8)
    trials: dict[str, Predictions] = {AuditTrial.MODEL: unoccluded}

    def add_trial(
        trial: AuditTrial, indices: Indices, get_mask: Callable[[int], probes.PixelMask]
    ) -> None:
        predict = probes.wrap_with_occlusion(
            predictor.onnx_model.compute_logits, get_mask, fill_image
        )
        logits = make_resumable(predict, checkpoint, trial)(store.images, indices)
        trials[trial] = Predictions(store, indices, logits, predictor.metadata.decision_rule)

    add_trial(AuditTrial.BORDER_OCCLUDED, unoccluded.indices, lambda index: border_mask)
    add_trial(AuditTrial.CENTER_OCCLUDED, unoccluded.indices, lambda index: ~border_mask)

    has_lung_mask = inputs.metadata.has_mask[unoccluded.indices]
    if has_lung_mask.any():
        with_lung_mask = unoccluded.select_subset(has_lung_mask)
        if not has_lung_mask.all():  # the lung trial needs a reference on the same images
            trials[AuditTrial.MODEL_ON_MASKED_IMAGES] = with_lung_mask
        add_trial(
            AuditTrial.LUNGS_OCCLUDED,
            with_lung_mask.indices,
            lambda index: inputs.metadata.get_mask(index, image_size),
        )
    return trials


def _explain_image(inputs: AuditInputs, image: FlaggedImage) -> ExplainedImage:
    """Add the image's ID, its labels and the class activation map of the predicted class."""
    store = inputs.data.store
    predictor = inputs.predictor
    indices = np.array([image.index])
    outputs = predictor.onnx_model.compute_outputs(store.images, indices)
    heatmap = render_heatmap(
        outputs.activation_maps[0],
        image.predicted_class_index,
        predictor.metadata.heatmap_offset,
        store.is_multi_label,
    )
    return ExplainedImage(
        image_id=store.table["id"].iloc[image.index],
        label=format_labels(store.class_names, store.label_matrix[indices])[0],
        predicted_class=store.class_names[image.predicted_class_index],
        probability=image.probability,
        heatmap=heatmap,
    )
