"""The GAN training loop."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from evenscan.compute.device import DeviceConfig
from evenscan.errors import UserError
from evenscan.gan import trainer
from evenscan.gan.config import RESOLUTIONS, GanConfig
from evenscan.gan.factory import generate_images, load_generator
from evenscan.gan.image_grid import resize_images
from evenscan.gan.trainer import train_gan
from support.gan_inputs import make_single_class_dataset, make_tiny_gan_config
from support.resuming import assert_bitwise_equal, run_with_interruptions


@pytest.fixture(scope="module")
def dataset(phantom_sets):
    return make_single_class_dataset(phantom_sets.training)


@pytest.mark.parametrize(("loss", "bf16"), [("wgan-gp", False), ("non-saturating", True)])
def test_training_grows_through_all_resolutions(dataset, loss, bf16):
    config = make_tiny_gan_config(size=224, images=[4] * 6, loss=loss, critic_steps=2)
    device_config = DeviceConfig(torch.device("cpu"), bf16)
    sample_shapes = []
    images_seen = []
    progress = []

    def record_sample_shape(resolution_index, generator):
        samples = generate_images(generator, 2, device_config, 0, resolution_index)
        sample_shapes.append(samples.shape)

    train_gan(
        dataset,
        config,
        device_config,
        seed=0,
        on_progress=lambda completed, total: progress.append(completed / total),
        on_loss_point=lambda point, generator: images_seen.append(point.images_seen),
        on_phase_end=record_sample_shape,
    )
    assert sample_shapes == [(2, size, size) for size in RESOLUTIONS]
    assert images_seen == [4, 8, 12, 16, 20, 24]
    assert progress == sorted(progress)
    assert progress[-1] == 1


@pytest.mark.parametrize(
    "overrides",
    [
        {"loss": "wgan-gp"},
        {"loss": "non-saturating"},
        {"network": "dense", "dense_widths": [32, 64]},
    ],
)
def test_generator_learns_mean_image(dataset, cpu_device, overrides):
    config = GanConfig(
        size=7,
        images=[1600],
        generator_widths=[[16]],
        critic_widths=[[16, 16]],
        penalty=0.5,
        sharpen=0,
        **overrides,
    )
    gan = train_gan(dataset, config, cpu_device, seed=0)
    samples = generate_images(gan.ema_generator, 32, cpu_device, seed=0)
    real_images = resize_images(dataset.images, dataset.indices, config.size)
    correlation = np.corrcoef(samples.mean(0).ravel(), real_images.mean(0).ravel())[0, 1]
    assert correlation > 0.9


def test_seed_determines_samples(dataset, cpu_device):
    def train_and_sample(seed):
        gan = train_gan(dataset, make_tiny_gan_config(), cpu_device, seed)
        return generate_images(gan.ema_generator, 4, cpu_device, seed=0)

    samples = train_and_sample(seed=0)
    assert np.array_equal(train_and_sample(seed=0), samples)
    assert not np.array_equal(train_and_sample(seed=1), samples)


def test_saved_generator_gives_same_samples(dataset, cpu_device, tmp_path):
    config = make_tiny_gan_config()
    gan = train_gan(dataset, config, cpu_device, seed=0)
    save_file(gan.get_weights().ema_generator, tmp_path / "weights")
    loaded_generator = load_generator(tmp_path / "weights", config)
    assert_bitwise_equal(
        generate_images(loaded_generator, 4, cpu_device, seed=0),
        generate_images(gan.ema_generator, 4, cpu_device, seed=0),
    )


def test_fine_tuning_trains_copy_at_final_resolution(dataset, cpu_device):
    config = make_tiny_gan_config(tuning_images=6)
    pretrained_gan = train_gan(dataset, config, cpu_device, seed=0)
    initial_samples = generate_images(pretrained_gan.generator, 2, cpu_device, seed=0)
    loss_curve = []

    tuned_gan = train_gan(
        dataset,
        config,
        cpu_device,
        seed=1,
        pretrained_gan=pretrained_gan,
        on_loss_point=lambda point, generator: loss_curve.append(point),
    )

    assert [(point.image_size, point.images_seen) for point in loss_curve] == [(14, 6)]
    pretrained_samples = generate_images(pretrained_gan.generator, 2, cpu_device, seed=0)
    tuned_samples = generate_images(tuned_gan.generator, 2, cpu_device, seed=0)
    assert np.array_equal(pretrained_samples, initial_samples)
    assert not np.array_equal(tuned_samples, initial_samples)


def test_divergence_raises_user_error(dataset, cpu_device):
    config = make_tiny_gan_config(size=7, learning_rate=1e30)
    with pytest.raises(UserError, match=r"diverged at 7 pixels with gan\.learning_rate=1e\+30"):
        train_gan(dataset, config, cpu_device, seed=0)


@pytest.mark.parametrize(("network", "step_count"), [("progressive", 6 + 7), ("dense", 7)])
def test_resumed_uncached_training_matches_uninterrupted_cached_training(
    dataset, cpu_device, network, step_count, tmp_path, monkeypatch
):
    config = make_tiny_gan_config(network=network, images=[12, 14])

    def train(loss_curve, checkpoint=None):
        return train_gan(
            dataset,
            config,
            cpu_device,
            seed=0,
            on_loss_point=lambda point, generator: loss_curve.append(point),
            checkpoint=checkpoint,
        )

    expected_curve = []
    expected_gan = train(expected_curve)
    monkeypatch.setattr(trainer, "MAX_CACHED_PIXELS", 0)
    resumed_curve = []
    resumed_gan, start_count = run_with_interruptions(
        lambda checkpoint: train(resumed_curve, checkpoint), tmp_path / "checkpoint"
    )

    assert start_count == step_count + 1
    assert resumed_curve == expected_curve
    assert_bitwise_equal(
        resumed_gan.get_weights().model_dump(), expected_gan.get_weights().model_dump()
    )
