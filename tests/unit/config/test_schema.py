import re
from pathlib import Path

import pytest

from evenscan.config.io import dump_config, read_yaml_mapping
from evenscan.config.recipes import parse_assignments
from evenscan.config.schema import Params
from evenscan.config.validation import validate_params
from evenscan.errors import UserError

REPOSITORY_ROOT = Path(__file__).parents[3]


def test_repository_params_file_is_valid_and_lists_every_key():
    values = read_yaml_mapping(REPOSITORY_ROOT / "params.yaml")
    assert dump_config(validate_params(values)) == values


def test_default_baseline_arm_injects_no_images():
    baseline = Params().arms[0]
    assert baseline.name == "baseline"
    assert baseline.balance == {"siir": 0.0}


@pytest.mark.parametrize(
    ("assignment", "expected_message"),
    [
        ("ingest.source=xrays", "data.name is still `phantom`, but ingest.source is 'xrays'"),
        ("arms=[{name: a}, {name: a}]", "arms: the names must be unique"),
        ("arms=[{name: a, tuned_by: b}]", "tuned_by of `a` is 'b', but it must name an arm"),
        ("crossval.enabled=false", "crossval.enabled is false, but selecting among the arms"),
        ("split.reserved=0", "split.reserved is 0, but the GANs train on the reserved images"),
    ],
)
def test_inconsistent_sections_are_rejected(assignment, expected_message):
    with pytest.raises(UserError, match=re.escape(expected_message)):
        validate_params(parse_assignments([assignment]))
