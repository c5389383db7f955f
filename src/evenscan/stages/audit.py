"""The `audit` stage: look for shortcuts and label errors in the data and the packaged model."""

import logging

from evenscan.audit.runner import AuditInputs, run_audit
from evenscan.config.schema import Params
from evenscan.data.audit_metadata import AuditMetadata
from evenscan.data.splits import HOLDOUT, VALIDATION
from evenscan.inference.predictor import Predictor
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.audit import save_audit_result
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.out_of_fold import load_out_of_fold_predictions
from evenscan.pipeline.artifacts.package import load_candidate_lineage
from evenscan.pipeline.artifacts.split_predictions import load_split_predictions
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run
from evenscan.tracking.model_directory import get_data_directory

logger = logging.getLogger(__name__)

LOGGED_TRIAL_METRICS = {"accuracy", "macro_f1", "auroc"}


def run(params: Params, stage_context: StageContext) -> None:
    """Write reports/audit.json."""
    inputs = _load_audit_inputs()
    audit_result = run_audit(inputs, params.audit, stage_context.checkpoint)
    save_audit_result(stage_context, audit_result)
    with start_stage_run(stage_context, params.data.name, inputs.data.store) as run_logger:
        run_logger.set_tag("audit", audit_result.finding)
        for trial_name, trial in audit_result.trials.items():
            run_logger.log_metrics({trial_name: trial.model_dump(include=LOGGED_TRIAL_METRICS)})
    logger.info("Shortcut audit: %s. %s", audit_result.finding, audit_result.summary)


def _load_audit_inputs() -> AuditInputs:
    data = load_experiment_data()
    class_names = data.store.class_names
    return AuditInputs(
        data=data,
        metadata=AuditMetadata(paths.AUDIT_METADATA),
        predictor=Predictor(get_data_directory(paths.CANDIDATE)),
        lineage=load_candidate_lineage(),
        validation_predictions=load_split_predictions(VALIDATION, class_names),
        holdout_predictions=load_split_predictions(HOLDOUT, class_names),
        out_of_fold=load_out_of_fold_predictions(class_names),
    )
