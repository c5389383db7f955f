"""The progressive generator and critic."""

import torch
from torch.nn import functional

from evenscan.config.recipes import compose_params
from evenscan.gan.config import GanConfig
from evenscan.gan.factory import build_networks
from evenscan.gan.progan import append_minibatch_stddev, upsample_2x


def record_block_shapes(network):
    """Return a list that receives (channels, height) of each block's output."""
    shapes = []

    def record_shape(block, inputs, output):
        shapes.append(tuple(output.shape[1:3]))

    for block in network.blocks:
        block.register_forward_hook(record_shape)
    return shapes


@torch.no_grad()
def test_paper_recipe_has_block_shapes_of_tables_5_and_6():
    generator, critic = build_networks(compose_params({}, "paper").gan)
    generator_shapes = record_block_shapes(generator)
    critic_shapes = record_block_shapes(critic)

    images = generator(torch.randn(2, 112), resolution_index=5)
    critic(images, resolution_index=5)

    assert generator_shapes == [(224, 7), (224, 14), (56, 28), (28, 56), (14, 112), (7, 224)]
    assert images.shape == (2, 3, 224, 224)
    assert critic_shapes == [(28, 112), (56, 56), (112, 28), (224, 14), (224, 7), (1,)]


@torch.no_grad()
def test_generator_fades_in_from_upsampled_previous_resolution():
    generator, _ = build_networks(GanConfig())
    latents = torch.randn(4, 112)
    coarse_images = upsample_2x(generator(latents, 1))
    fine_images = generator(latents, 2)
    torch.testing.assert_close(generator(latents, 2, alpha=torch.tensor(0.0)), coarse_images)
    torch.testing.assert_close(
        generator(latents, 2, alpha=torch.tensor(0.5)), (coarse_images + fine_images) / 2
    )


@torch.no_grad()
def test_critic_fades_in_from_downsampled_images():
    _, critic = build_networks(GanConfig())
    images = torch.randn(4, 1, 28, 28)
    expected_scores = critic(functional.avg_pool2d(images, 2), 1)
    torch.testing.assert_close(critic(images, 2, alpha=torch.tensor(0.0)), expected_scores)


def test_minibatch_stddev_is_computed_per_batch():
    features = torch.tensor([5.0, 5.0, -2.0, 2.0]).view(4, 1, 1, 1)
    stddevs = append_minibatch_stddev(features, batch_count=2)[:, 1].flatten()
    torch.testing.assert_close(stddevs, torch.tensor([0.0, 0.0, 2.0, 2.0]), rtol=0, atol=1e-3)
