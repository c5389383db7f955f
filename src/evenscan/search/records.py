"""The results of a hyperparameter search, as stored in data/search.json."""

from collections.abc import Iterable

from pydantic import Field

from evenscan.search.config import StrategyName
from evenscan.search.space import Hyperparameters
from evenscan.utils.records import Record

# Far above any useful cross-entropy, and finite: a NaN would spread through SMA's population.
DIVERGED_LOSS = 100.0


class Trial(Record):
    """One point that a strategy proposed, and its losses.

    Attributes:
        iteration: The trial's generation, from 0.
        member: The trial's position in its generation, from 1.
        rung_losses: The validation loss on each rung that the trial reached.
        loss: The loss that the strategy received. It is an estimate if the trial stopped early.
        is_repeat: Whether an earlier trial had the same hyperparameters, so that none was trained.
    """

    iteration: int
    member: int
    hyperparameters: Hyperparameters = Field(alias="point")
    rung_losses: list[float] = Field(alias="losses")
    loss: float
    is_repeat: bool = Field(alias="repeat")

    @property
    def has_diverged(self) -> bool:
        """Whether training diverged on the last rung that the trial reached."""
        return self.loss >= DIVERGED_LOSS


class NetworkMetrics(Record):
    """The validation metrics of a trained network's best epoch, and the network's size."""

    loss: float
    accuracy: float
    parameter_count: int = Field(alias="parameters")


class TrainedNetwork(NetworkMetrics):
    """One training run of a search that did not diverge.

    Attributes:
        rung: The rung's number, from 1. The last rung is the full training budget.
    """

    rung: int


class SearchResult(Record):
    """The search of one arm. data/search.json maps the name of each searched arm to one."""

    best_hyperparameters: Hyperparameters = Field(alias="best")
    trials: list[Trial]
    networks: list[TrainedNetwork]
    strategy: StrategyName


def get_best_trial(trials: Iterable[Trial]) -> Trial:
    """Return the trial with the lowest loss on the highest rung reached without diverging."""

    def get_rank(trial: Trial) -> tuple[bool, int, float]:
        return trial.loss == DIVERGED_LOSS, -len(trial.rung_losses), trial.rung_losses[-1]

    return min(trials, key=get_rank)
