"""`python -m benchmarks.accuracy PROJECT`: a trained project's metrics, as the paper reports them.

The project's classes must be classes of the COVID-19 Radiography Database.
"""

import json
import sys
from contextlib import chdir

import numpy as np

from evenscan.data.sources.resolve import KAGGLE_COUNTS
from evenscan.data.splits import HOLDOUT
from evenscan.data.store import ImageStore
from evenscan.evaluation.bootstrap import (
    LOWER_QUANTILE,
    UPPER_QUANTILE,
    generate_bootstrap_weights,
)
from evenscan.evaluation.metrics import (
    ConfusionCounts,
    Values,
    compute_aggregate_metrics,
    compute_confusion_counts,
    compute_per_class_metrics,
)
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.classifier import load_training_summary
from evenscan.pipeline.artifacts.out_of_fold import load_out_of_fold_predictions
from evenscan.pipeline.artifacts.split_predictions import load_split_predictions


def estimate_metrics(store: ImageStore, predictions: PredictionTable) -> dict[str, object]:
    """Return each metric as [value, low, high], with a 95% interval from a bootstrap of groups."""
    weight_blocks = generate_bootstrap_weights(store.get_group_indices(predictions.indices))
    bootstrap_weights = np.concatenate(list(weight_blocks))
    counts = compute_confusion_counts(predictions.y_true, predictions.y_pred)
    resampled_counts = compute_confusion_counts(
        predictions.y_true, predictions.y_pred, bootstrap_weights
    )
    resampled_metrics = _compute_metrics(resampled_counts, store.class_names)

    estimates: dict[str, object] = {"images": len(predictions)}
    for name, value in _compute_metrics(counts, store.class_names).items():
        low, high = np.quantile(resampled_metrics[name], [LOWER_QUANTILE, UPPER_QUANTILE])
        estimates[name] = np.round([value, low, high], 4).tolist()
    return estimates


def _compute_metrics(counts: ConfusionCounts, class_names: list[str]) -> dict[str, Values]:
    aggregate_metrics = compute_aggregate_metrics(counts)
    recalls = compute_per_class_metrics(counts).recall
    database_counts = [KAGGLE_COUNTS[class_name] for class_name in class_names]
    metrics = {
        "accuracy": aggregate_metrics.accuracy,
        "macro_f1": aggregate_metrics.macro_f1,
        "accuracy at the database's mix": np.average(recalls, axis=-1, weights=database_counts),
    }
    for class_index, class_name in enumerate(class_names):
        metrics[f"recall of {class_name}"] = recalls[..., class_index]
    return metrics


def main(project_directory: str) -> None:
    """Print the selected arm's metrics on the test set, alone and pooled with the folds."""
    with chdir(project_directory):
        store = ImageStore(paths.STORE)
        arm_name = load_training_summary().arm_name
        holdout = load_split_predictions(HOLDOUT, store.class_names)
        out_of_fold = load_out_of_fold_predictions(store.class_names)
    result = {"arm": arm_name, "holdout": estimate_metrics(store, holdout)}
    if out_of_fold is not None and arm_name in out_of_fold.arm_names:
        first_seed = out_of_fold.select_arm(arm_name).select_seed(1)
        pooled = PredictionTable.concatenate([first_seed, holdout])
        result["folds and holdout"] = estimate_metrics(store, pooled)
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
