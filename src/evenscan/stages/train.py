"""The `train` stage: choose the final arm, and train it on the whole training set."""

import logging
from typing import Any

from evenscan.config.schema import Params
from evenscan.experiments.arm_selection import select_final_arm
from evenscan.experiments.arms import Arm, apply_search_results, resolve_arms
from evenscan.experiments.model_selection import train_and_select_best
from evenscan.experiments.records import TrainingSummary
from evenscan.experiments.training_inputs import build_lineage, select_pool_scope
from evenscan.gan.records import GenerationConfig
from evenscan.pipeline.artifacts.classifier import save_classifier
from evenscan.pipeline.artifacts.crossval import load_crossval_results
from evenscan.pipeline.artifacts.pools import load_quality_report
from evenscan.pipeline.artifacts.search import load_search_results
from evenscan.pipeline.artifacts.training_inputs import load_training_inputs
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write models/classifier: the selected weights, their lineage and fit.json."""
    quality_report = load_quality_report()
    arms = resolve_arms(params.arms, params.classifier, params.balance)
    tuned_arms = apply_search_results(arms, load_search_results())
    inputs = load_training_inputs(params.compute, {arm.classifier.weights for arm in tuned_arms})
    selection = select_final_arm(tuned_arms, inputs, load_crossval_results(), quality_report)
    arm = selection.arm

    with (
        start_stage_run(stage_context, params.data.name, inputs.data.store) as run_logger,
        stage_context.open_executor(params.compute) as executor,
    ):
        run_logger.set_tag("arm", arm.name)
        model = train_and_select_best(
            arm, inputs, params.train, seed=params.seed, executor=executor, run_logger=run_logger
        )
        epoch_number = model.summary.selected_checkpoint.epoch_number
        run_logger.log_metrics(
            {"kept_epoch": epoch_number, "told_apart": model.summary.separability}
        )

    weights_source = arm.classifier.weights
    summary = TrainingSummary(
        **dict(model.summary),
        arm_name=arm.name,
        real_image_counts=inputs.data.store.count_classes(model.real_indices),
        train_config=params.train,
        recipe=_build_recipe(params, arm, quality_report.config),
        excluded_arms=selection.excluded_arms,
        initial_lineage_coverage=inputs.get_initial_lineage(weights_source).coverage,
    )
    pool_scope = select_pool_scope(inputs, arm)
    lineage = build_lineage(inputs, model.real_indices, pool_scope, weights_source)
    save_classifier(stage_context, model.weights, lineage, summary)
    _report_result(summary)


def _build_recipe(params: Params, arm: Arm, generation_config: GenerationConfig) -> dict[str, Any]:
    """Return the overrides of params.yaml that train only `arm`, with its tuned values."""
    recipe = {
        "seed": params.seed,
        "arms": [{"name": arm.name}],
        "train": params.train.model_dump(),
        **arm.config.model_dump(),
    }
    if arm.balance.is_injection_enabled:
        return recipe | generation_config.model_dump()
    return recipe | {"gan": {"enabled": False}}


def _report_result(summary: TrainingSummary) -> None:
    checkpoint = summary.selected_checkpoint
    logger.info(
        "Selected epoch %d of training run %d (%s): %s macro-F1 %.3f, %s parameters",
        checkpoint.epoch_number,
        checkpoint.run_number,
        summary.device_description,
        summary.train_config.choose_by,
        checkpoint.selection_score,
        f"{summary.parameter_count:,}",
    )
