import re

import pytest

from evenscan.config.conflicts import find_conflicts
from evenscan.config.recipes import parse_assignments
from evenscan.config.schema import Params
from evenscan.config.validation import validate_params
from evenscan.errors import UserError


def test_defaults_have_no_conflicts():
    assert find_conflicts(Params()) == []


@pytest.mark.parametrize(
    ("assignments", "expected_message"),
    [
        (["gan.enabled=false"], "`injected` injects synthetic images, but gan.enabled is false"),
        (["search.choices={zoom: [0.1]}"], "`zoom` is not a key of classifier or balance"),
        (["search.choices={optimiser: [adam, lion]}"], "search.choices.optimiser: Input should be"),
        (["search.iterations=100000"], "trials, and the limit is 100,000"),
        (["ingest.multi_label=true"], "`injected` injects or resamples a class"),
        (["ingest.multi_label=true"], "ingest.multi_label and gan.enabled are both true"),
        (["ingest.multi_label=true", "split.thin={a: 5}"], "split.thin is {'a': 5}, but with"),
        (["train.choose_by=left-out"], "`baseline` does not undersample"),
        (["register.accept.train_f1=0.9"], "register.accept sets train_f1, which requires"),
    ],
)
def test_conflict_names_the_keys_involved(assignments, expected_message):
    with pytest.raises(UserError, match=re.escape(expected_message)):
        validate_params(parse_assignments(assignments))


def test_conflict_of_searched_values_is_reported_once():
    values = parse_assignments(["gan.enabled=false", "balance.siir=0", "arms=[{name: a}]"])
    (conflict,) = find_conflicts(Params.model_validate(values))
    assert "`a` injects synthetic images" in conflict
