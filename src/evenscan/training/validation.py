"""The validation pass at the end of an epoch."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from evenscan.compute.device import DeviceConfig
from evenscan.compute.result_cache import ResultCache
from evenscan.data.datasets import ImageDataset
from evenscan.models.classifier import Classifier
from evenscan.training.losses import compute_accuracy, compute_loss
from evenscan.training.prediction import predict_logits


@dataclass(frozen=True)
class ValidationResult:
    """A model's performance on the validation set.

    Attributes:
        logits: The uncorrected logits, of shape (image_count, class_count).
        loss: The unweighted mean cross-entropy of the corrected logits.
        accuracy: The accuracy of the corrected logits, in [0, 1].
    """

    logits: NDArray[np.float32]
    loss: float
    accuracy: float


def validate_model(
    model: Classifier,
    validation_set: ImageDataset,
    prior_correction: NDArray[np.float64],
    device_config: DeviceConfig,
    logits_cache: ResultCache,
) -> ValidationResult:
    """Predict the validation set in resumable chunks, and compute its loss and accuracy.

    Args:
        model: The classifier, which is left in evaluation mode.
        validation_set: Real images that the model is not trained on.
        prior_correction: Added to the logits, of shape (class_count,). It cancels the class prior
            of the training set, so that the losses of class-imbalance methods are comparable.
        device_config: The model's device and precision.
        logits_cache: Holds the finished chunks. The caller clears it before the weights change.
    """
    predict_chunk = partial(predict_logits, model, device_config, validation_set.images)
    logits = np.concatenate(logits_cache.map_chunks(predict_chunk, validation_set.indices))
    corrected_logits = torch.tensor(logits) + torch.tensor(prior_correction, dtype=torch.float32)
    labels = torch.tensor(validation_set.labels)
    return ValidationResult(
        logits=logits,
        loss=compute_loss(corrected_logits, labels, class_weights=torch.tensor(1.0)).item(),
        accuracy=compute_accuracy(corrected_logits, labels).item(),
    )
