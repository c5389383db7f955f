from pathlib import Path

import pytest

from evenscan.config.io import dump_config
from evenscan.config.reference import REFERENCE_PATH, list_parameters, render_reference
from evenscan.config.schema import Params
from evenscan.utils.config import flatten_dict

REPOSITORY_ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def entries_by_key():
    return {entry.dotted_key: entry for entry in list_parameters()}


def test_committed_reference_is_up_to_date():
    committed_text = (REPOSITORY_ROOT / REFERENCE_PATH).read_text(encoding="utf-8")
    assert committed_text == render_reference(), "Run `python -m evenscan.config.reference`."


def test_every_parameter_has_a_description(entries_by_key):
    assert [key for key, entry in entries_by_key.items() if not entry.description] == []


def test_reference_covers_every_key_and_the_fields_of_list_items(entries_by_key):
    expected_keys = {*flatten_dict(dump_config(Params())), "arms[].name", "search.rungs[].share"}
    assert expected_keys <= set(entries_by_key)


@pytest.mark.parametrize(
    ("dotted_key", "expected_type", "expected_default"),
    [
        ("balance.siir", "number ≥ 0 and < 1", "`0.2`"),
        ("register.promote", "one of `auto`, `manual`", "`auto`"),
        ("ingest.max_per_class", "integer ≥ 1 or `null`", "`null`"),
        ("split.thin", "mapping to (integer > 0)", "`{}`"),
        ("search.space.learning_rate", "[number > 0, number > 0] or `null`", "`[1e-05, 0.001]`"),
        ("search.rungs[].size", "integer ≥ 32", "required"),
    ],
)
def test_entry_gives_type_range_and_default(
    entries_by_key, dotted_key, expected_type, expected_default
):
    assert entries_by_key[dotted_key].type_text == expected_type
    assert entries_by_key[dotted_key].default_text == expected_default
