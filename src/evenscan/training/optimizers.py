"""The optimizer factory and the learning-rate schedule."""

from collections.abc import Iterable

from torch import Tensor, optim

from evenscan.models.config import ClassifierConfig

WARMUP_FRACTION = 0.2  # of the steps of a one-cycle schedule


def build_optimizer(parameters: Iterable[Tensor], config: ClassifierConfig) -> optim.Optimizer:
    """Create the optimizer of the trainable `parameters`. The caller sets its learning rate."""
    trainable_parameters = [parameter for parameter in parameters if parameter.requires_grad]
    weight_decay = config.weight_decay
    match config.optimiser:
        case "adam":
            return optim.AdamW(trainable_parameters, weight_decay=weight_decay, fused=True)
        case "sgd":
            return optim.SGD(
                trainable_parameters, momentum=0.9, weight_decay=weight_decay, fused=True
            )
        case "rmsprop":
            return optim.RMSprop(trainable_parameters, alpha=0.9, weight_decay=weight_decay)
        case "adadelta":
            return optim.Adadelta(trainable_parameters, weight_decay=weight_decay)
        case "nadam":
            return optim.NAdam(
                trainable_parameters, weight_decay=weight_decay, decoupled_weight_decay=True
            )
        case "adagrad":
            return optim.Adagrad(trainable_parameters, weight_decay=weight_decay)


def compute_learning_rate(config: ClassifierConfig, progress: float) -> float:
    """Return the learning rate when the fraction `progress` of the training run is complete.

    The one-cycle schedule rises linearly from 0 to `config.learning_rate`, then falls to 0.
    """
    if config.schedule == "constant":
        return config.learning_rate
    warmup_factor = progress / WARMUP_FRACTION
    decay_factor = (1 - progress) / (1 - WARMUP_FRACTION)
    return config.learning_rate * min(warmup_factor, decay_factor)
