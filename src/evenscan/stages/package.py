"""The `package` stage: export the classifier, evaluate the export, and write an MLflow model."""

from pathlib import Path

from ruamel.yaml import YAML

from evenscan.config.schema import Params
from evenscan.data.splits import HOLDOUT, VALIDATION
from evenscan.evaluation.config import PackageConfig
from evenscan.experiments.records import TrainingSummary
from evenscan.export.exported_model import export_classifier, summarize_exported_model
from evenscan.export.inputs import ExportInputs
from evenscan.export.onnx_export import load_classifier
from evenscan.export.records import PackageSummary
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.classifier import (
    get_classifier_weights_path,
    load_classifier_lineage,
    load_training_summary,
)
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.out_of_fold import load_out_of_fold_predictions
from evenscan.pipeline.artifacts.package import save_candidate_record
from evenscan.pipeline.artifacts.split_predictions import save_split_predictions
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.model_card import render_candidate_card
from evenscan.tracking.model_directory import MODEL_CARD_FILE_NAME, RECIPE_FILE_NAME
from evenscan.tracking.model_package import write_model_package


def run(params: Params, stage_context: StageContext) -> None:
    """Write models/candidate and models/candidate-record."""
    training_summary = load_training_summary()
    inputs = _load_export_inputs(training_summary, params.package, stage_context)
    exported_model = export_classifier(inputs, params.data.name)
    candidate = exported_model.candidate

    package_directory = stage_context.get_output_path(paths.CANDIDATE)
    model_name = write_model_package(
        package_directory, candidate.onnx_path, exported_model.ood_detector, exported_model.metadata
    )
    summary = summarize_exported_model(exported_model, model_name, params.package.rule)
    model_card = render_candidate_card(summary, None)  # the audit runs after this stage
    (package_directory / MODEL_CARD_FILE_NAME).write_text(model_card, encoding="utf-8")
    _write_recipe(package_directory / RECIPE_FILE_NAME, params, training_summary, summary)

    record_directory = stage_context.get_output_path(paths.CANDIDATE_RECORD)
    save_candidate_record(record_directory, summary)
    evaluations = {VALIDATION: candidate.validation, HOLDOUT: exported_model.holdout}
    for split_name, evaluation in evaluations.items():
        save_split_predictions(record_directory, split_name, evaluation.predictions.to_table())


def _load_export_inputs(
    training_summary: TrainingSummary, config: PackageConfig, stage_context: StageContext
) -> ExportInputs:
    data = load_experiment_data()
    class_names = data.store.class_names
    classifier_config = training_summary.arm_config.classifier
    model = load_classifier(
        get_classifier_weights_path(),
        classifier_config,
        class_count=len(class_names),
        image_size=training_summary.train_config.size,
    )
    out_of_fold = None
    if config.operating_point.label:
        out_of_fold = load_out_of_fold_predictions(class_names)
    if out_of_fold is not None:
        out_of_fold = out_of_fold.select_arm(training_summary.arm_name)
    return ExportInputs(
        model=model,
        network_name=classifier_config.network,
        lineage=load_classifier_lineage(),
        data=data,
        out_of_fold=out_of_fold,
        config=config,
        work_directory=stage_context.work_directory,
        checkpoint=stage_context.checkpoint,
    )


def _write_recipe(
    path: Path, params: Params, training_summary: TrainingSummary, summary: PackageSummary
) -> None:
    """Write the overrides of params.yaml with which the `retrain` recipe rebuilds this model."""
    operating_point = summary.operating_point
    needs_crossval = operating_point is not None and operating_point.uses_out_of_fold
    packaging_overrides = {
        "data": params.data.model_dump(mode="json"),
        "crossval": {"enabled": needs_crossval},
        "package": params.package.model_dump(mode="json"),
    }
    YAML(typ="safe").dump(training_summary.recipe | packaging_overrides, path)
