"""Tests of the evaluation sections of params.yaml."""

import pytest
from pydantic import ValidationError

from evenscan.evaluation.config import OperatingPointConfig


@pytest.mark.parametrize(
    "fields",
    [
        {"label": "COVID"},
        {"sensitivity": 0.9},
        {"label": "COVID", "sensitivity": 0.9, "specificity": 0.9},
    ],
)
def test_operating_point_requires_a_label_with_exactly_one_target(fields):
    with pytest.raises(ValidationError, match="exactly one of sensitivity and specificity"):
        OperatingPointConfig(**fields)
