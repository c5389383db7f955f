"""Evaluating generators and filling pools."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from evenscan.compute.executor import TaskExecutor
from evenscan.compute.tasks import TaskContext
from evenscan.data.splits import VALIDATION
from evenscan.gan import pool_builder
from evenscan.gan.config import PoolConfig
from evenscan.gan.factory import build_networks
from evenscan.gan.image_grid import resize_images
from evenscan.gan.memorization import NearestNeighborIndex
from evenscan.gan.pool_builder import PoolBuilder, sample_novel_images
from evenscan.gan.records import COMMON_SCOPE, FailureMode
from evenscan.gan.synthetic_pool import SyntheticPool
from support.gan_inputs import make_tiny_gan_config, perturb_intensities
from support.resuming import assert_bitwise_equal, run_with_interruptions

GAN_CONFIG = make_tiny_gan_config()


@pytest.fixture
def builder(store, splits, feature_extractor, cpu_device):
    return PoolBuilder(
        store=store,
        validation_indices=splits.get_indices(VALIDATION),
        gan_config=GAN_CONFIG,
        pool_config=PoolConfig(images=15),
        feature_extractor=feature_extractor,
        device_config=cpu_device,
        seed=0,
    )


@pytest.fixture
def weights_path(tmp_path):
    """The weights of an untrained generator."""
    torch.manual_seed(0)
    generator, _ = build_networks(GAN_CONFIG)
    path = tmp_path / "generator.safetensors"
    save_file(generator.state_dict(), path)
    return path


@pytest.fixture
def training_index(store, splits):
    return NearestNeighborIndex(store.images, splits.reserved_indices, GAN_CONFIG.size)


def build_common_pool(builder, weights_path, splits, directory):
    qualities = builder.build_pool(
        COMMON_SCOPE,
        directory / "pool",
        weights_paths={"a": weights_path, "b": weights_path},
        training_indices=splits.reserved_indices,
        executor=TaskExecutor(directory),
    )
    return SyntheticPool.load(directory / "pool"), qualities


def test_sampling_rejects_memorized_images(phantom_sets, neighbor_index):
    candidates = np.concatenate([perturb_intensities(phantom_sets.training), phantom_sets.novel])
    threshold = neighbor_index.compute_memorization_threshold(phantom_sets.unseen)

    def sample_candidates(image_count, seed):
        return np.random.default_rng(seed).choice(candidates, image_count)

    images = sample_novel_images(sample_candidates, 30, neighbor_index, threshold, seed=0)

    assert len(images) == 30
    novel_image_bytes = {image.tobytes() for image in phantom_sets.novel}
    assert all(image.tobytes() in novel_image_bytes for image in images)


def test_pool_size_is_divided_among_classes_and_rounded_up(builder, weights_path, splits, tmp_path):
    pool, qualities = build_common_pool(builder, weights_path, splits, tmp_path)
    assert pool.class_counts == {"a": 8, "b": 8}
    assert [quality.metrics.unseen_image_count for quality in qualities.values()] == [4, 4]


def test_nearest_pairs_index_whole_pool(
    builder, weights_path, store, splits, training_index, tmp_path
):
    pool, qualities = build_common_pool(builder, weights_path, splits, tmp_path)
    neighbors = training_index.find_nearest(pool.dataset.images)
    neighbor_ids = store.table["id"].to_numpy()[neighbors.indices]
    for label, quality in enumerate(qualities.values()):
        distances = [pair.distance for pair in quality.nearest_pairs]
        assert distances == sorted(distances)
        assert len(distances) == pool_builder.NEAREST_PAIR_COUNT
        for pair in quality.nearest_pairs:
            assert pool.dataset.labels[pair.synthetic_index] == label
            assert pair.real_image_id == neighbor_ids[pair.synthetic_index]


def test_memorizing_generators_give_empty_pool(
    builder, weights_path, store, splits, tmp_path, monkeypatch
):
    def return_training_images(generator, image_count, device_config, seed):
        indices = np.resize(splits.reserved_indices, image_count)
        return resize_images(store.images, indices, GAN_CONFIG.size)

    monkeypatch.setattr(pool_builder, "generate_images", return_training_images)
    pool, qualities = build_common_pool(builder, weights_path, splits, tmp_path)

    assert pool.class_counts == {"a": 0, "b": 0}
    for quality in qualities.values():
        assert quality.failure_mode == FailureMode.MEMORIZATION
        assert quality.nearest_pairs == []


def test_resumed_class_pool_matches_uninterrupted_result(
    builder, weights_path, training_index, tmp_path
):
    def build_class_pool(checkpoint):
        return builder.build_class_pool(TaskContext(checkpoint), "a", weights_path, training_index)

    expected = builder.build_class_pool(TaskContext(), "a", weights_path, training_index)
    resumed, start_count = run_with_interruptions(build_class_pool, tmp_path / "checkpoint")

    assert start_count == 4  # it saves after the evaluation samples, the metrics and one batch
    assert resumed.quality == expected.quality
    assert_bitwise_equal(resumed.images, expected.images)
