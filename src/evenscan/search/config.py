"""The `search` section of params.yaml."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from evenscan.search.space import SearchSpace
from evenscan.training.config import TrainingBudget
from evenscan.utils.config import BaseConfig

MIN_RUNG_VALIDATION_IMAGES = 64
MIN_EPOCH_IMAGES = 2  # the lower bound of `TrainingBudget.max_epoch_images`

StrategyName = Literal["sma", "tpe", "random", "genetic", "grid", "fittest", "none"]


def _check_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    low, high = bounds
    if low >= high:
        raise ValueError(f"expected [low, high] with low below high, but got [{low:g}, {high:g}]")
    return bounds


LearningRate = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
LearningRateBounds = Annotated[tuple[LearningRate, LearningRate], AfterValidator(_check_bounds)]
FractionBounds = Annotated[tuple[Fraction, Fraction], AfterValidator(_check_bounds)]


class SpaceConfig(BaseConfig):
    """The bounds of the continuous hyperparameters."""

    learning_rate: LearningRateBounds | None = Field(
        (1e-5, 1e-3), description="Bounds of classifier.learning_rate, searched on a log scale."
    )
    dropout: FractionBounds | None = Field(
        (0.05, 0.25), description="Bounds of classifier.dropout, the rate before the last layer."
    )
    siir: FractionBounds | None = Field(
        (0.0, 0.5), description="Bounds of balance.siir, the synthetic fraction of training images."
    )


class RungConfig(BaseConfig):
    """One reduced training budget of successive halving."""

    share: float = Field(
        gt=0, le=1, description="Fraction of a full trial's training images that this rung uses."
    )
    size: int = Field(
        ge=32, description="Input size on this rung, in pixels. It is capped at search.size."
    )


class SearchConfig(TrainingBudget):
    """The search strategy and space. The inherited fields are the budget of a full trial."""

    strategy: StrategyName = Field(
        "sma",
        description="sma (Slime Mould Algorithm), tpe, random, genetic, grid, "
        "fittest (coordinate search), or none to skip the search.",
    )
    population: int = Field(5, ge=5, description="Number of trials in each iteration.")
    iterations: int = Field(
        3, ge=1, description="Number of iterations after the initial population."
    )
    rungs: list[RungConfig] = Field(
        [RungConfig(share=0.2, size=64)],
        description="Successive halving: shorter training runs that a trial must pass before "
        "its full-length run.",
    )
    keep: float = Field(
        0.25, gt=0, le=1, description="Fraction of a rung's trials that advance to the next rung."
    )
    space: SpaceConfig = Field(
        SpaceConfig(),
        description="[low, high] for each continuous hyperparameter; null keeps its configured "
        "value.",
    )
    choices: dict[str, list[int | float | str] | None] = Field(
        {},
        description="Categorical values to try for keys of classifier or balance, such as "
        "{batch_size: [8, 16]}.",
    )
    blocks: bool = Field(
        False, description="Also search classifier.topology.blocks, if the network is topology."
    )
    crossover: float = Field(
        0.9, ge=0, le=1, description="Crossover probability of the genetic strategy."
    )
    mutation: float = Field(
        0.1, ge=0, le=1, description="Mutation probability of the genetic strategy."
    )

    def count_trials(self, space: SearchSpace) -> int:
        """Return the number of trials that the strategy proposes in `space`, repeats included."""
        grid_sizes = [len(dimension.get_grid_coordinates()) for dimension in space.values()]
        if self.strategy == "grid":
            return math.prod(grid_sizes)
        if self.strategy == "fittest":
            return sum(grid_sizes) + len(grid_sizes)  # each generation also holds its parent
        return self.population * (self.iterations + 1)

    def get_rung_budgets(self, real_image_count: int) -> list[TrainingBudget]:
        """Return the training budget of each of `rungs`, followed by that of a full trial.

        Args:
            real_image_count: The number of real images in the training set.
        """
        reduced_budgets = [self._reduce_budget(rung, real_image_count) for rung in self.rungs]
        return [*reduced_budgets, self]

    def _reduce_budget(self, rung: RungConfig, real_image_count: int) -> TrainingBudget:
        image_count = round(rung.share * self.epochs * self.get_epoch_image_count(real_image_count))
        epochs = math.ceil(rung.share * self.epochs)
        max_validation_images = max(MIN_RUNG_VALIDATION_IMAGES, image_count)
        if self.max_validation_images is not None:
            max_validation_images = min(max_validation_images, self.max_validation_images)
        return TrainingBudget(
            size=min(rung.size, self.size),
            epochs=epochs,
            max_epoch_images=max(MIN_EPOCH_IMAGES, image_count // epochs),
            max_validation_images=max_validation_images,
        )
