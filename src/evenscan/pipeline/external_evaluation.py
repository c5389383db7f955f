"""Evaluate a registered model of this project on an external source, and log the result."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion

from evenscan.config.io import load_params, read_yaml_mapping
from evenscan.config.recipes import compose_params, derive_model_name
from evenscan.data.config import IngestConfig
from evenscan.data.lineage import Lineage
from evenscan.data.store import ImageStore
from evenscan.errors import UserError
from evenscan.evaluation.external import (
    ExclusionPolicy,
    check_patient_sites,
    evaluate_external_dataset,
)
from evenscan.evaluation.external_store import build_external_dataset, parse_label_mappings
from evenscan.evaluation.promotion import RegisteredModel
from evenscan.evaluation.records import ExternalEvaluation
from evenscan.inference.predictor import ModelMetadata
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.data import load_patient_key
from evenscan.pipeline.registered_models import open_registered_model
from evenscan.tracking.client import open_client
from evenscan.tracking.model_directory import get_data_directory, read_package_hash
from evenscan.tracking.registry import CHAMPION_ALIAS, Registry
from evenscan.tracking.runs import BufferedMlflowClient

MODEL_URI_PATTERN = re.compile(r"models:/(?P<name>\w[\w.-]*)(?P<reference>[@/]\w+)")


@dataclass(frozen=True)
class EvaluationRequest:
    """The arguments of `evenscan evaluate`.

    Attributes:
        source: The external directory, archive or manifest.
        model: A `models:/` URI or a model directory. None selects the project's champion.
        label_mappings: `OLD=NEW` pairs that rename the source's labels.
        assignments: `KEY=VALUE` overrides of params.yaml.
        has_other_patients: Whether the source's patient IDs are unrelated to the project's, so
            that equal IDs exclude no image.
        excludes_project_images: Whether to exclude duplicates of any image of the project.
    """

    source: str
    model: str | None
    label_mappings: Sequence[str]
    assignments: Sequence[str]
    has_other_patients: bool
    excludes_project_images: bool


@dataclass(frozen=True)
class EvaluatedModel:
    """A registered model version and its external evaluation."""

    version: int
    metadata: ModelMetadata
    evaluation: ExternalEvaluation


def run_external_evaluation(request: EvaluationRequest) -> EvaluatedModel:
    """Evaluate the requested model, and log the result as an MLflow run."""
    project_model_name = load_params(paths.PARAMS).data.name
    champion_uri = f"models:/{project_model_name}@{CHAMPION_ALIAS}"
    registry, version = _find_model_version(request.model or champion_uri)
    with open_registered_model(registry, version) as model:
        ingest_config = build_ingest_config(request, model.metadata)
        evaluation = _evaluate_model(request, model, ingest_config)
    evaluated_model = EvaluatedModel(model.version, model.metadata, evaluation)
    _log_evaluation(registry.name, request, ingest_config, evaluated_model)
    return evaluated_model


def _evaluate_model(
    request: EvaluationRequest, model: RegisteredModel, ingest_config: IngestConfig
) -> ExternalEvaluation:
    if model.lineage is None:
        raise UserError(
            f"The lineage of version {model.version} is lost, so its training images cannot be "
            "excluded. Choose another version with --model."
        )
    policy = _build_exclusion_policy(request, model.lineage)

    # The system's temporary directory is often small and often shared, so use the project's.
    private_directory = paths.get_project_root() / paths.PATIENT_KEY.parent
    with tempfile.TemporaryDirectory(dir=private_directory) as store_directory:
        dataset = build_external_dataset(
            ingest_config, model.metadata.class_names, Path.cwd(), Path(store_directory)
        )
        if ingest_config.patients_within_site and not request.has_other_patients:
            check_patient_sites(dataset.store.index, ImageStore(paths.STORE).index)
        return evaluate_external_dataset(model.predictor, dataset, policy)


def _find_model_version(model: str) -> tuple[Registry, ModelVersion]:
    """Resolve a `models:/` URI or a model directory to a registered version.

    A directory is looked up by its package hash, since only the registry has a model's lineage.
    """
    match = MODEL_URI_PATTERN.fullmatch(model)
    if match:
        registered_name = match["name"]
        reference = match["reference"]
    else:
        reference = read_package_hash(Path(model))
        metadata = ModelMetadata.load(get_data_directory(Path(model)))
        registered_name, _, _ = metadata.model_name.partition("/")
    registry = Registry(open_client(paths.get_project_root()), registered_name)
    return registry, registry.find_version(reference)


def build_ingest_config(request: EvaluationRequest, metadata: ModelMetadata) -> IngestConfig:
    """Configure reading the whole source, at the model's image size and with its label mode."""
    # A new source resets this key, but the lineage matches only patient IDs hashed in the same way.
    patients_within_site = load_params(paths.PARAMS).ingest.patients_within_site
    assignments = [
        "ingest.max_per_class=null",
        f"ingest.patients_within_site={json.dumps(patients_within_site)}",
        *request.assignments,
        f"ingest.size={metadata.image_size}",
    ]
    params = compose_params(read_yaml_mapping(paths.PARAMS), None, request.source, assignments)
    renames = parse_label_mappings(request.label_mappings, metadata.class_names)
    return params.ingest.model_copy(
        update={
            "labels": params.ingest.labels | renames,
            "multi_label": metadata.decision_rule.is_multi_label,
        }
    )


def _build_exclusion_policy(request: EvaluationRequest, lineage: Lineage) -> ExclusionPolicy:
    patient_key = load_patient_key()
    if request.has_other_patients:
        lineage = lineage.drop_patients()
    if not lineage.is_readable_with(patient_key):
        raise UserError(
            f"The model's patients were recorded with a different {paths.PATIENT_KEY}. Copy that "
            "file from the project that trained the model, or add --other-patients if the source "
            "contains none of its patients."
        )
    if not paths.STORE.exists():
        raise UserError(
            f"{paths.STORE} is missing, and is needed to detect duplicates of the project's "
            "images. Run `dvc pull`."
        )
    project_lineage = Lineage.from_images(ImageStore(paths.STORE).index, patient_key)
    return ExclusionPolicy(
        training_lineage=lineage,
        project_lineage=project_lineage.drop_patients(),
        patient_key=patient_key,
        excludes_project_images=request.excludes_project_images,
    )


def _log_evaluation(
    experiment_name: str,
    request: EvaluationRequest,
    ingest_config: IngestConfig,
    model: EvaluatedModel,
) -> None:
    metrics = model.evaluation.metrics
    recalls = {name: class_metrics.recall for name, class_metrics in metrics.per_class.items()}
    client = BufferedMlflowClient(paths.get_project_root(), experiment_name)
    run_name = f"evaluate {derive_model_name(request.source, [], {})}"
    with client.start_run(
        run_name, stage="evaluate", version=str(model.version), model=model.metadata.model_name
    ) as run_logger:
        run_logger.log_params(
            {
                "labels": json.dumps(ingest_config.labels),
                "other_patients": request.has_other_patients,
            }
        )
        run_logger.log_metrics(
            {
                "images": metrics.image_count,
                "warnings": metrics.warning_rates,
                "left_out": metrics.exclusion_counts,
                "recall": recalls,
            }
        )
        run_logger.log_json("scores.json", metrics)
