"""The training of a project's GANs as resumable tasks: one shared GAN, then one per class.

No GAN is trained on an image that a classifier using its samples is evaluated on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evenscan.compute.config import ComputeConfig
from evenscan.compute.device import DeviceConfig, select_device
from evenscan.compute.executor import TaskExecutor
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.tasks import SharedArgument, Task, TaskContext
from evenscan.data.datasets import Indices
from evenscan.data.splits import TRAINING, VALIDATION, DataSplits
from evenscan.data.store import ImageStore
from evenscan.gan.config import GanConfig
from evenscan.gan.factory import Gan, Generator, generate_images
from evenscan.gan.image_grid import make_image_grid, resize_images
from evenscan.gan.memorization import NearestNeighborIndex
from evenscan.gan.records import (
    COMMON_SCOPE,
    GanTrainingResult,
    GanWeights,
    LossPoint,
    get_fold_scope,
)
from evenscan.gan.trainer import train_gan
from evenscan.imaging.types import ImageArray
from evenscan.utils.progress import track_progress
from evenscan.utils.seeding import derive_seed

SHARED_GAN_NAME = "shared start"
"""Part of the shared GAN's MLflow run name, and an input of its seed."""
PREVIEW_SAMPLE_COUNT = 8
PREVIEW_SEED = 0
MAX_THRESHOLD_IMAGES = 256
"""The number of validation images that determine the previews' memorization threshold."""


@dataclass(frozen=True)
class GanTrainingInputs:
    """The arguments that all GAN training tasks share. They can be sent to other machines.

    Attributes:
        seed: The project's seed, from which each task derives its own.
        scope_indices: For each scope, the store indices of its training images of all classes.
        reserved_indices: The shared GAN's training images, which every scope includes.
        neighbor_index: The index of the common scope's images, which include those of all scopes.
        memorization_threshold: The distance below which a preview sample is blacked out.
    """

    store: ImageStore
    config: GanConfig
    compute_config: ComputeConfig
    seed: int
    scope_indices: Mapping[str, Indices]
    reserved_indices: Indices
    neighbor_index: NearestNeighborIndex
    memorization_threshold: float

    @classmethod
    def from_splits(
        cls,
        store: ImageStore,
        splits: DataSplits,
        config: GanConfig,
        compute_config: ComputeConfig,
        seed: int,
    ) -> Self:
        """Select the training images of each scope, and index them for the memorization check."""
        scope_indices = select_scope_indices(splits, per_fold=config.per_fold)
        neighbor_index = NearestNeighborIndex(
            store.images, scope_indices[COMMON_SCOPE], config.size
        )
        unseen_indices = splits.get_indices(VALIDATION)[:MAX_THRESHOLD_IMAGES]
        unseen_images = resize_images(store.images, unseen_indices, config.size)
        return cls(
            store=store,
            config=config,
            compute_config=compute_config,
            seed=seed,
            scope_indices=scope_indices,
            reserved_indices=splits.reserved_indices,
            neighbor_index=neighbor_index,
            memorization_threshold=neighbor_index.compute_memorization_threshold(unseen_images),
        )


class ClassGanId(NamedTuple):
    """Identifies the GAN of one class in one scope."""

    scope: str
    label: int
    class_name: str

    @property
    def name(self) -> str:
        """Part of the GAN's MLflow run name, and an input of its seed."""
        if self.scope == COMMON_SCOPE:
            return self.class_name
        return f"{self.class_name}, {self.scope}"


def select_scope_indices(splits: DataSplits, *, per_fold: bool) -> dict[str, Indices]:
    """Return the store indices of each scope's training images.

    Without `per_fold`, the only scope has the reserved images, which no fold is evaluated on. With
    it, the common scope has the whole training set, and each fold has its own training set.
    """
    if not per_fold:
        return {COMMON_SCOPE: splits.reserved_indices}
    scope_indices = {COMMON_SCOPE: splits.get_indices(TRAINING)}
    for fold in splits.folds:
        scope_indices[get_fold_scope(fold)] = splits.get_fold_train_indices(fold)
    return scope_indices


def train_shared_gan(
    inputs: GanTrainingInputs, executor: TaskExecutor, run_logger: RunLogger
) -> GanTrainingResult:
    """Train one GAN on the reserved images of all classes, in a child run of `run_logger`."""
    task = _make_task(inputs, SHARED_GAN_NAME, inputs.reserved_indices, None, run_logger)
    with track_progress("Training the shared GAN") as on_progress:
        (result,) = executor.run_tasks([task], on_progress)
    task.run_logger.end()
    return result


def train_class_gans(
    inputs: GanTrainingInputs,
    pretrained_weights: GanWeights | None,
    executor: TaskExecutor,
    run_logger: RunLogger,
) -> Iterator[tuple[ClassGanId, GanTrainingResult]]:
    """Train a GAN for each class of each scope, and yield the results in that order.

    Args:
        inputs: The images and the configuration.
        pretrained_weights: The shared GAN that each class fine-tunes, or None to start anew.
        executor: Runs one task per GAN.
        run_logger: Each GAN logs to a child run of it.
    """
    store = inputs.store
    tasks = {}
    for scope, indices in inputs.scope_indices.items():
        for label, class_name in enumerate(store.class_names):
            gan_id = ClassGanId(scope, label, class_name)
            class_indices = indices[store.labels[indices] == label]
            tasks[gan_id] = _make_task(
                inputs, gan_id.name, class_indices, pretrained_weights, run_logger
            )
    with track_progress("Training the per-class GANs") as on_progress:
        results = executor.run_tasks(list(tasks.values()), on_progress)
        for (gan_id, task), result in zip(tasks.items(), results, strict=True):
            task.run_logger.end()
            yield gan_id, result


def _make_task(
    inputs: GanTrainingInputs,
    gan_name: str,
    indices: Indices,
    pretrained_weights: GanWeights | None,
    parent_logger: RunLogger,
) -> Task[GanTrainingResult]:
    return Task(
        function=_run_training_task,
        arguments=(SharedArgument(inputs), gan_name, indices, SharedArgument(pretrained_weights)),
        result_type=GanTrainingResult,
        run_logger=parent_logger.get_child(f"gan {gan_name}"),
    )


def _run_training_task(
    task_context: TaskContext,
    inputs: GanTrainingInputs,
    gan_name: str,
    indices: Indices,
    pretrained_weights: GanWeights | None,
) -> GanTrainingResult:
    """Train one GAN on the store's images at `indices`, logging its losses and preview samples."""
    device_config = select_device(inputs.compute_config)
    run_logger = task_context.run_logger
    loss_curve = task_context.checkpoint.get_persistent_list("loss_curve")
    samples = task_context.checkpoint.get_persistent_list("samples")

    def record_loss_point(point: LossPoint, ema_generator: Generator) -> None:
        loss_curve.append(point.model_dump())
        losses = {"critic_loss": point.critic_loss, "generator_loss": point.generator_loss}
        run_logger.log_metrics({f"{point.image_size:03}px": losses}, step=point.images_seen)

    def record_samples(resolution_index: int, ema_generator: Generator) -> None:
        images = _generate_preview(inputs, ema_generator, resolution_index, device_config)
        samples.append(images)
        image_grid = np.asarray(make_image_grid([images]))
        run_logger.log_image(f"samples-{images.shape[-1]:03}px.png", image_grid)

    run_logger.log_params({"real_images": len(indices)})
    pretrained_gan = None
    if pretrained_weights is not None:
        pretrained_gan = Gan.from_weights(pretrained_weights, inputs.config)
    gan = train_gan(
        inputs.store.get_dataset(indices),
        inputs.config,
        device_config,
        derive_seed(inputs.seed, "gan", gan_name),
        pretrained_gan=pretrained_gan,
        on_progress=task_context.on_progress,
        on_loss_point=record_loss_point,
        on_phase_end=record_samples,
        checkpoint=task_context.checkpoint,
    )
    return GanTrainingResult(
        weights=gan.get_weights(),
        loss_curve=[LossPoint.model_validate(point) for point in loss_curve],
        samples=samples,
        real_image_count=len(indices),
    )


def _generate_preview(
    inputs: GanTrainingInputs,
    generator: Generator,
    resolution_index: int,
    device_config: DeviceConfig,
) -> ImageArray:
    """Generate samples for display, with the memorized ones blacked out.

    Previews may be sent to a remote tracking server, so they must not reproduce a patient's image.
    """
    images = generate_images(
        generator, PREVIEW_SAMPLE_COUNT, device_config, PREVIEW_SEED, resolution_index
    )
    images[inputs.neighbor_index.is_memorized(images, inputs.memorization_threshold)] = 0
    return images
