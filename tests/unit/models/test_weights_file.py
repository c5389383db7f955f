"""Loading of local weights files, and rejection of those that do not match their network."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from evenscan.errors import UserError
from evenscan.models import weights_file
from evenscan.models.classifier import Classifier, build_classifier
from evenscan.models.config import ClassifierConfig


def build_from_file(path, network="test_resnet", image_size=32):
    config = ClassifierConfig(network=network, weights=str(path))
    return build_classifier(config, 3, image_size, torch.rand(2, 1, image_size, image_size))


def save_weights(weights, directory):
    path = directory / "weights.safetensors"
    save_file(weights, path)
    return path


@pytest.fixture
def backbone_weights():
    return timm.create_model("test_resnet").state_dict()


@pytest.mark.parametrize("overrides", [{}, {"head": [8], "whiten": 2}])
@pytest.mark.parametrize("network", ["test_resnet", "test_vit", "test_convnext"])
def test_saved_classifier_gives_its_backbone_and_normalization(
    network, overrides, tmp_path, caplog
):
    saved_model = Classifier(ClassifierConfig(network=network, **overrides), 5, 32).eval()
    saved_model.mean.fill_(0.125)
    saved_model.std.fill_(0.75)

    model = build_from_file(save_weights(saved_model.state_dict(), tmp_path), network).eval()

    inputs = torch.rand(2, 1, 32, 32)
    torch.testing.assert_close(
        model.forward_normalized(inputs, pre_logits=True),
        saved_model.forward_normalized(inputs, pre_logits=True),
    )
    assert (model.mean, model.std) == (0.125, 0.75)
    assert not caplog.records


def test_saved_transformer_loads_at_another_input_size(tmp_path):
    saved_model = Classifier(ClassifierConfig(network="test_vit"), 3, 32)
    model = build_from_file(save_weights(saved_model.state_dict(), tmp_path), "test_vit", 64)
    assert torch.equal(model.network.cls_token, saved_model.network.cls_token)


def test_pytorch_checkpoint_with_a_wrapper_prefix_and_another_head_loads(
    backbone_weights, tmp_path
):
    weights = backbone_weights | {"projection.weight": torch.ones(1), "fc.0.bias": torch.ones(1)}
    path = tmp_path / "checkpoint.pt"
    torch.save({"state_dict": {f"module.{key}": value for key, value in weights.items()}}, path)
    loaded_weight = build_from_file(path).network.layer1[0].conv1.weight
    assert torch.equal(loaded_weight, weights["layer1.0.conv1.weight"])


def test_v1_weights_are_matched_against_resnet50(tmp_path, monkeypatch):
    monkeypatch.setattr(weights_file, "V1_NETWORK_NAME", "test_resnet")  # faster to create
    path = save_weights({"layer4.2.conv3.weight": torch.ones(1)}, tmp_path)
    with pytest.raises(UserError, match=r"lacks .* such as conv1\.0\.weight"):
        build_from_file(path, "resnetv2_50")


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"bn1.running_var": None}, r"lacks 1 of .* bn1\.running_var"),
        ({"layer1.1.conv1.weight": torch.ones(1)}, r"network lacks, such as layer1\.1\.conv1"),
        ({"layer1.0.conv1.weight": torch.ones(1)}, r"size mismatch for layer1\.0\.conv1"),
        ({"bn1.bias": torch.full([32], torch.nan)}, r"bn1\.bias has values that are not finite"),
    ],
    ids=["missing", "deeper", "shape", "nan"],
)
def test_one_wrong_tensor_is_rejected(changes, expected_message, backbone_weights, tmp_path):
    changed_weights = backbone_weights | changes
    weights = {key: tensor for key, tensor in changed_weights.items() if tensor is not None}
    with pytest.raises(UserError, match=expected_message):
        build_from_file(save_weights(weights, tmp_path))


def test_file_that_matches_no_layer_is_rejected(backbone_weights, tmp_path):
    weights = {f"encoder.{key}": tensor for key, tensor in backbone_weights.items()}
    with pytest.raises(UserError, match=r"classifier\.weights .* the file lacks"):
        build_from_file(save_weights(weights, tmp_path))


def test_saved_classifier_of_another_network_is_rejected(tmp_path):
    saved_model = Classifier(ClassifierConfig(network="test_vit"), 3, 32)
    with pytest.raises(UserError, match="for test_resnet: the file lacks"):
        build_from_file(save_weights(saved_model.state_dict(), tmp_path))


@pytest.mark.parametrize("suffix", [".safetensors", ".pt", ".npz"])
@pytest.mark.parametrize(("content", "reason"), [(b"", "the file is empty"), (b"text", "")])
def test_empty_or_corrupt_file_is_rejected(suffix, content, reason, tmp_path):
    path = tmp_path / f"weights{suffix}"
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"Could not load classifier.weights .*: {reason}"):
        build_from_file(path)


def test_file_without_tensors_is_rejected(tmp_path):
    with pytest.raises(UserError, match="contains no tensors"):
        build_from_file(save_weights({}, tmp_path))
