"""The `register` stage: register the candidate, and promote it if it beats the champion."""

import logging
from functools import partial

from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion

from evenscan.config.recipes import SMOKE_SUFFIX
from evenscan.config.schema import Params
from evenscan.data.splits import HOLDOUT, VALIDATION
from evenscan.evaluation.acceptance import (
    CHANCE_SIGNIFICANCE_LEVEL,
    compute_chance_p_value,
    find_failed_criteria,
)
from evenscan.evaluation.promotion import PromotionDecision, decide_promotion
from evenscan.evaluation.registration import RegistrationDecision
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.audit import load_audit_result
from evenscan.pipeline.artifacts.classifier import load_training_summary
from evenscan.pipeline.artifacts.data import load_experiment_data, load_patient_key
from evenscan.pipeline.artifacts.package import load_candidate_lineage, load_package_summary
from evenscan.pipeline.artifacts.split_predictions import load_split_predictions
from evenscan.pipeline.champion_directory import (
    restore_registry_champion,
    sync_champion_directory,
    was_replaced_by,
)
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run
from evenscan.pipeline.model_card import render_candidate_card
from evenscan.pipeline.registered_models import load_registered_model, open_registered_model
from evenscan.pipeline.registration_stamp import is_dvc_experiment, write_registration_stamp
from evenscan.tracking.client import open_client
from evenscan.tracking.model_directory import read_package_hash
from evenscan.tracking.registry import PACKAGE_HASH_TAG, PHANTOM_TAG, Registry
from evenscan.utils.records import dump_records, write_json

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write reports/registration.json and update models/champion. Running it again is harmless."""
    project_root = paths.get_project_root()
    registry = Registry(open_client(project_root), params.data.name)
    registry.claim_name(load_patient_key().project_id)

    with FileLock(project_root / paths.REGISTRY_LOCK):
        version = registry.get_version_by_hash(read_package_hash(paths.CANDIDATE))
        if version is None:
            version = _create_version(registry, stage_context)
        audit_result = load_audit_result()
        card = render_candidate_card(load_package_summary(), audit_result)
        audit_tags = {"audit": audit_result.finding.value, "audit_summary": audit_result.summary}
        registry.update_model_card(version, card, audit_tags)
        restore_registry_champion(registry)

        # Earlier decisions are final, so that a rerun never undoes a manual promotion.
        if registry.is_promotion_pending(version):
            blocking_reason = _get_reason_not_to_promote(params)
            if blocking_reason:
                registry.record_decision(version, RegistrationDecision.REGISTERED, blocking_reason)
            else:
                compare_with = partial(_compare_with_champion, stage_context, registry, version)
                registry.promote_if_better(version, compare_with)
        sync_champion_directory(registry, updated_version=version)

    registration = registry.get_registration(version)
    output_path = stage_context.get_output_path(paths.REGISTRATION)
    write_json(output_path, registration)
    write_registration_stamp(output_path.read_bytes())
    logger.info(
        "%s version %d: %s. %s",
        registration.name,
        registration.version,
        registration.decision,
        registration.reason,
    )


def _create_version(registry: Registry, stage_context: StageContext) -> ModelVersion:
    """Log the candidate's parameters and metrics to a run, and register it from that run."""
    store = load_experiment_data().store
    training_summary = load_training_summary()
    package_summary = load_package_summary()
    with start_stage_run(stage_context, registry.name, store) as run_logger:
        arm_params = dump_records(training_summary.arm_config)
        run_logger.log_params(arm_params | dump_records(training_summary.train_config))
        run_logger.log_metrics(
            {
                VALIDATION: package_summary.validation.metrics,
                HOLDOUT: package_summary.holdout.metrics,
            }
        )
        tags = {
            "arm": training_summary.arm_name,
            "data_hash": store.data_hash,
            PHANTOM_TAG: run_logger.tags["phantom"],
            "precision": package_summary.precision.value,
        }
        lineage_path = paths.CANDIDATE_RECORD / paths.LINEAGE_FILE_NAME
        return registry.create_version(run_logger.run_id, paths.CANDIDATE, lineage_path, tags)


def _get_reason_not_to_promote(params: Params) -> str | None:
    """Return why the candidate may not challenge the champion, or None if it may."""
    if is_dvc_experiment():
        return "A DVC experiment is never promoted."
    if params.register_.promote == "manual":
        return "register.promote is manual."
    data = load_experiment_data()
    metrics = load_package_summary().validation.metrics
    checkpoint_scores = load_training_summary().selected_checkpoint.scores
    failed_criteria = find_failed_criteria(
        params.register_.accept, checkpoint_scores, metrics, data.rare_class
    )
    if failed_criteria:
        return f"It fails register.accept: {'; '.join(failed_criteria)}."
    if params.data.name.endswith(SMOKE_SUFFIX):  # barely trained, but it must exercise promotion
        return None

    store = data.store
    table = load_split_predictions(VALIDATION, store.class_names)
    p_value = compute_chance_p_value(
        table.y_true, table.y_pred, store.get_group_indices(table.indices), store.is_multi_label
    )
    if p_value > CHANCE_SIGNIFICANCE_LEVEL:
        return (
            f"Its balanced accuracy on {len(table):,} validation images, "
            f"{metrics.balanced_accuracy:.3f}, is not significantly above chance "
            f"(p = {p_value:.3f}; the maximum is {CHANCE_SIGNIFICANCE_LEVEL}). "
            "Train longer or on more images, or override this with `evenscan promote`."
        )
    return None


def _compare_with_champion(
    stage_context: StageContext,
    registry: Registry,
    version: ModelVersion,
    champion_version: ModelVersion,
) -> PromotionDecision:
    # A new registry has no record of a rollback, which a comparison could undo.
    if was_replaced_by(version.tags[PACKAGE_HASH_TAG], champion_version):
        reason = (
            f"It was the champion before, and version {champion_version.version} replaced it. "
            f"`evenscan promote {version.version}` reverts that."
        )
        return PromotionDecision(should_promote=False, reason=reason)
    challenger = load_registered_model(version, paths.CANDIDATE, load_candidate_lineage())
    data = load_experiment_data()
    with open_registered_model(registry, champion_version) as champion:
        return decide_promotion(challenger, champion, data, stage_context.checkpoint)
