"""The `compare` stage: compare each arm with the baseline on their out-of-fold predictions."""

import logging

from evenscan.compute.run_logger import RunLogger
from evenscan.config.schema import Params
from evenscan.evaluation.comparison import compare_out_of_fold_predictions
from evenscan.evaluation.records import Comparison
from evenscan.pipeline.artifacts.comparison import save_comparison
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.out_of_fold import load_out_of_fold_predictions
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write data/comparison.json, which is empty if cross-validation is disabled."""
    data = load_experiment_data()
    out_of_fold = load_out_of_fold_predictions(data.store.class_names)
    if out_of_fold is None:
        save_comparison(stage_context, None)
        return
    comparison = compare_out_of_fold_predictions(out_of_fold, data, params.compare)
    save_comparison(stage_context, comparison)
    with start_stage_run(stage_context, params.data.name, data.store) as run_logger:
        _log_comparison(run_logger, comparison)


def _log_comparison(run_logger: RunLogger, comparison: Comparison) -> None:
    run_logger.log_params(comparison.model_dump(exclude={"rare_class", "arms"}))
    for arm_name, arm in comparison.arms.items():
        run_logger.log_metrics({arm_name: arm.model_dump(include={"scores", "differences"})})
    for arm_name, arm in comparison.compared_arms.items():
        run_logger.set_tag(f"verdict.{arm_name}", arm.verdict)
        difference = arm.differences.macro_f1
        logger.info(
            "%s vs. %s: %s (macro-F1 difference %+.3f, 95%% CI %+.3f to %+.3f)",
            arm_name,
            comparison.baseline,
            arm.verdict,
            difference.value,
            difference.low,
            difference.high,
        )
