"""Dimensions of a search space.

Strategies propose points in the unit cube. Each dimension decodes one coordinate of such a point
to the value of one hyperparameter.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

HyperparameterValue = bool | int | float | str | None
Hyperparameters = dict[str, HyperparameterValue]
"""Values by dotted key of `classifier` or `balance`, or by a name from `format_block_name`."""

LOG_SCALE_HYPERPARAMETERS = frozenset({"learning_rate"})
GRID_STEPS = 5
FINE_GRID_STEPS = 256
SIGNIFICANT_DIGITS = 3  # finer differences are not worth a training run

_BLOCK_NAME_PATTERN = re.compile(r"block \d+")


@dataclass(frozen=True)
class ContinuousDimension:
    """The interval [low, high], on a linear or a logarithmic scale."""

    low: float
    high: float
    is_log_scale: bool = False

    def decode_coordinate(self, unit_coordinate: float) -> float:
        """Map a coordinate in [0, 1] to a value in the interval, with `SIGNIFICANT_DIGITS`."""
        if self.is_log_scale:
            value = self.low * (self.high / self.low) ** unit_coordinate
        else:
            value = self.low + (self.high - self.low) * unit_coordinate
        rounded_value = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        return min(self.high, max(self.low, rounded_value))

    def get_grid_coordinates(self, fine: bool = False) -> list[float]:
        """Return `GRID_STEPS` evenly spaced coordinates from 0 to 1, or `FINE_GRID_STEPS`."""
        step_count = FINE_GRID_STEPS if fine else GRID_STEPS
        return [step / (step_count - 1) for step in range(step_count)]


@dataclass(frozen=True)
class CategoricalDimension:
    """A list of values, each of which covers an equal part of [0, 1].

    Attributes:
        canonicalize: Maps equivalent values to one representation, so that they are trained once.
    """

    values: Sequence[HyperparameterValue]
    canonicalize: Callable[[Any], HyperparameterValue] = lambda value: value

    def decode_coordinate(self, unit_coordinate: float) -> HyperparameterValue:
        """Map a coordinate in [0, 1] to the canonical form of one of `values`."""
        value_count = len(self.values)
        index = min(int(unit_coordinate * value_count), value_count - 1)
        return self.canonicalize(self.values[index])

    def get_grid_coordinates(self, fine: bool = False) -> list[float]:
        """Return one coordinate for each value. `fine` has no effect."""
        value_count = len(self.values)
        return [(index + 0.5) / value_count for index in range(value_count)]


Dimension = ContinuousDimension | CategoricalDimension
SearchSpace = Mapping[str, Dimension]
"""Dimensions by hyperparameter name. Their order is the order of a point's coordinates."""


def format_block_name(block_number: int) -> str:
    """Return the hyperparameter name of a DAG block's encoding. Blocks are numbered from 1."""
    return f"block {block_number}"


def is_block_dimension(name: str) -> bool:
    """Whether `name` is the encoding of a DAG block, and not a key of params.yaml."""
    return _BLOCK_NAME_PATTERN.fullmatch(name) is not None
