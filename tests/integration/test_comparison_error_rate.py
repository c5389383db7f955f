"""The family-wise error rate of the comparison of arms, measured by simulation."""

import numpy as np
import pytest

from evenscan.evaluation import comparison
from evenscan.evaluation.records import ComparisonVerdict
from support.simulated_arms import compare_simulated_arms

STUDY_COUNT = 400
SIGNIFICANT_VERDICTS = (ComparisonVerdict.BETTER, ComparisonVerdict.WORSE)


@pytest.mark.parametrize(
    "design",
    [
        {"group_count": 100, "group_size": 4},
        {"group_count": 600, "run_std": 0.5, "arm_group_std": 0},
        {"group_count": 600, "run_std": 0.5, "arm_group_std": 0, "seed_count": 1},
    ],
    ids=["patient variance", "training variance", "training variance with one seed"],
)
def test_equal_arms_differ_significantly_in_at_most_5_percent_of_studies(design, monkeypatch):
    monkeypatch.setattr(comparison, "RESAMPLE_COUNT", 50)
    rng = np.random.default_rng(0)
    has_false_positive = []
    for _ in range(STUDY_COUNT):
        arms = compare_simulated_arms(rng, [1.2] * 4, **design)
        has_false_positive.append(any(arm.verdict in SIGNIFICANT_VERDICTS for arm in arms))
    assert np.mean(has_false_positive) <= 0.05
