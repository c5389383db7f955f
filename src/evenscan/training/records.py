"""The stored results of classifier training."""

from pydantic import Field

from evenscan.utils.records import Record


class EpochMetrics(Record):
    """The losses and the accuracy at the end of one epoch.

    Attributes:
        number: The epoch, counted from 1.
        images_seen: The number of training images in all steps so far, repeats included.
        train_loss: The mean loss of the epoch's steps.
        validation_loss: The loss on the validation set, after correcting the logits for the
            class distribution of the training set.
        validation_accuracy: The accuracy of the same corrected logits, in [0, 1].
    """

    number: int
    images_seen: int
    train_loss: float
    validation_loss: float
    validation_accuracy: float


class LayerPruningResult(Record):
    """The outcome of channel pruning for one layer.

    Attributes:
        width: The number of channels before pruning.
        kept_width: The number of channels after pruning.
        reconstruction_errors: Item `i` is the fraction of the layer's squared output that a linear
            map from its `i + 1` highest-ranked channels cannot reconstruct.
    """

    width: int
    kept_width: int = Field(alias="kept")
    reconstruction_errors: list[float] = Field(alias="errors")
