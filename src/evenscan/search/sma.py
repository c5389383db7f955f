"""The Slime Mould Algorithm (Li et al. 2020), with one objective call per generation.

Importing mealpy is slow, so import this module only when the strategy runs.
"""

import numpy as np
from mealpy import FloatVar
from mealpy.bio_based.SMA import OriginalSMA
from mealpy.utils.agent import Agent
from mealpy.utils.target import Target

from evenscan.search.objective import Objective

# The typical loss gap of the first generation becomes this many units of fitness.
TYPICAL_FITNESS_GAP = 10


class BatchedSma(OriginalSMA):  # type: ignore[misc]
    """mealpy's `OriginalSMA`, which is the published algorithm; its `DevSMA` is a different one.

    mealpy evaluates one agent at a time. This subclass passes a whole generation to `objective`,
    so that its trials can compete in successive halving and can run in parallel.

    SMA contracts toward the origin. Agents therefore move in [-1, 1], where the origin is the
    center of the search space and not a corner.
    """

    def __init__(self, objective: Objective, iteration_count: int, population_size: int):
        super().__init__(epoch=iteration_count, pop_size=population_size)
        self._objective = objective
        self._loss_scale = 0.0

    def minimize_objective(self, dimension_count: int, seed: int) -> None:
        """Evaluate the initial population, and then one generation per iteration."""
        problem = {
            # One vector variable, because separate ones share a seed and start on the diagonal.
            "bounds": FloatVar(lb=[-1.0] * dimension_count, ub=[1.0] * dimension_count),
            "obj_func": lambda position: 0.0,  # mealpy calls this once, to count the objectives
            "minmax": "min",
            "log_to": None,
        }
        with np.errstate(invalid="ignore"):  # mealpy's unused diversity statistic can be 0/0
            self.solve(problem, mode="swarm", seed=seed)

    def generate_population(self, pop_size: int) -> list[Agent]:
        """Sample and evaluate the initial population."""
        agents = [self.generate_empty_agent() for _ in range(pop_size)]
        return self.update_target_for_population(agents)

    def update_target_for_population(self, pop: list[Agent]) -> list[Agent]:
        """Set the fitness of each agent to its rescaled loss.

        An agent follows the best agent with probability tanh(fitness gap), and otherwise drifts
        toward the origin. Gaps in cross-entropy are tiny, so they are rescaled by the gap between
        the median and the minimum of the first generation in which those two differ.
        """
        unit_points = [(agent.solution + 1) / 2 for agent in pop]
        losses = np.array(self._objective(unit_points))
        if self._loss_scale == 0:
            self._loss_scale = float(np.median(losses) - losses.min()) / TYPICAL_FITNESS_GAP
        for agent, loss in zip(pop, losses, strict=True):
            agent.target = Target(loss / (self._loss_scale or 1))
        return pop
