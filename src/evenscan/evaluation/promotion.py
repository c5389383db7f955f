"""Decide whether a challenger model replaces the champion."""

from dataclasses import dataclass

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.result_cache import ResultCache
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage
from evenscan.data.splits import VALIDATION
from evenscan.evaluation.bootstrap import bootstrap_confusion_counts
from evenscan.evaluation.evaluator import Evaluator, NoUnseenImagesError, Predictions
from evenscan.evaluation.metrics import Values, compute_aggregate_metrics
from evenscan.evaluation.served_predictions import (
    ServedPredictions,
    ServedPredictor,
    predict_stored_images,
)
from evenscan.inference.predictor import ModelMetadata

# The challenger's macro-F1 must be higher in more than this fraction of the resamples.
WIN_RATE_THRESHOLD = 0.5


@dataclass(frozen=True)
class PromotionDecision:
    """Whether to promote the challenger, and the reason in a few sentences."""

    should_promote: bool
    reason: str


@dataclass(frozen=True)
class RegisteredModel:
    """A model version of the registry, with the lineage of its training data.

    Attributes:
        predictor: Runs the code in the version's package.
        lineage: None if the version was restored from a package whose lineage is lost.
    """

    version: int
    metadata: ModelMetadata
    predictor: ServedPredictor
    lineage: Lineage | None


def decide_promotion(
    challenger: RegisteredModel,
    champion: RegisteredModel,
    data: ExperimentData,
    checkpoint: CheckpointManager,
) -> PromotionDecision:
    """Compare two models, as they are served, on the validation images that neither was trained on.

    The challenger is not promoted if the two cannot be compared.

    Args:
        challenger: The model that was trained on `data`.
        champion: The current champion.
        data: Provides the validation set.
        checkpoint: Stores the predictions, so that an interrupted comparison resumes.
    """
    incompatibility = _find_incompatibility(challenger, champion, data)
    if incompatibility is not None:
        return _reject_incomparable(challenger, champion, incompatibility)
    if champion.lineage is None or challenger.lineage is None:
        return _reject_incomparable(challenger, champion, "The lineage of one of them is lost.")
    evaluator = Evaluator(data.store, champion.lineage | challenger.lineage, data.patient_key)
    try:
        indices = evaluator.get_evaluation_indices(data.splits.get_indices(VALIDATION))
    except NoUnseenImagesError as error:
        return _reject_incomparable(challenger, champion, str(error))

    def evaluate_model(model: RegisteredModel) -> Predictions:
        # The champion's lineage determines the images, so the cache name includes it.
        cache_name = f"{model.metadata.model_name} against {champion.metadata.model_name}"
        row_chunks = ResultCache(checkpoint, cache_name).map_chunks(
            lambda chunk: predict_stored_images(model.predictor, data.store.images[chunk]), indices
        )
        rows = [row for row_chunk in row_chunks for row in row_chunk]
        return ServedPredictions.from_rows(data.store, indices, rows)

    has_operating_point = any(
        model.metadata.decision_rule.operating_class_index is not None
        for model in (challenger, champion)
    )
    return compare_with_champion(
        evaluate_model(challenger), evaluate_model(champion), data.rare_class, has_operating_point
    )


def _find_incompatibility(
    challenger: RegisteredModel, champion: RegisteredModel, data: ExperimentData
) -> str | None:
    """Return a sentence on why the champion cannot be evaluated on `data`, or None if it can."""
    metadata = champion.metadata
    image_size = challenger.metadata.image_size
    if metadata.class_names != data.store.class_names:
        return f"The champion has the classes {metadata.class_names}, not {data.store.class_names}."
    if metadata.decision_rule.is_multi_label != data.store.is_multi_label:
        return "Only one of the two models is multi-label."
    if metadata.image_size != image_size:
        return f"The champion has ingest.size={metadata.image_size}, not {image_size}."
    if champion.lineage is not None and not champion.lineage.is_readable_with(data.patient_key):
        return "The champion's patients were recorded with a different patient.key file."
    return None


def _reject_incomparable(
    challenger: RegisteredModel, champion: RegisteredModel, cause: str
) -> PromotionDecision:
    reason = (
        f"It cannot be compared with the champion, version {champion.version}. {cause} "
        "Change data.name to register it as a separate model, or run "
        f"`evenscan promote {challenger.version}`."
    )
    return PromotionDecision(should_promote=False, reason=reason)


def compare_with_champion(
    challenger: Predictions,
    champion: Predictions,
    rare_class: str,
    has_operating_point: bool = False,
) -> PromotionDecision:
    """Compare two models' predictions for the same images.

    The challenger is promoted if its macro-F1 is higher in most paired bootstrap resamples, and
    its recall of `rare_class` is not lower. A tie keeps the champion. If either model
    `has_operating_point`, the reason says so.
    """
    win_rate = float((_bootstrap_macro_f1(challenger) > _bootstrap_macro_f1(champion)).mean())
    challenger_metrics = challenger.compute_metrics()
    champion_metrics = champion.compute_metrics()
    challenger_recall = challenger_metrics.per_class[rare_class].recall
    champion_recall = champion_metrics.per_class[rare_class].recall

    should_promote = False
    if win_rate <= WIN_RATE_THRESHOLD:
        conclusion = "It does not outperform the champion"
    elif challenger_recall < champion_recall:
        conclusion = "It has lower recall of the rare class than the champion"
    else:
        conclusion = "It outperforms the champion"
        should_promote = True
    if has_operating_point:
        conclusion += ", each at its own operating point"

    reason = (
        f"{conclusion}. On {len(challenger.indices):,} validation images that neither was trained "
        f"on, macro-F1 is {challenger_metrics.macro_f1:.3f} vs. {champion_metrics.macro_f1:.3f}, "
        f"and higher in {win_rate:.0%} of paired bootstrap resamples; "
        f"{rare_class} recall is {challenger_recall:.3f} vs. {champion_recall:.3f}."
    )
    return PromotionDecision(should_promote, reason)


def _bootstrap_macro_f1(predictions: Predictions) -> Values:
    return compute_aggregate_metrics(bootstrap_confusion_counts(predictions)).macro_f1
