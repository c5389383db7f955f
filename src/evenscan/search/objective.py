"""The interface between the tuner and its strategies."""

from collections.abc import Callable, Sequence

from evenscan.search.config import SearchConfig
from evenscan.search.space import Dimension

UnitPoint = Sequence[float]
"""One coordinate in [0, 1] for each dimension, or NaN for the dimension's configured value."""

Objective = Callable[[Sequence[UnitPoint]], list[float]]
"""Returns the loss of each point of one generation. The points may be evaluated in parallel."""

Strategy = Callable[[Objective, list[Dimension], SearchConfig, int], None]
"""Calls the objective on one generation after another. The last argument is the seed."""
