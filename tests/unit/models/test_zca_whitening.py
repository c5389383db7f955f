"""The spectrum of whitened images."""

import numpy as np
import pytest
import torch

from evenscan.compute.device import resize_and_rescale
from evenscan.models.zca_whitening import ZcaWhitening
from support.factories import make_phantom_image


def compute_singular_values(images):
    return torch.linalg.svdvals((images - images.mean(dim=0)).flatten(1))


def test_whitening_equalizes_the_leading_components_and_keeps_the_rest():
    stored_images = np.stack([make_phantom_image(seed) for seed in range(64)])
    images = resize_and_rescale(torch.tensor(stored_images), 32)
    whitening = ZcaWhitening(rank=8, image_size=32)
    whitening.fit(images)
    whitened_images = whitening(images)

    original_values = compute_singular_values(images)
    expected_values = original_values.clamp(max=original_values[8]) * whitening.scale
    whitened_values = compute_singular_values(whitened_images)
    torch.testing.assert_close(whitened_values[:40], expected_values[:40], rtol=1e-3, atol=0)
    assert whitened_images.std() == pytest.approx(1, abs=0.01)


def test_small_sample_limits_the_number_of_fitted_components():
    whitening = ZcaWhitening(rank=8, image_size=4)
    whitening.fit(torch.rand(12, 1, 4, 4))
    assert whitening.shrinkage.count_nonzero() == 3
