"""The outputs of earlier stages that `search`, `crossval` and `train` train on."""

from collections.abc import Iterable

from evenscan.compute.config import ComputeConfig
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.initial_lineage import load_initial_lineages
from evenscan.pipeline.artifacts.pools import load_pool, load_pool_lineage, load_quality_report


def load_training_inputs(
    compute_config: ComputeConfig, weights_sources: Iterable[str] = ()
) -> TrainingInputs:
    """Open the project's image store, its splits and its synthetic pools.

    Args:
        compute_config: The device of the training runs.
        weights_sources: The values of `classifier.weights` that the runs start from.
    """
    data = load_experiment_data()
    scopes = load_quality_report().scopes
    return TrainingInputs(
        data=data,
        pools={scope: load_pool(scope) for scope in scopes},
        pool_lineages={scope: load_pool_lineage(scope) for scope in scopes},
        compute_config=compute_config,
        initial_lineages=load_initial_lineages(weights_sources, data.patient_key),
    )
