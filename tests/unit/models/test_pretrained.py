"""Loading of weights from local files. tests/integration covers the Hugging Face Hub."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from evenscan.errors import UserError
from evenscan.models import pretrained
from evenscan.models.classifier import build_classifier
from evenscan.models.config import ClassifierConfig
from evenscan.models.pretrained import get_download_name, load_pretrained_weights

MINIMAL_V1_WEIGHTS = {"layer4.2.conv3.weight": torch.ones(1)}


@pytest.fixture(autouse=True)
def _clear_weights_cache():
    """Keep stubbed and real weights from reaching other tests through the cache."""
    pretrained._load_weights.cache_clear()
    yield
    pretrained._load_weights.cache_clear()


@pytest.fixture
def weights_path(tmp_path):
    path = tmp_path / "weights.safetensors"
    save_file(timm.create_model("test_resnet").state_dict(), path)
    return path


def test_weights_file_is_loaded(weights_path):
    config = ClassifierConfig(network="test_resnet", weights=str(weights_path))
    model = build_classifier(config, 3, 32, torch.zeros(2, 1, 32, 32))
    expected_weight = timm.models.load_state_dict(str(weights_path))["layer1.0.conv1.weight"]
    assert torch.equal(model.network.layer1[0].conv1.weight, expected_weight)


def test_loading_does_not_advance_the_rng(weights_path):
    rng_state = torch.get_rng_state()
    load_pretrained_weights(ClassifierConfig(network="test_resnet", weights=str(weights_path)), 32)
    assert torch.equal(torch.get_rng_state(), rng_state)


@pytest.mark.parametrize(
    ("weights", "expected_repository"),
    [("imagenet", "timm/resnet50.a1_in1k"), ("tv_in1k", "timm/resnet50.tv_in1k")],
)
def test_resnet_v2_requests_v1_weights_from_the_hub(weights, expected_repository, monkeypatch):
    requested_repositories = []

    def load_stub_weights(repository, weights_only):
        requested_repositories.append(repository)
        return MINIMAL_V1_WEIGHTS

    monkeypatch.setattr(pretrained, "load_state_dict_from_hf", load_stub_weights)
    config = ClassifierConfig(network="resnetv2_50", weights=weights)
    assert load_pretrained_weights(config, 64) == MINIMAL_V1_WEIGHTS
    assert requested_repositories == [expected_repository]


def test_exception_with_an_empty_message_is_reported_by_its_type(monkeypatch):
    def raise_timeout_error(repository, weights_only):
        raise TimeoutError

    monkeypatch.setattr(pretrained, "load_state_dict_from_hf", raise_timeout_error)
    with pytest.raises(UserError, match="for resnetv2_50: TimeoutError"):
        load_pretrained_weights(ClassifierConfig(), 64)


@pytest.mark.parametrize(
    ("network", "weights", "expected_name"),
    [
        ("resnetv2_50", "imagenet", "resnet50.a1_in1k"),
        ("resnetv2_50", "a1h_in1k", "resnetv2_50.a1h_in1k"),
        ("vgg16", "imagenet", "vgg16"),
        ("vgg16", "random", None),
        ("vgg16", __file__, None),
    ],
    ids=["converted", "tag", "default", "random", "file"],
)
def test_download_name_identifies_the_published_weights(network, weights, expected_name):
    assert get_download_name(ClassifierConfig(network=network, weights=weights)) == expected_name


@pytest.mark.parametrize("weights", ["no_such_tag", "missing/file.safetensors"])
def test_missing_weights_raise_an_error_that_lists_the_valid_values(weights):
    with pytest.raises(UserError, match=r"`imagenet`.*weights file"):
        load_pretrained_weights(ClassifierConfig(network="resnet18", weights=weights), 64)
