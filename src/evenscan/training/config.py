"""The `crossval` and `train` sections of params.yaml, and the training budget that they share."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from evenscan.utils.config import BaseConfig


class CheckpointCriterion(StrEnum):
    """Selects one epoch of a training run. The values are stored in reports and MLflow keys."""

    BEST_LOSS = "best loss"
    BEST_ACCURACY = "best accuracy"
    LAST = "last"


class TrainingBudget(BaseConfig):
    """The input size and the length of one training run."""

    size: int = Field(
        112, ge=32, le=1024, description="Height and width of the classifier's input, in pixels."
    )
    epochs: int = Field(
        2,
        ge=1,
        description="Number of epochs. An epoch draws as many images as there are real training "
        "images.",
    )
    max_epoch_images: int | None = Field(
        None, ge=2, description="Maximum number of training images per epoch; null for no limit."
    )
    max_validation_images: int | None = Field(
        None,
        ge=1,
        description="Approximate number of validation images evaluated after each epoch; null for "
        "all.",
    )

    def get_epoch_image_count(self, real_image_count: int) -> int:
        """Return the number of images in one epoch.

        Synthetic images do not lengthen an epoch, so every arm takes the same number of steps.
        """
        if self.max_epoch_images is None:
            return real_image_count
        return min(real_image_count, self.max_epoch_images)


class CrossvalConfig(TrainingBudget):
    """The training runs of cross-validation."""

    enabled: bool = Field(
        True, description="Whether to cross-validate the arms. If false, only one arm is allowed."
    )
    seeds: int = Field(
        1, ge=1, description="Number of training runs per arm and fold, each with its own seed."
    )


class PruningConfig(BaseConfig):
    """Channel pruning of the `topology` network after its final training run."""

    tolerance: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Prune channels that explain less than this fraction of a layer's output; null "
        "disables pruning.",
    )
    epochs: int = Field(1, ge=1, description="Number of fine-tuning epochs after pruning.")


class TrainConfig(TrainingBudget):
    """The final training runs, and the selection among their checkpoints."""

    draws: int = Field(
        1,
        ge=1,
        description="Number of final training runs, each with its own undersampled and injected "
        "images.",
    )
    repeats: int = Field(
        0,
        ge=0,
        description="Number of additional training runs on the images of the best of train.draws.",
    )
    choose_by: Literal["validation", "left-out"] = Field(
        "validation",
        description="Images that select the checkpoint: validation, or left-out (those that "
        "undersampling dropped).",
    )
    cut: PruningConfig = Field(
        PruningConfig(), description="Channel pruning. Applies only to the topology network."
    )
