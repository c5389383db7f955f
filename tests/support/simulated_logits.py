"""Simulated logits of a miscalibrated network, for which the true probabilities are known."""

import numpy as np

from support.factories import make_predictions

CLASS_PRIORS = np.array([0.85, 0.1, 0.05])
OVERCONFIDENCE = 3
CLASS_SEPARATION = 1.5  # in standard deviations of the noise


def simulate_single_label_predictions(image_count, seed):
    """Simulate an overconfident network that was trained on balanced classes.

    The true probabilities are `softmax(logits / OVERCONFIDENCE + log(CLASS_PRIORS))`.
    """
    rng = np.random.default_rng(seed)
    y_true = rng.choice(3, image_count, p=CLASS_PRIORS)
    features = CLASS_SEPARATION * np.eye(3)[y_true] + rng.normal(size=(image_count, 3))
    return make_predictions(y_true, OVERCONFIDENCE * CLASS_SEPARATION * features)


def simulate_multi_label_predictions(image_count, seed):
    """Simulate the same network for independent labels.

    The true probabilities are `expit(logits / OVERCONFIDENCE + logit(CLASS_PRIORS))`.
    """
    rng = np.random.default_rng(seed)
    y_true = rng.random((image_count, 3)) < CLASS_PRIORS
    features = CLASS_SEPARATION * (y_true - 0.5) + rng.normal(size=y_true.shape)
    return make_predictions(y_true, OVERCONFIDENCE * CLASS_SEPARATION * features)
