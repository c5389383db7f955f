"""Simulated out-of-fold predictions, for which the true skill of each arm is known."""

import numpy as np
from scipy.special import expit

from evenscan.evaluation.comparison import ArmPredictions, GroundTruth, compare_arms

FOLD_COUNT = 3
RARE_CLASS_PERIOD = 5
IMAGE_NOISE_STD = 0.3
MARGIN = 0.02


def compare_simulated_arms(
    rng, skills, *, group_count=60, group_size=1, seed_count=3, run_std=0.0, arm_group_std=0.7
):
    """Simulate one binary classifier per skill, and compare each with the first.

    Args:
        rng: The source of all noise.
        skills: Each arm's mean logit for the true class.
        group_count: The number of patients.
        group_size: The number of images per patient.
        seed_count: The number of cross-validation repeats.
        run_std: The standard deviation of the skill between training runs.
        arm_group_std: The standard deviation of an arm's skill between patients.

    Returns:
        The `ArmComparison` of every arm except the first.
    """
    groups = np.repeat(np.arange(group_count), group_size)
    labels = (groups % RARE_CLASS_PERIOD == 0).astype(int)
    folds = groups % FOLD_COUNT
    one_hot = np.eye(2, dtype=bool)
    group_effects = rng.normal(size=group_count)[groups]
    arms = {}
    for arm_index, skill in enumerate(skills):
        arm_effects = arm_group_std * rng.normal(size=group_count)[groups]
        run_effects = run_std * rng.normal(size=(seed_count, FOLD_COUNT))[:, folds]
        noise = IMAGE_NOISE_STD * rng.normal(size=run_effects.shape)
        true_class_logits = skill + group_effects + arm_effects + run_effects + noise
        rare_logits = np.where(labels == 1, true_class_logits, -true_class_logits)
        y_pred = one_hot[(rare_logits > 0).astype(int)]
        arms[f"arm {arm_index}"] = ArmPredictions(y_pred, expit(rare_logits))
    ground_truth = GroundTruth(one_hot[labels], groups, folds, rare_class_index=1)
    return list(compare_arms(ground_truth, arms, MARGIN).values())[1:]
