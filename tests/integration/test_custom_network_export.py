"""ONNX export and int8 quantization of the networks that timm does not provide."""

import numpy as np
import pytest
import torch

from evenscan.compute.device import resize_and_rescale
from evenscan.export.onnx_export import export_onnx
from evenscan.export.quantization.quantize import quantize_model
from evenscan.inference.onnx_model import OnnxModel
from evenscan.models.classifier import build_classifier
from support.classifier_inputs import make_classifier_config, make_dag_config
from support.factories import make_phantom_image

HEAD_AND_WHITENING = {"head": [6], "whiten": 4}


@pytest.fixture(scope="module")
def images():
    return np.stack([make_phantom_image(seed) for seed in range(64)])


@pytest.mark.parametrize(
    "config",
    [
        make_classifier_config("dl_crc", activation="selu", **HEAD_AND_WHITENING),
        make_classifier_config("darkcovidnet", **HEAD_AND_WHITENING),
        make_dag_config(["000000", "111111", "010"], **HEAD_AND_WHITENING),
    ],
    ids=lambda config: config.network,
)
def test_network_with_head_and_whitening_exports_and_quantizes(config, images, tmp_path):
    torch.manual_seed(0)
    model = build_classifier(config, 3, 32, resize_and_rescale(torch.tensor(images), 32)).eval()
    indices = np.arange(11)
    with torch.no_grad():
        expected_logits = model(torch.tensor(images[indices])).numpy()

    float_path = tmp_path / "model.onnx"
    export_onnx(float_path, model, images[:4])
    float_logits = OnnxModel(float_path).compute_logits(images, indices)
    assert float_logits == pytest.approx(expected_logits, abs=1e-4)

    _, int8_path = next(quantize_model(float_path, images[:32]))
    int8_logits = OnnxModel(int8_path).compute_logits(images, indices)
    assert abs(int8_logits - float_logits).max() < 0.1 * abs(float_logits).max()
