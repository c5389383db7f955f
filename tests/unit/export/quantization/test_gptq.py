import pytest
import torch
from torch.nn import functional

from evenscan.export.quantization.gptq import MAX_WEIGHT_LEVEL, compute_gptq_weights
from evenscan.export.quantization.onnx_graph import EditableGraph
from support.onnx_models import make_random_images, write_tiny_onnx_model

IMAGES = make_random_images(8)


@pytest.fixture
def graph(tmp_path):
    return EditableGraph(write_tiny_onnx_model(tmp_path / "float.onnx"))


def compute_step_sizes(weight):
    return weight.abs().amax(dim=(1, 2, 3), keepdim=True) / MAX_WEIGHT_LEVEL


def test_ungrouped_convolutions_are_rounded_to_their_quantization_grids(graph):
    rounded_parameters = compute_gptq_weights(graph, IMAGES)
    assert rounded_parameters.keys() == {"stem", "residual", "feature_map"}
    for parameters in rounded_parameters.values():
        levels = parameters.weight / compute_step_sizes(parameters.weight)
        torch.testing.assert_close(levels, levels.round(), rtol=0, atol=1e-3)


def test_output_error_is_lower_than_with_round_to_nearest(graph):
    (activations,) = graph.collect_activations(["activation", "residual"], IMAGES)

    def compute_output_error(weight, bias):
        outputs = functional.conv2d(activations["activation"], weight, bias, padding=1)
        return functional.mse_loss(outputs, activations["residual"])

    step_sizes = compute_step_sizes(graph.weights["residual"])
    nearest_weight = (graph.weights["residual"] / step_sizes).round() * step_sizes
    nearest_error = compute_output_error(nearest_weight, graph.biases["residual"])
    gptq_error = compute_output_error(*compute_gptq_weights(graph, IMAGES)["residual"])
    assert gptq_error < 0.7 * nearest_error
