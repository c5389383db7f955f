import re

import pytest

from evenscan.config.recipes import parse_assignments
from evenscan.config.validation import validate_params
from evenscan.errors import UserError


@pytest.mark.parametrize(
    ("assignment", "expected_message"),
    [
        ("train.epoch=3", "train.epoch: unknown key. Did you mean epochs? Allowed keys: size, "),
        ("trian.epochs=3", "trian: unknown key. Did you mean train?"),
        ("register.acept={}", "register.acept: unknown key. Did you mean accept?"),
        ("arms=[{name: a, balanse: {}}]", "arms.0.balanse: unknown key. Did you mean balance?"),
        ("search.rungs=[{shares: 1}]", "search.rungs.0.shares: unknown key. Did you mean share?"),
        ("train=5", "train: must be a mapping with the keys size, epochs"),
        ("arms=[5]", "arms.0: must be a mapping with the keys name, tuned_by"),
        ("data.name=a b", "data.name: must consist of letters, digits, dots, dashes and"),
        ("search.strategy=smaa", "search.strategy: Input should be 'sma', 'tpe', 'random',"),
        ("split.holdout_from=30/06/2024", "holdout_from: must be a quoted date with the year"),
        ("balance.siir=1", "balance.siir: Input should be less than 1, not 1"),
        ("classifier.learning_rate=.nan", "classifier.learning_rate: Input should be a finite"),
        ("arms=[{name: a, classifier: {dropout: 2}}]", "arms.a.classifier.dropout: Input should"),
        ("arms=[{name: a, balance: {sir: 0}}]", "arms.a.balance.sir: unknown key. Did you mean"),
    ],
)
def test_field_error_names_the_key_and_the_allowed_values(assignment, expected_message):
    with pytest.raises(UserError, match=re.escape(expected_message)):
        validate_params(parse_assignments([assignment]))


@pytest.mark.parametrize(
    ("assignment", "expected_pattern"),
    [
        ("gan={size: 224, images: [9]}", r"gan: images .*\b6\b"),
        ("search.space.siir=[0.5, 0.1]", r"search\.space\.siir: .*low"),
        ("package.operating_point.sensitivity=0.9", r"package\.operating_point: .*label"),
        ("classifier.network=dl_crc", r"classifier: .*dl_crc.* no pretrained weights"),
        ("classifier.topology.blocks=[100101]", r"classifier\.topology: .*widths"),
        ("classifier.topology.blocks=[1, 10, 1]", r"classifier\.topology: .*quoted string"),
    ],
)
def test_section_validator_error_is_prefixed_with_its_key(assignment, expected_pattern):
    with pytest.raises(UserError, match=expected_pattern):
        validate_params(parse_assignments([assignment]))


def test_each_invalid_field_gets_one_line():
    with pytest.raises(UserError) as exception_info:
        validate_params({"seed": "x", "train": {"epochs": 0}})
    header, seed_line, epochs_line = str(exception_info.value).splitlines()
    assert header == "params.yaml is invalid:"
    assert seed_line.startswith("  seed: ")
    assert epochs_line.startswith("  train.epochs: ")


def test_error_message_is_short_for_large_and_many_values():
    with pytest.raises(UserError) as exception_info:
        validate_params({"seed": ["x" * 1000] * 1000, "arms": [5] * 1000})
    assert len(str(exception_info.value)) < 5000
    assert str(exception_info.value).endswith("and 981 more errors.")
