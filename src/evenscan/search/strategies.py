"""The search strategies. Each is a `Strategy`, which proposes generations of unit-cube points."""

import math
from itertools import product

import numpy as np

from evenscan.search.config import SearchConfig, StrategyName
from evenscan.search.genetic import run_genetic_search
from evenscan.search.objective import Objective, Strategy
from evenscan.search.space import Dimension


def run_sma(
    objective: Objective, dimensions: list[Dimension], config: SearchConfig, seed: int
) -> None:
    """Run the Slime Mould Algorithm (Li et al. 2020)."""
    from evenscan.search.sma import BatchedSma

    optimizer = BatchedSma(objective, config.iterations, config.population)
    optimizer.minimize_objective(len(dimensions), seed)


def run_optuna_search(
    objective: Objective, dimensions: list[Dimension], config: SearchConfig, seed: int
) -> None:
    """Run Optuna's TPE sampler if `config.strategy` is `tpe`, and otherwise its random sampler."""
    import optuna
    from optuna.distributions import BaseDistribution, FloatDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler: optuna.samplers.BaseSampler
    if config.strategy == "tpe":
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=config.population, constant_liar=True
        )
    else:
        sampler = optuna.samplers.RandomSampler(seed=seed)
    study = optuna.create_study(sampler=sampler)
    unit_cube: dict[str, BaseDistribution] = {
        str(index): FloatDistribution(0, 1) for index in range(len(dimensions))
    }
    for _ in range(config.iterations + 1):
        trials = [study.ask(unit_cube) for _ in range(config.population)]
        unit_points = [[trial.params[name] for name in unit_cube] for trial in trials]
        for trial, loss in zip(trials, objective(unit_points), strict=True):
            study.tell(trial, loss)


def run_grid_search(
    objective: Objective, dimensions: list[Dimension], config: SearchConfig, seed: int
) -> None:
    """Evaluate every combination of grid coordinates, as one generation."""
    grids = [dimension.get_grid_coordinates() for dimension in dimensions]
    objective(list(product(*grids)))


def run_coordinate_search(
    objective: Objective, dimensions: list[Dimension], config: SearchConfig, seed: int
) -> None:
    """Optimize one dimension per generation, starting from the configured values.

    A generation holds the parent and its offspring, which differ from it in that dimension only.
    Its best point is the next parent ("survival of the fittest").
    """
    parent = [math.nan] * len(dimensions)  # NaN selects the configured value
    for dimension_index, dimension in enumerate(dimensions):
        generation = [parent]
        for unit_coordinate in dimension.get_grid_coordinates():
            offspring = parent.copy()
            offspring[dimension_index] = unit_coordinate
            generation.append(offspring)
        losses = objective(generation)
        parent = generation[np.argmin(losses)]


STRATEGIES: dict[StrategyName, Strategy] = {
    "sma": run_sma,
    "tpe": run_optuna_search,
    "random": run_optuna_search,
    "genetic": run_genetic_search,
    "grid": run_grid_search,
    "fittest": run_coordinate_search,
}
