import pytest

from evenscan.cli.use import describe_changes, format_duration, format_runtime_estimate
from evenscan.config.io import load_params
from evenscan.config.runtime_estimate import RuntimeEstimate
from evenscan.errors import UserError

SMALL_NETWORK = "classifier={network: dl_crc, weights: random, frozen_groups: 0}"


def test_use_writes_params_and_prints_changes_and_estimate(invoke_cli, tmp_path):
    params_path = tmp_path / "params.yaml"
    params_path.write_text("train: {epochs: 1}\n")
    result = invoke_cli("use", "quick", "--set", "train.epochs=7", "--set", SMALL_NETWORK)
    assert "  train.epochs: 1 -> 7\n" in result.stdout
    assert "Estimated runtime on this machine: roughly" in result.stdout
    assert load_params(params_path).train.epochs == 7


@pytest.mark.parametrize(
    "invalid_arguments",
    [["--set", "train.epochs=0"], ["--data", "absent"], ["--set", "classifier.network=x"]],
)
def test_invalid_arguments_leave_params_unchanged(invoke_cli, tmp_path, invalid_arguments):
    params_path = tmp_path / "params.yaml"
    params_path.write_text("seed: 3\n")
    with pytest.raises(UserError):
        invoke_cli("use", "no-gan", *invalid_arguments)
    assert params_path.read_text() == "seed: 3\n"


def test_changes_list_only_values_that_differ():
    old_values = {"train": {"epochs": 1, "size": 64}}
    new_values = {"train": {"epochs": 1.0, "size": 96, "seeds": 1}, "seed": 0}
    assert describe_changes(old_values, new_values) == ["train.size: 64 -> 96"]


def test_changes_list_the_entries_added_to_or_removed_from_a_mapping():
    old_values = {"ingest": {"labels": {"a": None}, "manifest": {}}}
    new_values = {"ingest": {"labels": {"b": "B", "c": None}, "manifest": {"keep_rows": {"v": []}}}}
    assert describe_changes(old_values, new_values) == [
        "ingest.labels.a: None -> (unset)",
        "ingest.labels.b: (unset) -> B",
        "ingest.labels.c: (unset) -> None",
        "ingest.manifest.keep_rows.v: (unset) -> []",
    ]


@pytest.mark.parametrize(
    ("seconds", "expected_text"),
    [(119, "119 seconds"), (120, "2 minutes"), (7200, "2 hours"), (1000 * 86400, "1,000 days")],
)
def test_duration_uses_the_largest_unit_that_fits_twice(seconds, expected_text):
    assert format_duration(seconds) == expected_text


def test_estimate_omits_disabled_stages():
    estimate = RuntimeEstimate(
        gan_seconds=0, search_seconds=0, crossval_seconds=0, train_seconds=240, other_seconds=60
    )
    expected_text = "roughly 5 minutes (final training 4 minutes, other stages 60 seconds)."
    assert format_runtime_estimate(estimate).endswith(expected_text)
