"""The optimizer factory and the learning-rate schedule."""

import pytest
from torch import nn

from evenscan.models.config import ClassifierConfig
from evenscan.training.optimizers import build_optimizer, compute_learning_rate


def test_optimizer_excludes_frozen_parameters():
    layer = nn.Linear(2, 2)
    layer.weight.requires_grad_(False)
    optimizer = build_optimizer(layer.parameters(), ClassifierConfig())
    (optimized_parameter,) = optimizer.param_groups[0]["params"]
    assert optimized_parameter is layer.bias


@pytest.mark.parametrize(
    ("schedule", "expected_rates"), [("one-cycle", [0, 1, 2, 1, 0]), ("constant", [2] * 5)]
)
def test_learning_rate_follows_the_schedule(schedule, expected_rates):
    config = ClassifierConfig(learning_rate=2, schedule=schedule)
    rates = [compute_learning_rate(config, progress) for progress in (0, 0.1, 0.2, 0.6, 1)]
    assert rates == pytest.approx(expected_rates)
