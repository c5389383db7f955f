from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evenscan.inference.onnx_model import OnnxModel
from support.onnx_models import make_random_images, write_tiny_onnx_model

IMAGES = make_random_images(20)
INDICES = np.arange(len(IMAGES))


@pytest.fixture
def model(tmp_path):
    return OnnxModel(write_tiny_onnx_model(tmp_path / "model.onnx"))


def test_outputs_follow_the_order_of_the_indices(model):
    outputs = model.compute_outputs(IMAGES, INDICES[::-1])
    assert [array.shape for array in outputs] == [(20, 3), (20, 8), (20, 16, 3)]
    assert outputs.logits == pytest.approx(model.compute_logits(IMAGES, INDICES)[::-1], abs=1e-5)


def test_progress_is_reported_after_each_batch(model):
    progress_calls = []
    model.compute_outputs(IMAGES, INDICES, lambda *counts: progress_calls.append(counts))
    assert progress_calls == [(8, 20), (16, 20), (20, 20)]


def test_concurrent_calls_return_the_same_logits(model):
    expected_logits = model.compute_logits(IMAGES, INDICES)
    with ThreadPoolExecutor(4) as executor:
        futures = [executor.submit(model.compute_logits, IMAGES, INDICES) for _ in range(8)]
    for future in futures:
        assert future.result() == pytest.approx(expected_logits, abs=1e-5)
