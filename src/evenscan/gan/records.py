"""The results of the `gan` and `pool` stages. This module does not import torch.

Generators and pools are grouped by *scope*: the set of real images that they were trained on.
There is always the common scope, and with `gan.per_fold` also one scope per fold.
"""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from evenscan.gan.config import GanConfig, PoolConfig
from evenscan.utils.records import Record

COMMON_SCOPE = "common"
"""The scope of the final model, and of every fold that has no scope of its own."""
MIN_UNSEEN_IMAGE_COUNT = 4
"""Fewer unseen real images cannot show mode collapse or low quality."""


def get_fold_scope(fold: int) -> str:
    """Return the name of the scope whose generators were trained on the training set of `fold`."""
    return f"fold-{fold}"


class LossPoint(Record):
    """One point of a GAN's loss curve: the mean losses since the previous point.

    Attributes:
        image_size: The resolution that was being trained, in pixels.
        images_seen: The number of real images shown to the critic so far, at all resolutions.
    """

    image_size: int = Field(alias="size")
    images_seen: int
    critic_loss: float
    generator_loss: float


class GanWeights(Record):
    """The state dicts of a GAN's three networks."""

    generator: dict[str, NDArray[np.float32]]
    critic: dict[str, NDArray[np.float32]]
    ema_generator: dict[str, NDArray[np.float32]]


class GanTrainingResult(Record):
    """The result of the task that trains one GAN.

    Attributes:
        samples: For each trained resolution, an array of shape (sample_count, size, size) in which
            memorized samples are black.
    """

    weights: GanWeights
    loss_curve: list[LossPoint]
    samples: list[NDArray[np.uint8]]
    real_image_count: int


class GeneratorEntry(Record):
    """One saved generator. Its paths are relative to the directory of generators.json.

    Attributes:
        weights_path: The safetensors file of the EMA generator.
        samples_path: A PNG grid with one row of samples per trained resolution.
        real_image_count: The size of the GAN's training set.
    """

    weights_path: str = Field(alias="weights")
    samples_path: str = Field(alias="samples")
    real_image_count: int = Field(alias="real_images")
    loss_curve: list[LossPoint] = Field(alias="curve")


class GeneratorsManifest(Record):
    """The content of models/generators/generators.json.

    Attributes:
        shared_generator: The generator that was pretrained on all classes, if there is one.
        scopes: The generators by scope and then by class name. Empty if `gan.enabled` is false.
    """

    config: GanConfig = Field(alias="settings")
    shared_generator: GeneratorEntry | None = Field(None, alias="start")
    scopes: dict[str, dict[str, GeneratorEntry]] = Field(default_factory=dict)


class FailureMode(StrEnum):
    """The reason why a generator must not be used for the final model. `NONE` is falsy."""

    NONE = ""
    MEMORIZATION = "copying"
    MODE_COLLAPSE = "collapsed"
    LOW_QUALITY = "poor"


FAILURE_MODE_LABELS = {
    FailureMode.NONE: "none",
    FailureMode.MEMORIZATION: "memorization",
    FailureMode.MODE_COLLAPSE: "mode collapse",
    FailureMode.LOW_QUALITY: "low sample quality",
}
"""The display text of each failure mode, as a noun phrase."""


class GeneratorMetrics(Record):
    """A generator's samples compared with unseen real images: validation images of its class.

    Attributes:
        kid: The Kernel Inception Distance between the samples and the unseen images.
        blurred_kid: The KID between blurred and original unseen images, as a reference for `kid`.
        precision: The fraction of the samples that lie in the unseen images' feature manifold.
        recall: The fraction of the unseen images that lie in the samples' feature manifold.
        diversity_ratio: The diversity of the samples divided by that of the unseen images.
        synthetic_nearest_distance: The median distance from a sample to the nearest training image.
        unseen_nearest_distance: The median distance from an unseen image to the nearest training
            image.
        memorized_fraction: The fraction of the samples that nearly duplicate a training image.
    """

    kid: float
    blurred_kid: float = Field(alias="kid_of_blurred")
    precision: float
    recall: float
    diversity_ratio: float = Field(alias="variety")
    synthetic_nearest_distance: float = Field(alias="nearest")
    unseen_nearest_distance: float = Field(alias="nearest_of_unseen")
    memorized_fraction: float = Field(alias="near_copies")
    unseen_image_count: int = Field(alias="unseen_images")

    @property
    def has_enough_unseen_images(self) -> bool:
        """Whether the samples can be checked for mode collapse and low quality."""
        return self.unseen_image_count >= MIN_UNSEEN_IMAGE_COUNT


class NearestDistances(Record):
    """Each evaluated image's distance, from 0 to 2, to the nearest image of the training set."""

    synthetic: list[float]
    unseen: list[float] = Field(alias="unseen real")


class NearestPair(Record):
    """An image of a pool and the training image that is nearest to it.

    Attributes:
        synthetic_index: The index in `SyntheticPool.dataset.images`.
        real_image_id: The `id` in the image store.
    """

    synthetic_index: int = Field(alias="synthetic")
    real_image_id: str = Field(alias="real")
    distance: float


class GeneratorQuality(Record):
    """The evaluation of one generator.

    Attributes:
        nearest_pairs: Its images in the pool that are nearest to a training image, nearest first.
    """

    metrics: GeneratorMetrics = Field(alias="scores")
    failure_mode: FailureMode = Field(alias="fault")
    distances: NearestDistances
    nearest_pairs: list[NearestPair] = Field(default_factory=list, alias="closest")

    @property
    def is_evaluated(self) -> bool:
        """Whether the generator passed or failed the checks. If it did neither, it is usable."""
        return self.failure_mode != FailureMode.NONE or self.metrics.has_enough_unseen_images


class GenerationConfig(Record):
    """The sections of params.yaml that produced the pools."""

    gan: GanConfig
    pool: PoolConfig


class QualityReport(Record):
    """The content of data/pools/quality.json.

    Attributes:
        scopes: The evaluations by scope and then by class name. Empty if `gan.enabled` is false.
    """

    config: GenerationConfig = Field(alias="settings")
    scopes: dict[str, dict[str, GeneratorQuality]]
