import base64
import io

import numpy as np
import pytest
from PIL import Image

from evenscan.inference.heatmap import render_heatmap


def render_alpha_channel(maps, heatmap_offset=0, is_multi_label=False):
    """Render class 1 of `maps`, which has shape (4, 4, 2)."""
    png_text = render_heatmap(maps.reshape(16, 2), 1, heatmap_offset, is_multi_label)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(png_text))))[..., 3]


@pytest.mark.parametrize(
    ("heatmap_offset", "expected_center"), [(0, [41.5, 69.5]), (1 / 8, [27.5, 55.5])]
)
def test_heatmap_is_opaque_only_at_the_evidence_for_its_class(heatmap_offset, expected_center):
    maps = np.zeros((4, 4, 2), np.float32)
    maps[1, 2, 1] = 1
    maps[3, 0, :] = 5  # raises both logits equally
    alpha = render_alpha_channel(maps, heatmap_offset)
    assert np.argwhere(alpha > 140).mean(axis=0) == pytest.approx(expected_center, abs=1)
    assert alpha[-1, 0] == 0


def test_evidence_shared_by_all_classes_is_shown_only_for_multi_label_models():
    maps = np.zeros((4, 4, 2), np.float32)
    maps[3, 0, :] = 5
    assert np.ptp(render_alpha_channel(maps)) == 0
    assert render_alpha_channel(maps, is_multi_label=True)[-1, 0] > 140


@pytest.mark.parametrize("bias", [-10, 10])
def test_heatmap_does_not_depend_on_a_constant_bias_of_its_class(bias):
    maps = np.random.default_rng(0).normal(size=(4, 4, 2)).astype(np.float32)
    biased_maps = maps + np.array([0, bias], np.float32)
    expected_alpha = render_alpha_channel(maps).astype(int)
    assert np.abs(render_alpha_channel(biased_maps) - expected_alpha).max() <= 1


@pytest.mark.parametrize("is_multi_label", [False, True])
def test_heatmap_is_visible_if_the_offset_crops_its_only_peak(is_multi_label):
    maps = np.zeros((4, 4, 2), np.float32)
    maps[0, 0, 1] = 1
    assert render_alpha_channel(maps, 0.75, is_multi_label).any()


@pytest.mark.parametrize("value", [-3.3, 0, 3.3])
def test_constant_map_has_a_uniform_visible_color(value):
    maps = np.zeros((4, 4, 2), np.float32)
    maps[..., 1] = value
    alpha = render_alpha_channel(maps, heatmap_offset=0.1)
    assert alpha.min() == alpha.max() > 0
