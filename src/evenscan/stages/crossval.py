"""The `crossval` stage: cross-validate every arm with its tuned hyperparameters."""

import logging

from evenscan.config.schema import Params
from evenscan.experiments.arms import apply_search_results, resolve_arms
from evenscan.experiments.cross_validation import cross_validate_arms
from evenscan.experiments.records import CrossvalResult
from evenscan.pipeline.artifacts.crossval import save_crossval_results
from evenscan.pipeline.artifacts.out_of_fold import save_out_of_fold_predictions
from evenscan.pipeline.artifacts.search import load_search_results
from evenscan.pipeline.artifacts.training_inputs import load_training_inputs
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write data/crossval.json and data/out-of-fold.parquet, which are empty if disabled."""
    if not params.crossval.enabled:
        save_crossval_results(stage_context, {})
        save_out_of_fold_predictions(stage_context, None)
        return

    arms = resolve_arms(params.arms, params.classifier, params.balance)
    tuned_arms = apply_search_results(arms, load_search_results())
    inputs = load_training_inputs(params.compute, {arm.classifier.weights for arm in tuned_arms})
    with (
        start_stage_run(stage_context, params.data.name, inputs.data.store) as run_logger,
        stage_context.open_executor(params.compute) as executor,
    ):
        results, predictions = cross_validate_arms(
            tuned_arms,
            inputs,
            params.crossval,
            seed=params.seed,
            executor=executor,
            run_logger=run_logger,
        )

    save_crossval_results(stage_context, results)
    save_out_of_fold_predictions(stage_context, predictions)
    for arm_name, result in results.items():
        _report_result(arm_name, result)


def _report_result(arm_name: str, result: CrossvalResult) -> None:
    logger.info(
        "%s: macro-F1 %.3f out of fold, %.3f on the validation set",
        arm_name,
        result.out_of_fold_metrics.macro_f1,
        result.validation_metrics.macro_f1,
    )
    if result.leaked_count:
        logger.info(
            "%s: %s images were not evaluated, because they are in a model's training lineage.",
            arm_name,
            f"{result.leaked_count:,}",
        )
    if result.max_repeated_count:
        logger.warning(
            "%s: the synthetic pool is too small, so up to %s injected images are repeats. "
            "Raise pool.images.",
            arm_name,
            f"{result.max_repeated_count:,}",
        )
