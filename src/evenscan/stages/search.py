"""The `search` stage: tune the hyperparameters of each arm that has a search space."""

import logging

from evenscan.config.schema import Params
from evenscan.experiments.arms import list_weights_sources, resolve_arms
from evenscan.experiments.hyperparameter_search import search_arms
from evenscan.pipeline.artifacts.search import save_search_results
from evenscan.pipeline.artifacts.training_inputs import load_training_inputs
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write data/search.json, which is empty if no arm has a search space."""
    arms = resolve_arms(params.arms, params.classifier, params.balance)
    searched_arms = [arm for arm in arms if arm.get_search_space(params.search)]
    if not searched_arms:
        save_search_results(stage_context, {})
        return

    inputs = load_training_inputs(
        params.compute, list_weights_sources(searched_arms, params.search)
    )
    with (
        start_stage_run(stage_context, params.data.name, inputs.data.store) as run_logger,
        stage_context.open_executor(params.compute) as executor,
    ):
        run_logger.log_params({"seed": params.seed, "search": params.search})
        results = search_arms(
            searched_arms,
            inputs,
            params.search,
            seed=params.seed,
            executor=executor,
            run_logger=run_logger,
        )

    save_search_results(stage_context, results)
    for arm_name, result in results.items():
        logger.info("Best hyperparameters of %s: %s", arm_name, result.best_hyperparameters)
