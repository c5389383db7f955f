"""Which classifiers the `check` stage tests, and when it tests them again."""

from pathlib import Path

import pytest
import torch

from evenscan.config.recipes import compose_params
from evenscan.errors import UserError
from evenscan.experiments.arms import list_weights_sources, resolve_arms
from evenscan.models import download_cache, pretrained
from evenscan.pipeline import preflight
from evenscan.pipeline.preflight import run_preflight_checks
from evenscan.pipeline.weights_files import compute_weights_fingerprint

ASSIGNMENTS = [
    "gan.enabled=false",
    "arms=[{name: baseline, balance: {siir: 0.0}}]",
    "classifier.network=test_resnet",
    "compute.device=cpu",
]
WEIGHTS_PATH = Path("initial.pt")


@pytest.fixture(autouse=True)
def _use_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(preflight, "check_model_owner", lambda inputs: None)


@pytest.fixture
def loaded_weights(monkeypatch):
    """The network and the weights of each load, which is replaced with a stub."""
    calls = []

    def load_stub_weights(network_name, weights_source, input_size):
        calls.append((network_name, weights_source))
        return {}

    monkeypatch.setattr(pretrained, "_load_weights", load_stub_weights)
    return calls


def run_checks(*assignments):
    params = compose_params({}, "quick", assignments=[*ASSIGNMENTS, *assignments])
    arms = resolve_arms(params.arms, params.classifier, params.balance)
    weights_fingerprint = compute_weights_fingerprint(list_weights_sources(arms, params.search))
    run_preflight_checks(params, arms, "source digest", weights_fingerprint)


def test_configured_frozen_groups_are_checked(loaded_weights, monkeypatch):
    monkeypatch.delattr("timm.models.resnet.ResNet.group_matcher")
    run_checks("classifier.frozen_groups=0")
    with pytest.raises(UserError, match="frozen_groups is 3"):
        run_checks("classifier.frozen_groups=3")
    with pytest.raises(UserError, match="frozen_groups is 1"):
        run_checks("classifier.frozen_groups=0", "search.choices={frozen_groups: [0, 1]}")


def test_every_combination_of_searched_network_and_weights_is_checked(loaded_weights):
    run_checks("search.choices={network: [test_resnet, test_vit], weights: [imagenet, r160_in1k]}")
    assert len(loaded_weights) == len(set(loaded_weights)) == 4


def test_misspelled_network_in_search_choices_is_rejected(loaded_weights):
    with pytest.raises(UserError, match="`resnet-18` is not a timm architecture"):
        run_checks("search.choices={network: [test_resnet, resnet-18]}")


def test_invalid_combination_of_search_choices_is_rejected():
    with pytest.raises(UserError, match=r"search\.choices: the combination .*dl_crc"):
        run_checks(
            "classifier.weights=random",
            "search.choices={network: [test_resnet, dl_crc], weights: [random, imagenet]}",
        )


def test_passed_check_runs_again_only_if_its_download_is_unavailable(
    loaded_weights, tmp_path, monkeypatch
):
    downloaded_path = tmp_path / "model.safetensors"
    downloaded_path.touch()
    monkeypatch.setattr(download_cache, "list_cached_files", lambda name: [downloaded_path])
    run_checks()
    run_checks()
    assert len(loaded_weights) == 1

    monkeypatch.setenv("HF_HOME", str(tmp_path / "other"))
    run_checks()
    assert len(loaded_weights) == 2

    downloaded_path.unlink()
    run_checks()
    assert len(loaded_weights) == 3


def test_changed_weights_file_is_checked_again(loaded_weights, caplog):
    for value in (0, 0, 1):
        torch.save({"fc.bias": torch.tensor(value)}, WEIGHTS_PATH)
        run_checks(f"classifier.weights={WEIGHTS_PATH}")
    assert len(loaded_weights) == 2
    assert "unknown lineage" in caplog.text


def test_output_of_the_train_stage_is_rejected_as_its_input():
    with pytest.raises(UserError, match="Copy that whole directory"):
        run_checks("classifier.weights=models/classifier/weights.safetensors")
