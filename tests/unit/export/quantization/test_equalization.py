import numpy as np
import onnx
import pytest

from evenscan.export.quantization.equalization import equalize_channels
from evenscan.export.quantization.onnx_graph import EditableGraph
from evenscan.inference.onnx_model import OnnxModel
from support.onnx_models import make_random_images, write_tiny_onnx_model

IMAGES = make_random_images(8)
INDICES = np.arange(len(IMAGES))


@pytest.fixture
def float_path(tmp_path):
    return write_tiny_onnx_model(tmp_path / "float.onnx")


def compute_channel_range_ratio(graph):
    """Return the ratio of the largest to the smallest channel range of the residual stream."""
    (activations,) = graph.collect_activations(["sum"], IMAGES)
    channel_ranges = activations["sum"].abs().amax(dim=(0, 2, 3))
    return channel_ranges.max() / channel_ranges.min()


def test_equalization_preserves_the_logits(float_path, tmp_path):
    graph = EditableGraph(float_path)
    equalize_channels(graph, IMAGES)
    onnx.save(graph.build_model(), tmp_path / "equalized.onnx")
    logits = OnnxModel(tmp_path / "equalized.onnx").compute_logits(IMAGES, INDICES)
    assert logits == pytest.approx(OnnxModel(float_path).compute_logits(IMAGES, INDICES), abs=1e-4)


def test_equalization_makes_the_channel_ranges_similar(float_path):
    graph = EditableGraph(float_path)
    assert compute_channel_range_ratio(graph) > 50
    equalize_channels(graph, IMAGES)
    assert compute_channel_range_ratio(graph) < 5
