"""The requirements that a model must meet before it may be promoted, even without a champion."""

import numpy as np

from evenscan.data.datasets import Indices, LabelMatrix
from evenscan.evaluation.config import AcceptanceConfig
from evenscan.evaluation.metrics import compute_aggregate_metrics, compute_confusion_counts
from evenscan.evaluation.records import CheckpointScores, MetricValues

CHANCE_SIGNIFICANCE_LEVEL = 0.05
PERMUTATION_COUNT = 1999
PERMUTATION_SEED = 0


def compute_chance_p_value(
    y_true: LabelMatrix, y_pred: LabelMatrix, group_indices: Indices, is_multi_label: bool
) -> float:
    """Test whether the balanced accuracy is above chance, with a one-sided permutation test.

    Predictions are permuted in blocks of whole groups, since a patient's images are correlated.

    Args:
        y_true: Boolean array of shape (image_count, class_count).
        y_pred: Boolean array of the same shape.
        group_indices: Each image's group, numbered from 0 without gaps.
        is_multi_label: Selects the definition of balanced accuracy.
    """
    y_true_by_group = y_true[np.argsort(group_indices, kind="stable")]

    def compute_balanced_accuracy(group_ranks: Indices) -> float:
        order = np.argsort(group_ranks[group_indices], kind="stable")
        counts = compute_confusion_counts(y_true_by_group, y_pred[order])
        return float(compute_aggregate_metrics(counts, is_multi_label).balanced_accuracy)

    group_count = int(group_indices.max()) + 1
    observed_value = compute_balanced_accuracy(np.arange(group_count))
    rng = np.random.default_rng(PERMUTATION_SEED)
    extreme_count = sum(
        compute_balanced_accuracy(rng.permutation(group_count)) >= observed_value
        for _ in range(PERMUTATION_COUNT)
    )
    return (extreme_count + 1) / (PERMUTATION_COUNT + 1)


def find_failed_criteria(
    config: AcceptanceConfig,
    checkpoint_scores: CheckpointScores,
    validation_metrics: MetricValues,
    rare_class: str,
) -> list[str]:
    """Describe each minimum in `config` that a model does not reach.

    Args:
        config: The minimums.
        checkpoint_scores: The scores of the checkpoint that was packaged.
        validation_metrics: The metrics of the package on the validation set.
        rare_class: The class that `validation_rare_recall` refers to.

    Raises:
        ValueError: If `config` sets a minimum for checkpoint scores that were not computed.
    """
    values = {
        "validation_recall": validation_metrics.macro_recall,
        "validation_f1": validation_metrics.macro_f1,
        "validation_rare_recall": validation_metrics.per_class[rare_class].recall,
    }
    if config.checkpoint_minimums:
        if checkpoint_scores.train is None or checkpoint_scores.left_out is None:
            raise ValueError(
                f"register.accept sets {config.checkpoint_minimums}, which needs "
                "train.choose_by=left-out"
            )
        values |= {
            "train_recall": checkpoint_scores.train.recall,
            "train_f1": checkpoint_scores.train.f1,
            "train_rare_precision": checkpoint_scores.train.rare_precision,
            "left_out_recall": checkpoint_scores.left_out.recall,
            "left_out_f1": checkpoint_scores.left_out.f1,
        }
    return [
        f"{name} is {values[name]:.3f}, below the minimum of {minimum:g}"
        for name, minimum in config.model_dump(exclude_none=True).items()
        if values[name] < minimum
    ]
