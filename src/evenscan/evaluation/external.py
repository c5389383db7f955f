"""Evaluate a packaged model on an external dataset."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenscan.data.datasets import Indices
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.errors import UserError
from evenscan.evaluation.bootstrap import compute_confidence_intervals
from evenscan.evaluation.evaluator import Evaluator
from evenscan.evaluation.external_store import ExternalDataset
from evenscan.evaluation.records import (
    ClassificationMetrics,
    ClassIntervals,
    ExclusionCounts,
    ExternalClassMetrics,
    ExternalEvaluation,
    ExternalMetrics,
)
from evenscan.evaluation.served_predictions import ServedPredictions, ServedPredictor
from evenscan.inference.predictor import PredictionRow
from evenscan.utils.cpu_count import get_available_cpu_count
from evenscan.utils.progress import track_progress

FILES_PER_CHUNK = 64


@dataclass(frozen=True)
class ExclusionPolicy:
    """Which external images are not evaluated.

    Attributes:
        training_lineage: The model's lineage. Its images and patients are always excluded.
        project_lineage: All of the project's images, without patients. Duplicates of them do not
            leak unless the model was trained on them, but they are not external data either.
        excludes_project_images: Whether those duplicates are excluded, or only counted.
    """

    training_lineage: Lineage
    project_lineage: Lineage
    patient_key: PatientKey
    excludes_project_images: bool

    @property
    def excluded_lineage(self) -> Lineage:
        """The union of the lineages whose images are excluded."""
        if self.excludes_project_images:
            return self.training_lineage | self.project_lineage
        return self.training_lineage


def check_patient_sites(external_images: pd.DataFrame, project_images: pd.DataFrame) -> None:
    """With `ingest.patients_within_site`, reject patient IDs that can match no training patient.

    Both arguments have the columns of `ImageStore.index`.

    Raises:
        UserError: If an external patient has no site, although the project's patients have sites.
    """
    external_sites = external_images["site"][external_images["patient"] != ""]
    project_sites = project_images["site"][project_images["patient"] != ""]
    missing_site_count = (external_sites == "").sum()
    if missing_site_count and (project_sites != "").any():
        raise UserError(
            f"ingest.patients_within_site is true, but {missing_site_count:,} images have a "
            "patient ID and no site, so they cannot be matched with the training patients. Give "
            "the source a site column, or add --other-patients if it has none of those patients."
        )


def evaluate_external_dataset(
    predictor: ServedPredictor, dataset: ExternalDataset, policy: ExclusionPolicy
) -> ExternalEvaluation:
    """Predict the images that `policy` does not exclude, and compute their metrics.

    Raises:
        NoUnseenImagesError: If every image of some class is excluded.
        UserError: If the package's decoder rejects a file.
    """
    store = dataset.store
    evaluator = Evaluator(store, policy.excluded_lineage, policy.patient_key)
    indices = evaluator.get_evaluation_indices(np.arange(len(store.table)))
    excluded_count = len(store.table) - len(indices)
    rows = _predict_files(predictor, dataset, indices)
    predictions = ServedPredictions.from_rows(store, indices, rows)

    overall_metrics = predictions.compute_metrics()
    intervals = compute_confidence_intervals(predictions)
    is_project_duplicate = policy.project_lineage.has_duplicate(store.table)
    metrics = ExternalMetrics(
        image_count=overall_metrics.image_count,
        accuracy=overall_metrics.accuracy,
        balanced_accuracy=overall_metrics.balanced_accuracy,
        macro_f1=overall_metrics.macro_f1,
        intervals=intervals.headline,
        warning_rates=predictions.compute_warning_rates(),
        per_class=_compute_class_metrics(predictions, overall_metrics, intervals.per_class),
        project_duplicate_count=int(is_project_duplicate[indices].sum()),
        exclusion_counts=_count_exclusions(dataset, policy, is_project_duplicate, excluded_count),
    )
    return ExternalEvaluation(
        metrics=metrics, unknown_label_counts=dataset.label_mismatches.unknown_label_counts
    )


def _predict_files(
    predictor: ServedPredictor, dataset: ExternalDataset, indices: Indices
) -> list[PredictionRow]:
    """Decode and predict the original files of `indices` with the package's own code."""

    def decode_file(file_name: str) -> object:
        try:
            return predictor.decode_image(dataset.source.read_bytes(file_name))
        except UserError as error:
            raise UserError(
                f"The model's package cannot read {dataset.source.get_display_path(file_name)}: "
                f"{error}. Its server would reject that file too. Remove or convert it."
            ) from error

    file_names = [dataset.file_names[index] for index in indices]
    rows: list[PredictionRow] = []
    with (
        ThreadPoolExecutor(get_available_cpu_count()) as executor,
        track_progress("Predicting") as on_progress,
    ):
        for start in range(0, len(file_names), FILES_PER_CHUNK):
            images = executor.map(decode_file, file_names[start : start + FILES_PER_CHUNK])
            rows += predictor.predict(list(images))
            on_progress(len(rows), len(file_names))
    return rows


def _compute_class_metrics(
    predictions: ServedPredictions,
    metrics: ClassificationMetrics,
    class_intervals: dict[str, ClassIntervals],
) -> dict[str, ExternalClassMetrics]:
    class_names = predictions.store.class_names
    aurocs = predictions.compute_class_aurocs()
    confusion_matrix = predictions.confusion_matrix.tolist()
    per_class = {}
    for class_index, class_name in enumerate(class_names):
        is_in_class = predictions.y_true[:, class_index]
        if not is_in_class.any():
            continue
        per_class[class_name] = ExternalClassMetrics(
            image_count=int(is_in_class.sum()),
            recall=metrics.per_class[class_name].recall,
            recall_interval=class_intervals[class_name].recall,
            auroc=aurocs.get(class_name),
            predicted_counts=dict(zip(class_names, confusion_matrix[class_index], strict=True)),
            warning_rates=predictions.select_subset(is_in_class).compute_warning_rates(),
        )
    return per_class


def _count_exclusions(
    dataset: ExternalDataset,
    policy: ExclusionPolicy,
    is_project_duplicate: NDArray[np.bool],
    excluded_count: int,
) -> ExclusionCounts:
    """Attribute each of the `excluded_count` images to the first reason that applies to it."""
    images = dataset.store.table
    is_training_duplicate = policy.training_lineage.has_duplicate(images)
    has_training_patient = policy.training_lineage.has_patient(images, policy.patient_key)
    is_in_training_lineage = is_training_duplicate | has_training_patient
    project_duplicate_count = 0
    if policy.excludes_project_images:
        project_duplicate_count = int((is_project_duplicate & ~is_in_training_lineage).sum())
    directly_excluded_count = int(is_in_training_lineage.sum()) + project_duplicate_count
    return ExclusionCounts(
        training_duplicates=int(is_training_duplicate.sum()),
        same_patient_id=int((has_training_patient & ~is_training_duplicate).sum()),
        project_duplicates=project_duplicate_count,
        same_group=excluded_count - directly_excluded_count,
        no_class=dataset.label_mismatches.no_class_count,
        several_classes=dataset.label_mismatches.several_classes_count,
    )
