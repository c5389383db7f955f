"""Successive halving: every candidate gets a short training run, and the best get longer ones.

Optuna's pruners are not used, because they decide on each trial as it arrives. The first trial of
a generation would always advance.
"""

import math
from collections.abc import Callable, Iterable, Sequence

from evenscan.search.records import DIVERGED_LOSS
from evenscan.search.space import HyperparameterValue

ParameterValues = tuple[HyperparameterValue, ...]
"""One candidate: its value in each dimension of the search space."""


class SuccessiveHalving:
    """Evaluates generations of candidates on rungs of increasing training budget.

    Args:
        compute_losses: Takes candidates and the zero-based index of a rung, and returns their
            losses on that rung. A loss that is not finite means that training diverged.
        rung_count: The number of rungs, including the top rung with the full budget.
        keep_fraction: The fraction of a rung's candidates that advance.
    """

    def __init__(
        self,
        compute_losses: Callable[[list[ParameterValues], int], Iterable[float]],
        rung_count: int,
        keep_fraction: float,
    ):
        self._compute_losses = compute_losses
        self._keep_fraction = keep_fraction
        self._losses_by_rung: list[dict[ParameterValues, float]] = [{} for _ in range(rung_count)]

    def evaluate_generation(self, generation: Sequence[ParameterValues]) -> None:
        """Evaluate the candidates that no earlier generation had.

        A candidate advances if it is among the best of its rung over all generations so far.
        """
        unique_candidates = dict.fromkeys(generation)
        evaluated_candidates = self._losses_by_rung[0]
        candidates = [values for values in unique_candidates if values not in evaluated_candidates]
        for rung_index, rung_losses in enumerate(self._losses_by_rung):
            losses = self._compute_losses(candidates, rung_index)
            for candidate, loss in zip(candidates, losses, strict=True):
                rung_losses[candidate] = _clip_loss(loss)
            top_candidates = self._select_top_candidates(rung_losses)
            candidates = [candidate for candidate in candidates if candidate in top_candidates]

    def get_rung_losses(self, candidate: ParameterValues) -> list[float]:
        """Return the candidate's loss on each rung that it reached, lowest rung first."""
        return [losses[candidate] for losses in self._losses_by_rung if candidate in losses]

    def estimate_loss(self, candidate: ParameterValues) -> float:
        """Return the candidate's loss on the top rung, or an estimate if it stopped earlier.

        The estimate is the best loss on the highest rung that has one, plus the candidate's gap
        to the best loss on its own last rung.
        """
        candidate_losses = self.get_rung_losses(candidate)
        last_loss = candidate_losses[-1]
        if last_loss == DIVERGED_LOSS or len(candidate_losses) == len(self._losses_by_rung):
            return last_loss
        best_losses = [
            min(losses.values(), default=DIVERGED_LOSS) for losses in self._losses_by_rung
        ]
        top_rung_loss = [loss for loss in best_losses if loss < DIVERGED_LOSS][-1]
        return top_rung_loss + last_loss - best_losses[len(candidate_losses) - 1]

    def _select_top_candidates(
        self, rung_losses: dict[ParameterValues, float]
    ) -> list[ParameterValues]:
        # A candidate that diverged on a higher rung must not prevent others from advancing.
        stable_candidates = [
            candidate
            for candidate in rung_losses
            if DIVERGED_LOSS not in self.get_rung_losses(candidate)
        ]
        keep_count = max(1, int(self._keep_fraction * len(rung_losses)))
        return sorted(stable_candidates, key=rung_losses.__getitem__)[:keep_count]


def _clip_loss(loss: float) -> float:
    return min(loss, DIVERGED_LOSS) if math.isfinite(loss) else DIVERGED_LOSS
