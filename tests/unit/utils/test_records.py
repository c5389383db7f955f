import json

import pytest
from pydantic import Field

from evenscan.errors import UserError
from evenscan.utils.records import Record, read_json, write_json
from evenscan.utils.versioned_json import read_versioned_json, write_versioned_json


class WarningRates(Record):
    out_of_distribution: float = Field(alias="unlike")


def test_records_round_trip_under_their_stored_keys(tmp_path):
    path = tmp_path / "rates.json"
    rates = {"holdout": WarningRates(out_of_distribution=0.25)}
    write_json(path, rates)
    assert json.loads(path.read_text()) == {"holdout": {"unlike": 0.25}}
    assert read_json(path, dict[str, WarningRates]) == rates


def test_output_with_another_schema_is_rejected_with_its_path_and_key(tmp_path):
    path = tmp_path / "rates.json"
    write_json(path, {"holdout": {}})
    with pytest.raises(UserError, match=r"rates.json .* another release \(holdout.unlike: "):
        read_json(path, dict[str, WarningRates])


def test_nan_is_rejected_instead_of_written_as_invalid_json(tmp_path):
    with pytest.raises(ValueError, match="not JSON compliant"):
        write_json(tmp_path / "rates.json", WarningRates(out_of_distribution=float("nan")))


def test_versioned_json_is_read_only_at_its_own_format_version(tmp_path):
    path = tmp_path / "store.json"
    write_versioned_json(path, {"hash": "abc"}, format_version=2)
    assert read_versioned_json(path, supported_version=2) == {"hash": "abc"}
    with pytest.raises(UserError, match="has format 2, and this evenscan reads 1"):
        read_versioned_json(path, supported_version=1)
