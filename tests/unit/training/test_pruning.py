"""Channel pruning of the `topology` network."""

import pytest
import torch

from evenscan.compute.device import resize_and_rescale
from evenscan.models.classifier import build_classifier
from evenscan.training.pruning import prune_channels
from support.classifier_inputs import make_dag_config, make_striped_dataset

IMAGES = torch.tensor(make_striped_dataset(64, 32, seed=0).images)
SAMPLE_IMAGES = resize_and_rescale(IMAGES, 32)


@pytest.mark.parametrize("head", [[], [6]])
@torch.no_grad()
def test_pruning_removes_redundant_channels_and_preserves_the_logits(head):
    torch.manual_seed(0)
    config = make_dag_config(["111", "101"], width=8, head=head)
    model = build_classifier(config, 3, 32, SAMPLE_IMAGES).eval()
    for layer in model.network.features.layers:
        layer.convolution.weight[4:] = 2 * layer.convolution.weight[:4]
    expected_logits = model(IMAGES)
    original_parameter_count = model.parameter_count

    result = prune_channels(model, config, SAMPLE_IMAGES, tolerance=1e-7)

    assert result.config.topology.kept == [layer.kept_width for layer in result.layers]
    assert max(result.config.topology.kept) == 4
    assert result.model.parameter_count < original_parameter_count / 3
    torch.testing.assert_close(result.model.eval()(IMAGES), expected_logits, atol=1e-4, rtol=0)


def test_reconstruction_error_decreases_to_zero_with_the_number_of_channels():
    torch.manual_seed(0)
    config = make_dag_config(["1"], width=8)
    model = build_classifier(config, 3, 32, SAMPLE_IMAGES)
    for layer in prune_channels(model, config, SAMPLE_IMAGES, tolerance=0.01).layers:
        assert len(layer.reconstruction_errors) == layer.width == 8
        assert layer.reconstruction_errors == sorted(layer.reconstruction_errors, reverse=True)
        assert layer.reconstruction_errors[-1] == pytest.approx(0, abs=1e-6)
        assert list(layer.model_dump()) == ["width", "kept", "errors"]
