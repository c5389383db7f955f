"""The data that every training run of an experiment reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evenscan.compute.config import ComputeConfig
from evenscan.data.datasets import Indices
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage
from evenscan.experiments.arms import Arm
from evenscan.experiments.records import LineageCoverage
from evenscan.gan.records import COMMON_SCOPE, get_fold_scope
from evenscan.gan.synthetic_pool import SyntheticPool


@dataclass(frozen=True)
class InitialLineage:
    """What is known of the training data of a classifier's initial weights.

    Attributes:
        lineage: The real images that the weights were trained on, or None if none is known.
    """

    lineage: Lineage | None = None
    coverage: LineageCoverage = LineageCoverage.COMPLETE


@dataclass(frozen=True, eq=False)
class TrainingInputs:
    """Real images, synthetic images and the compute configuration.

    Every file is already open, so an instance can be sent to a machine that has no project
    directory. Instances compare and hash by identity.

    Attributes:
        pools: The synthetic pools by scope (see `gan.records`). Empty if there are no GANs.
        pool_lineages: For each of those scopes, the real images that its GANs were trained on.
        initial_lineages: The lineage of each value of `classifier.weights` that is a file.
    """

    data: ExperimentData
    pools: Mapping[str, SyntheticPool]
    pool_lineages: Mapping[str, Lineage]
    compute_config: ComputeConfig
    initial_lineages: Mapping[str, InitialLineage] = field(default_factory=dict)

    def get_initial_lineage(self, weights_source: str) -> InitialLineage:
        """Return the lineage of a value of `classifier.weights`, which only a file can have."""
        return self.initial_lineages.get(weights_source, InitialLineage())


def select_pool_scope(inputs: TrainingInputs, arm: Arm, fold: int | None = None) -> str | None:
    """Return the scope of the pool that `arm` injects from, or None if it injects nothing.

    A fold uses its own pool if `gan.per_fold` has produced one.
    """
    if not arm.balance.is_injection_enabled:
        return None
    if fold is not None and get_fold_scope(fold) in inputs.pools:
        return get_fold_scope(fold)
    return COMMON_SCOPE


def build_lineage(
    inputs: TrainingInputs,
    real_indices: Indices,
    pool_scope: str | None,
    weights_source: str = "random",
) -> Lineage:
    """Return a model's lineage: its real images, and those behind its pool and initial weights."""
    data = inputs.data
    lineage = Lineage.from_images(data.store.table.iloc[real_indices], data.patient_key)
    if pool_scope is not None:
        lineage |= inputs.pool_lineages[pool_scope]
    initial_lineage = inputs.get_initial_lineage(weights_source).lineage
    if initial_lineage is not None:
        lineage |= initial_lineage
    return lineage
