"""The custom double backward of convolutions."""

from functools import partial

import pytest
import torch

from evenscan.gan.config import GanConfig
from evenscan.gan.conv2d_gradfix import compute_squared_gradient_norm
from evenscan.gan.factory import build_networks


@pytest.mark.parametrize("alpha", [None, torch.tensor(0.3)])
def test_conv2d_gradfix_matches_autograd_double_backward(alpha):
    torch.manual_seed(0)
    _, critic = build_networks(GanConfig(size=28, critic_input_kernel=5))
    score_images = partial(critic, resolution_index=2, alpha=alpha)
    images = torch.randn(4, 1, 28, 28, requires_grad=True)
    parameters = list(critic.parameters())

    (input_gradient,) = torch.autograd.grad(score_images(images).sum(), images, create_graph=True)
    expected = torch.autograd.grad(input_gradient.square().sum(), parameters, allow_unused=True)
    squared_norms = compute_squared_gradient_norm(score_images, images)
    actual = torch.autograd.grad(squared_norms.sum(), parameters, allow_unused=True)

    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)
