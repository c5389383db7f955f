"""What a classifier learns from the `study` recipe's synthetic pool, alone and injected."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.project import open_or_create_project
from evenscan.compute.device import DeviceConfig, select_device
from evenscan.data.datasets import ImageDataset, WeightedDataset
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage
from evenscan.data.splits import HOLDOUT, TRAINING, VALIDATION
from evenscan.evaluation.evaluator import Evaluator, PredictFn
from evenscan.evaluation.thresholds import fit_decision_rule
from evenscan.gan.image_grid import resize_images
from evenscan.gan.records import COMMON_SCOPE
from evenscan.imbalance.config import BalanceConfig
from evenscan.imbalance.injection import inject_synthetic_images
from evenscan.models.config import ClassifierConfig
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.pools import load_pool
from evenscan.training.config import TrainingBudget
from evenscan.training.prediction import predict_logits
from evenscan.training.trainer import train_classifier

BUDGET = TrainingBudget(size=64, epochs=1, max_epoch_images=4800)
VALIDATION_IMAGE_COUNT = 8  # during training: with one epoch, there is no checkpoint to select
SYNTHETIC_TEST_STRIDE = 20  # every 20th synthetic image is excluded from training


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Train one classifier on each training set, and evaluate it on real and synthetic images."""
    with open_or_create_project(data_path, "study", "pool", ["gan.per_fold=false"]) as params:
        data = load_experiment_data()
        device_config = select_device(params.compute)
        training_table = data.store.table.iloc[data.splits.get_indices(TRAINING)]
        lineage = Lineage.from_images(training_table, data.patient_key)
        evaluator = Evaluator(data.store, lineage, data.patient_key)
        training_pool, test_pool = _split_pool(load_pool(COMMON_SCOPE).dataset)

        results = {}
        for name, training_set in _build_training_sets(data, training_pool).items():
            predict = _train_predictor(data, training_set, device_config)
            results[name] = _evaluate_predictor(data, evaluator, predict, test_pool)
            print(name, results[name], flush=True)
    return {"data": params.data.name, "trained_on": results}


def _split_pool(pool: ImageDataset) -> tuple[ImageDataset, ImageDataset]:
    """Return the synthetic images to train on, and those to test on."""
    is_test = pool.indices % SYNTHETIC_TEST_STRIDE == 0
    training_pool = ImageDataset(pool.images, pool.indices[~is_test], pool.labels[~is_test])
    test_pool = ImageDataset(pool.images, pool.indices[is_test], pool.labels[is_test])
    return training_pool, test_pool


def _build_training_sets(data: ExperimentData, pool: ImageDataset) -> dict[str, WeightedDataset]:
    real_dataset = data.store.get_dataset(data.splits.get_indices(TRAINING))
    reserved_dataset = data.store.get_dataset(data.splits.reserved_indices)
    noise_dataset = _sample_noisy_class_means(reserved_dataset, pool)

    def inject_pool(config: BalanceConfig) -> WeightedDataset:
        class_names = data.store.class_names
        return inject_synthetic_images(real_dataset, class_names, pool, config, seed=0).dataset

    return {
        "synthetic only": WeightedDataset.from_datasets(pool),
        "noisy class means": WeightedDataset.from_datasets(noise_dataset),
        "real only": WeightedDataset.from_datasets(real_dataset),
        "injected with even shares": inject_pool(BalanceConfig(even_shares=True)),
        "injected as published": inject_pool(BalanceConfig(even_shares=False)),
    }


def _sample_noisy_class_means(real_dataset: ImageDataset, pool: ImageDataset) -> ImageDataset:
    """Sample a control for `pool` from independent Gaussians, fitted for each class and pixel."""
    rng = np.random.default_rng(0)
    image_size = pool.images.shape[-1]
    class_samples = []
    for label, sample_count in enumerate(np.bincount(pool.labels)):
        class_indices = real_dataset.indices[real_dataset.labels == label]
        class_images = resize_images(real_dataset.images, class_indices, image_size)
        shape = (sample_count, image_size, image_size)
        samples = rng.normal(class_images.mean(axis=0), class_images.std(axis=0), shape)
        class_samples.append(samples.clip(0, 255).astype(np.uint8))
    return ImageDataset(np.concatenate(class_samples), np.arange(len(pool)), pool.labels)


def _train_predictor(
    data: ExperimentData, training_set: WeightedDataset, device_config: DeviceConfig
) -> PredictFn:
    validation_indices = data.splits.get_indices(VALIDATION)[:VALIDATION_IMAGE_COUNT]
    result = train_classifier(
        training_set,
        data.store.get_dataset(validation_indices),
        class_count=len(data.store.class_names),
        config=ClassifierConfig(),
        budget=BUDGET,
        device_config=device_config,
        seed=0,
    )
    return partial(predict_logits, result.model, device_config)


def _evaluate_predictor(
    data: ExperimentData, evaluator: Evaluator, predict: PredictFn, test_pool: ImageDataset
) -> dict[str, Any]:
    """Fit a decision rule on the validation set, and evaluate on the test set and `test_pool`."""
    rule = fit_decision_rule(evaluator.evaluate(predict, data.splits.get_indices(VALIDATION)))
    uncalibrated = evaluator.evaluate(predict, data.splits.get_indices(HOLDOUT))
    metrics = uncalibrated.with_decision_rule(rule).compute_metrics()

    synthetic_logits = predict(test_pool.images, test_pool.indices)
    predicted_labels = rule.predict_labels(rule.compute_probabilities(synthetic_logits))
    synthetic_recalls = {}
    for label, class_name in enumerate(data.store.class_names):
        is_correct = predicted_labels[test_pool.labels == label] == label
        synthetic_recalls[class_name] = round(float(is_correct.mean()), 3)

    return {
        "macro_f1": round(metrics.macro_f1, 3),
        "uncalibrated": round(uncalibrated.compute_metrics().macro_f1, 3),
        "recall": {
            class_name: round(class_metrics.recall, 3)
            for class_name, class_metrics in metrics.per_class.items()
        },
        "recall_of_synthetic": synthetic_recalls,
    }
