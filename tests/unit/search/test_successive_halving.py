"""Tests of the promotion between rungs."""

import math

from evenscan.search.records import DIVERGED_LOSS
from evenscan.search.successive_halving import SuccessiveHalving


def build_halving(losses_by_name):
    """Return two rungs on which the candidate `(name,)` has the losses `losses_by_name[name]`."""

    def compute_losses(candidates, rung_index):
        return [losses_by_name[name][rung_index] for (name,) in candidates]

    return SuccessiveHalving(compute_losses, rung_count=2, keep_fraction=0.25)


def test_stopped_candidate_is_estimated_from_its_gap_to_the_best():
    halving = build_halving({"best": [2.0, 1.0], "stopped": [2.5]})
    halving.evaluate_generation([("stopped",), ("best",)])
    assert halving.get_rung_losses(("stopped",)) == [2.5]
    assert halving.estimate_loss(("stopped",)) == 1.5
    assert halving.estimate_loss(("best",)) == 1.0


def test_candidates_compete_with_earlier_generations():
    halving = build_halving({"earlier": [2.0, 1.0], "later": [3.0]})
    halving.evaluate_generation([("earlier",)])
    halving.evaluate_generation([("later",)])
    assert halving.get_rung_losses(("later",)) == [3.0]


def test_candidate_that_diverged_on_a_higher_rung_does_not_block_others():
    halving = build_halving({"unstable": [2.0, math.nan], "stable": [3.0, 1.0]})
    halving.evaluate_generation([("unstable",)])
    halving.evaluate_generation([("stable",)])
    assert halving.estimate_loss(("unstable",)) == DIVERGED_LOSS
    assert halving.get_rung_losses(("stable",)) == [3.0, 1.0]
