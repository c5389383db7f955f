"""The parts of the export that need no tracing. tests/integration/test_export.py has the rest."""

import pytest
import torch

from evenscan.export.onnx_export import OnnxExportWrapper, compute_heatmap_offset
from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig
from support.onnx_models import make_random_images


@pytest.mark.parametrize(
    ("network", "expected_pixels"), [("resnetv2_18", 15.5), ("test_vit", 0), ("densenet121", 1.5)]
)
def test_heatmap_offset_matches_the_padding_of_the_strided_layers(network, expected_pixels):
    model = Classifier(ClassifierConfig(network=network), class_count=2, image_size=96).eval()
    assert 96 * compute_heatmap_offset(model) == pytest.approx(expected_pixels)


@pytest.mark.parametrize(("network", "position_count"), [("test_resnet", 4), ("test_vit", 16)])
def test_wrapper_resizes_like_the_classifier_and_returns_a_square_map(network, position_count):
    torch.manual_seed(0)
    config = ClassifierConfig(network=network, frozen_groups=0)
    model = Classifier(config, class_count=3, image_size=64).eval()
    images = torch.tensor(make_random_images(2)).repeat(1, 3, 3)  # 96 pixels
    logits, _, activation_maps = OnnxExportWrapper(model, images)(images)
    torch.testing.assert_close(logits, model(images), rtol=0, atol=1e-4)
    assert activation_maps.shape == (2, position_count, 3)
