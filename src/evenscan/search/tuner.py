"""Runs a strategy with successive halving over a space of named hyperparameters."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from evenscan.search.config import SearchConfig
from evenscan.search.objective import UnitPoint
from evenscan.search.records import Trial
from evenscan.search.space import Hyperparameters, HyperparameterValue, SearchSpace
from evenscan.search.strategies import STRATEGIES
from evenscan.search.successive_halving import ParameterValues, SuccessiveHalving


def run_search(
    compute_losses: Callable[[list[Hyperparameters], int], Iterable[float]],
    space: SearchSpace,
    config: SearchConfig,
    seed: int,
    *,
    on_generation: Callable[[list[Trial]], None] = lambda trials: None,
    configured_values: Mapping[str, HyperparameterValue] | None = None,
) -> list[Trial]:
    """Minimize a loss over `space`, and return every trial in the order of its proposal.

    Args:
        compute_losses: Takes candidates that may be trained in parallel and the zero-based index
            of a rung, and returns their losses. Each candidate reaches each rung at most once.
        space: The dimensions to search.
        config: The strategy, its population, and the rungs.
        seed: Seeds the strategy.
        on_generation: Called after each generation with all trials so far.
        configured_values: The hyperparameters as configured, where coordinate search starts.
    """
    trials: list[Trial] = []
    proposed_candidates: set[ParameterValues] = set()

    def name_values(candidate: ParameterValues) -> Hyperparameters:
        return dict(zip(space, candidate, strict=True))

    def compute_rung_losses(candidates: list[ParameterValues], rung_index: int) -> Iterable[float]:
        return compute_losses([name_values(candidate) for candidate in candidates], rung_index)

    halving = SuccessiveHalving(compute_rung_losses, len(config.rungs) + 1, config.keep)

    def evaluate_generation(unit_points: Sequence[UnitPoint]) -> list[float]:
        candidates = [_decode_point(point, space, configured_values or {}) for point in unit_points]
        halving.evaluate_generation(candidates)
        iteration = trials[-1].iteration + 1 if trials else 0
        losses = []
        for member, candidate in enumerate(candidates, start=1):
            trial = Trial(
                iteration=iteration,
                member=member,
                hyperparameters=name_values(candidate),
                rung_losses=halving.get_rung_losses(candidate),
                loss=halving.estimate_loss(candidate),
                is_repeat=candidate in proposed_candidates,
            )
            proposed_candidates.add(candidate)
            trials.append(trial)
            losses.append(trial.loss)
        on_generation(trials)
        return losses

    run_strategy = STRATEGIES[config.strategy]
    run_strategy(evaluate_generation, list(space.values()), config, seed)
    return trials


def _decode_point(
    unit_point: UnitPoint, space: SearchSpace, configured_values: Mapping[str, HyperparameterValue]
) -> ParameterValues:
    values: list[HyperparameterValue] = []
    for (name, dimension), unit_coordinate in zip(space.items(), unit_point, strict=True):
        if math.isnan(unit_coordinate):
            values.append(configured_values[name])
        else:
            values.append(dimension.decode_coordinate(unit_coordinate))
    return tuple(values)
