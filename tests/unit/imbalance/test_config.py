"""The display text of the class-imbalance methods."""

import pytest

from evenscan.imbalance.config import BalanceConfig


@pytest.mark.parametrize(
    ("values", "expected_description"),
    [
        ({"siir": 0}, "none"),
        ({"loss": "weighted"}, "20% synthetic, class weights"),
        ({"even_shares": False, "sampling": "over"}, "20% synthetic as published, oversampling"),
        (
            {"siir": 0, "dari": 1, "sampling": "over", "ratio": 3},
            "DARI at 100%, oversampling to 1:3",
        ),
        (
            {"siir": 0, "sampling": "under", "loss": "adjusted"},
            "undersampling at 1:1, logit adjustment",
        ),
    ],
)
def test_description_lists_the_enabled_methods(values, expected_description):
    assert BalanceConfig(**values).describe_methods() == expected_description
