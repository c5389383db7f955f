"""The linear probe between real and synthetic features."""

import math

import pytest
import torch

from evenscan.gan.separability import compute_separability

REAL_FEATURES, SYNTHETIC_FEATURES = torch.randn(
    2, 300, 8, generator=torch.Generator().manual_seed(0)
)


def test_equal_distributions_are_not_separable():
    assert compute_separability(REAL_FEATURES, SYNTHETIC_FEATURES) == pytest.approx(0.5, abs=0.1)


def test_shifted_distribution_is_separable():
    assert compute_separability(REAL_FEATURES, SYNTHETIC_FEATURES + 2) > 0.99


@pytest.mark.parametrize(
    ("real_features", "synthetic_features"),
    [
        (REAL_FEATURES[:1], SYNTHETIC_FEATURES),
        (REAL_FEATURES, SYNTHETIC_FEATURES[:1]),
        (torch.ones(4, 8), torch.ones(4, 8)),
        (torch.full((4, 8), math.nan), SYNTHETIC_FEATURES),
    ],
    ids=["one real image", "one synthetic image", "constant features", "NaN features"],
)
def test_degenerate_inputs_give_chance_level(real_features, synthetic_features):
    assert compute_separability(real_features, synthetic_features) == 0.5
