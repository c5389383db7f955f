"""Evaluating trained generators, and filling pools with their samples that are not memorized."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evenscan.compute.device import DeviceConfig
from evenscan.compute.executor import TaskExecutor
from evenscan.compute.result_cache import ResultCache
from evenscan.compute.tasks import Task, TaskContext
from evenscan.data.datasets import Indices
from evenscan.data.store import ImageStore
from evenscan.gan.config import GanConfig, PoolConfig
from evenscan.gan.factory import generate_images, load_generator
from evenscan.gan.feature_extractor import FeatureExtractor
from evenscan.gan.image_grid import resize_images
from evenscan.gan.memorization import NearestNeighborIndex
from evenscan.gan.metrics import evaluate_generator
from evenscan.gan.records import GeneratorQuality, NearestPair
from evenscan.gan.synthetic_pool import write_pool
from evenscan.imaging.types import ImageArray
from evenscan.utils.progress import ProgressCallback, ignore_progress
from evenscan.utils.records import Record
from evenscan.utils.seeding import derive_seed
from evenscan.utils.subsampling import take_first_of_class

MAX_EVALUATION_IMAGES = 256  # per generator: of its samples, and of unseen real images
NEAREST_PAIR_COUNT = 6
SAMPLING_BATCH_SIZE = 256
MAX_SAMPLES_PER_POOL_IMAGE = 10
"""Limits rejection sampling, so that it ends even if every sample is memorized."""

SampleFn = Callable[[int, int], ImageArray]
"""Generates images, given their count and a seed."""


class ClassPool(Record):
    """The result of one generator's task: its evaluation and its part of the pool.

    Attributes:
        quality: The `synthetic_index` of its nearest pairs is an index in `images`.
        images: Array of shape (image_count, size, size).
    """

    quality: GeneratorQuality
    images: NDArray[np.uint8]


@dataclass(frozen=True)
class PoolBuilder:
    """Evaluates generators and writes their pools.

    Attributes:
        validation_indices: The store indices of real images that no generator was trained on.
        gan_config: The configuration that the generators were trained with.
        seed: The project's seed, from which each class derives its own.
    """

    store: ImageStore
    validation_indices: Indices
    gan_config: GanConfig
    pool_config: PoolConfig
    feature_extractor: FeatureExtractor
    device_config: DeviceConfig
    seed: int

    def build_pool(
        self,
        scope: str,
        output_directory: Path,
        *,
        weights_paths: Mapping[str, Path],
        training_indices: Indices,
        executor: TaskExecutor,
        on_progress: ProgressCallback = ignore_progress,
    ) -> dict[str, GeneratorQuality]:
        """Write the pool of one scope, holding the images of one class in memory at a time.

        Args:
            scope: The scope's name, which distinguishes its tasks from those of other scopes.
            output_directory: The pool's directory.
            weights_paths: The weights file of each class's generator, in label order.
            training_indices: The store indices of the scope's training images. They are of all
                classes, because a generator that was fine-tuned from a shared GAN has seen all.
            executor: Runs one task per class.
            on_progress: Receives the progress of those tasks.

        Returns:
            The evaluation of each class's generator.
        """
        image_size = self.gan_config.size
        neighbor_index = NearestNeighborIndex(self.store.images, training_indices, image_size)
        tasks = [
            Task(
                function=self.build_class_pool,
                arguments=(class_name, weights_path, neighbor_index),
                result_type=ClassPool,
                key=(scope, class_name),
            )
            for class_name, weights_path in weights_paths.items()
        ]
        class_pools = executor.run_tasks(tasks, on_progress)
        qualities = {}

        def iterate_class_images() -> Iterator[tuple[str, ImageArray]]:
            class_offset = 0
            for class_name, class_pool in zip(weights_paths, class_pools, strict=True):
                qualities[class_name] = _offset_nearest_pairs(class_pool.quality, class_offset)
                class_offset += len(class_pool.images)
                yield class_name, class_pool.images

        write_pool(output_directory, iterate_class_images(), image_size)
        return qualities

    def build_class_pool(
        self,
        task_context: TaskContext,
        class_name: str,
        weights_path: Path,
        neighbor_index: NearestNeighborIndex,
    ) -> ClassPool:
        """Evaluate one class's generator, and sample its equal part of `pool.images`."""
        generator = load_generator(weights_path, self.gan_config)
        unseen_images = self._load_unseen_images(class_name)
        target_count = math.ceil(self.pool_config.images / len(self.store.class_names))
        class_seed = derive_seed(self.seed, "pool", class_name)
        cache = ResultCache(task_context.checkpoint, "pool")

        def sample_images(image_count: int, seed: int) -> ImageArray:
            generate = partial(generate_images, generator, image_count, self.device_config, seed)
            return cache.get_or_compute(f"samples {seed}", generate)

        # The evaluation uses unfiltered samples, so that it can detect memorization.
        samples = sample_images(min(target_count, MAX_EVALUATION_IMAGES), class_seed)
        evaluate = partial(
            evaluate_generator, samples, unseen_images, neighbor_index, self.feature_extractor
        )
        cached_quality = cache.get_or_compute("quality", lambda: evaluate().model_dump())
        quality = GeneratorQuality.model_validate(cached_quality)

        threshold = neighbor_index.compute_memorization_threshold(unseen_images)
        images = sample_novel_images(
            sample_images, target_count, neighbor_index, threshold, class_seed
        )
        nearest_pairs = self._find_nearest_pairs(images, neighbor_index)
        return ClassPool(
            quality=quality.model_copy(update={"nearest_pairs": nearest_pairs}), images=images
        )

    def _load_unseen_images(self, class_name: str) -> ImageArray:
        """Load validation images of the class, at the generators' resolution."""
        class_indices = take_first_of_class(
            self.validation_indices,
            self.store.labels[self.validation_indices],
            label=self.store.class_names.index(class_name),
            max_count=MAX_EVALUATION_IMAGES,
        )
        return resize_images(self.store.images, class_indices, self.gan_config.size)

    def _find_nearest_pairs(
        self, images: ImageArray, neighbor_index: NearestNeighborIndex
    ) -> list[NearestPair]:
        """Return the images that are nearest to a training image, nearest first."""
        if len(images) == 0:
            return []
        distances, store_indices = neighbor_index.find_nearest(images)
        nearest_indices = distances.argsort(stable=True)[:NEAREST_PAIR_COUNT].tolist()
        return [
            NearestPair(
                synthetic_index=index,
                real_image_id=self.store.table["id"].iloc[store_indices[index]],
                distance=float(distances[index]),
            )
            for index in nearest_indices
        ]


def sample_novel_images(
    sample_images: SampleFn,
    target_count: int,
    neighbor_index: NearestNeighborIndex,
    threshold: float,
    seed: int,
) -> ImageArray:
    """Sample images, and reject those that are nearer than `threshold` to a training image.

    Returns:
        `target_count` images, or fewer (even none) if nearly all samples are rejected.
    """
    batch_size = min(SAMPLING_BATCH_SIZE, target_count)
    max_batch_count = MAX_SAMPLES_PER_POOL_IMAGE * target_count // batch_size
    remaining_count = target_count
    accepted_batches = []
    for batch_index in range(max_batch_count):
        batch = sample_images(batch_size, derive_seed(seed, batch_index))
        is_memorized = neighbor_index.is_memorized(batch, threshold)
        accepted_images = batch[~is_memorized][:remaining_count]
        accepted_batches.append(accepted_images)
        remaining_count -= len(accepted_images)
        if remaining_count == 0:
            break
    return np.concatenate(accepted_batches)


def _offset_nearest_pairs(quality: GeneratorQuality, class_offset: int) -> GeneratorQuality:
    """Convert the pairs' indices in one class's images to indices in the whole pool."""
    nearest_pairs = [
        pair.model_copy(update={"synthetic_index": class_offset + pair.synthetic_index})
        for pair in quality.nearest_pairs
    ]
    return quality.model_copy(update={"nearest_pairs": nearest_pairs})
