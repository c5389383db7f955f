"""Tests of the `search` section."""

import pytest
from pydantic import ValidationError

from evenscan.search.config import SearchConfig, SpaceConfig


def test_rung_trains_on_its_fraction_of_the_images():
    rungs = [{"share": 0.01, "size": 48}, {"share": 0.25, "size": 512}]
    budgets = SearchConfig(size=96, epochs=10, rungs=rungs).get_rung_budgets(1200)
    image_counts = [budget.epochs * budget.get_epoch_image_count(1200) for budget in budgets]
    assert image_counts == [120, 3000, 12000]
    assert [budget.size for budget in budgets] == [48, 96, 96]


@pytest.mark.parametrize(("limit", "expected_count"), [(None, 64), (10, 10)])
def test_rung_validates_on_a_minimum_of_images_within_the_configured_limit(limit, expected_count):
    config = SearchConfig(max_validation_images=limit, rungs=[{"share": 0.01, "size": 32}])
    assert config.get_rung_budgets(100)[0].max_validation_images == expected_count


def test_descending_bounds_are_rejected():
    with pytest.raises(ValidationError, match=r"low below high, but got \[0.3, 0.1\]"):
        SpaceConfig(dropout=(0.3, 0.1))
