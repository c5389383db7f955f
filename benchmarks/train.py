"""Training time to reach a macro-F1, against the paper's training setup and an optimized one."""

import math
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.baseline_training import (
    IMAGE_SIZE,
    BaselineConfig,
    ImageFileDataset,
    TrainingCost,
    train_baseline,
)
from benchmarks.project import create_temporary_project
from evenscan.compute.device import select_device
from evenscan.compute.tasks import TaskContext
from evenscan.config.schema import Params
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.splits import HOLDOUT, TRAINING, VALIDATION
from evenscan.evaluation.bootstrap import compute_confidence_intervals
from evenscan.evaluation.evaluator import Evaluator
from evenscan.evaluation.thresholds import fit_decision_rule
from evenscan.experiments.arms import resolve_arms
from evenscan.experiments.training_inputs import TrainingInputs, build_lineage
from evenscan.experiments.training_run import TrainingSpec, train_arm
from evenscan.export.onnx_export import load_classifier
from evenscan.models.classifier import Classifier
from evenscan.models.config import ClassifierConfig
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.training_inputs import load_training_inputs
from evenscan.pipeline.runner import run_stage
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from evenscan.training.prediction import predict_logits
from evenscan.training.trainer import TrainingResult

BASELINE_SECONDS = 1800
BASELINES = {
    "paper": BaselineConfig(learning_rate=7.26e-5, is_optimized=False),
    "competent": BaselineConfig(learning_rate=3e-4, is_optimized=True),
}
EVENSCAN_ASSIGNMENTS = (
    "compute.device=cpu",
    "gan.enabled=false",
    "arms=[{name: evenscan, balance: {siir: 0.0, sampling: over, ratio: 4}}]",
    # The baselines use no augmentation, and may learn from the image border.
    "classifier.augment={rotation_degrees: 0.0, shift: 0.0, zoom: 0.0, tone: 0.0, frame: 0.0}",
)
# The time budget in seconds and the image size of each of evenscan's training runs.
EVENSCAN_BUDGETS = (
    (BASELINE_SECONDS / 30, 96),
    (BASELINE_SECONDS / 10, 128),
    (BASELINE_SECONDS / 3, 160),
)
# Two timed probe runs convert a time budget to an image count, which aims at a fraction of it.
SHORT_PROBE_IMAGE_COUNT = 64
LONG_PROBE_IMAGE_COUNT = 704
TARGET_BUDGET_FRACTION = 0.92
VALIDATION_IMAGE_COUNT = 64  # per epoch; it can be small because the last epoch is evaluated


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Train evenscan with each time budget and both baselines, and compare test-set macro-F1."""
    if data_path is None or not data_path.is_dir():
        raise SystemExit(
            "The baselines read image files. Set DATA to a directory of class directories."
        )
    with create_temporary_project(data_path, "laptop", "pool", EVENSCAN_ASSIGNMENTS) as params:
        start_time = time.perf_counter()
        run_stage("ingest", params)
        ingest_seconds = time.perf_counter() - start_time

        inputs = load_training_inputs(params.compute)
        evenscan_results = [
            _measure_evenscan(inputs, params, image_size, budget_seconds, ingest_seconds)
            for budget_seconds, image_size in EVENSCAN_BUDGETS
        ]
        baseline_results = {
            name: _measure_baseline(inputs, params, config) for name, config in BASELINES.items()
        }
    for baseline_result in baseline_results.values():
        baseline_result["ratio"] = _compute_speedup(evenscan_results, baseline_result)
    return {
        "ratio": baseline_results["competent"]["ratio"],
        "data": params.data.name,
        "weights": params.classifier.weights,
        "precision": str(select_device(params.compute)),
        "ingest_seconds": round(ingest_seconds, 1),
        "evenscan": evenscan_results,
        **baseline_results,
    }


def _compute_speedup(results: list[dict[str, Any]], baseline_result: dict[str, Any]) -> float:
    """Compare the baseline with the fastest run that reaches its macro-F1, or else return 0."""
    matching_seconds = [
        result["seconds"] for result in results if result["macro_f1"] >= baseline_result["macro_f1"]
    ]
    if not matching_seconds:
        return 0
    return float(round(baseline_result["seconds"] / min(matching_seconds), 2))


def _measure_evenscan(
    inputs: TrainingInputs,
    params: Params,
    image_size: int,
    budget_seconds: float,
    ingest_seconds: float,
) -> dict[str, Any]:
    """Train from the pretrained weights within `budget_seconds`, which includes ingestion."""
    train_on = partial(_train_and_measure_seconds, inputs, params, image_size)
    train_on(SHORT_PROBE_IMAGE_COUNT)  # warmup
    _, short_seconds = train_on(SHORT_PROBE_IMAGE_COUNT)
    _, long_seconds = train_on(LONG_PROBE_IMAGE_COUNT)
    extra_image_count = LONG_PROBE_IMAGE_COUNT - SHORT_PROBE_IMAGE_COUNT
    images_per_second = extra_image_count / (long_seconds - short_seconds)

    # The short probe's time approximates the fixed cost of a training run.
    available_seconds = TARGET_BUDGET_FRACTION * budget_seconds - ingest_seconds - short_seconds
    image_count = max(SHORT_PROBE_IMAGE_COUNT, round(available_seconds * images_per_second))
    result, training_seconds = train_on(image_count)
    last_epoch = result.restore_snapshot(CheckpointCriterion.LAST).epoch
    cost = TrainingCost(ingest_seconds + training_seconds, last_epoch.images_seen)
    return _evaluate_model(inputs, result.model, cost)


def _train_and_measure_seconds(
    inputs: TrainingInputs, params: Params, image_size: int, image_count: int
) -> tuple[TrainingResult, float]:
    """Train on about `image_count` images in total, and return the result and its time."""
    epoch_count = math.ceil(image_count / len(inputs.data.splits.get_indices(TRAINING)))
    budget = TrainingBudget(
        size=image_size,
        epochs=epoch_count,
        max_epoch_images=image_count // epoch_count,
        max_validation_images=VALIDATION_IMAGE_COUNT,
    )
    (arm,) = resolve_arms(params.arms, params.classifier, params.balance)
    start_time = time.perf_counter()
    trained_arm = train_arm(TaskContext(), inputs, TrainingSpec(arm, budget, params.seed))
    return trained_arm.result, time.perf_counter() - start_time


def _measure_baseline(
    inputs: TrainingInputs, params: Params, config: BaselineConfig
) -> dict[str, Any]:
    """Train in a new process, which lacks the allocator settings of `select_device`."""
    device_config = select_device(params.compute)
    classifier_config = ClassifierConfig(weights=params.classifier.weights, frozen_groups=0)
    weights_path = Path("baseline.safetensors")
    with ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn")) as executor:
        future = executor.submit(
            train_baseline,
            _build_file_dataset(inputs.data),
            classifier_config,
            config,
            has_native_bf16=device_config.bf16,
            budget_seconds=BASELINE_SECONDS,
            weights_path=weights_path,
        )
        cost = future.result()
    class_count = len(inputs.data.store.class_names)
    model = load_classifier(weights_path, classifier_config, class_count, IMAGE_SIZE)
    model.move_to_device(device_config.device)
    return _evaluate_model(inputs, model, cost)


def _build_file_dataset(data: ExperimentData) -> ImageFileDataset:
    """Return the source files of the training set."""
    indices = data.splits.get_indices(TRAINING)
    lookup_table = pd.read_csv(paths.LOOKUP, dtype=str).drop_duplicates("id")
    paths_by_id = lookup_table.set_index("id")["path"]
    image_ids = data.store.table["id"].iloc[indices]
    image_paths = [Path(path) for path in paths_by_id[image_ids]]
    return ImageFileDataset(image_paths, data.store.labels[indices].tolist())


def _evaluate_model(
    inputs: TrainingInputs, model: Classifier, cost: TrainingCost
) -> dict[str, Any]:
    """Evaluate on the test set, with a calibration and a decision rule from the validation set."""
    data = inputs.data
    lineage = build_lineage(inputs, data.splits.get_indices(TRAINING), pool_scope=None)
    evaluator = Evaluator(data.store, lineage, data.patient_key)
    predict = partial(predict_logits, model, select_device(inputs.compute_config))
    validation = evaluator.evaluate(predict, data.splits.get_indices(VALIDATION))
    rule = fit_decision_rule(validation)
    validation_metrics = validation.with_decision_rule(rule).compute_metrics()
    holdout = evaluator.evaluate(predict, data.splits.get_indices(HOLDOUT), rule)
    holdout_metrics = holdout.compute_metrics()
    interval = compute_confidence_intervals(holdout).headline.macro_f1
    result = {
        "seconds": round(cost.seconds, 1),
        "images_seen": cost.images_seen,
        "size": model.image_size,
        "macro_f1": round(holdout_metrics.macro_f1, 4),
        "accuracy": round(holdout_metrics.accuracy, 4),
        "interval": {"low": round(interval.low, 4), "high": round(interval.high, 4)},
        "validation_macro_f1": round(validation_metrics.macro_f1, 4),
    }
    print(result, flush=True)
    return result
