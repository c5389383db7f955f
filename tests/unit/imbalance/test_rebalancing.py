"""Resampling and loss corrections, on a dataset with 900 common and 100 rare images."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from evenscan.data.datasets import ImageDataset, WeightedDataset
from evenscan.imbalance.config import BalanceConfig
from evenscan.imbalance.injection import inject_synthetic_images
from evenscan.imbalance.rebalancing import rebalance_dataset
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from evenscan.training.trainer import train_classifier
from support.classifier_inputs import NO_JITTER, make_blank_dataset, make_dag_config


def make_rebalanced_dataset(siir=0, **config_values):
    config = BalanceConfig(siir=siir, **config_values)
    real_dataset = make_blank_dataset([900, 100])
    pool = make_blank_dataset([300, 300])
    injection = inject_synthetic_images(real_dataset, ["common", "rare"], pool, config, seed=0)
    return rebalance_dataset(injection.dataset, 2, config, seed=0)


@pytest.mark.parametrize(
    ("sampling", "distinct_counts"), [("over", [900, 100]), ("under", [100, 100])]
)
def test_resampling_samples_each_class_equally_often(sampling, distinct_counts):
    dataset = make_rebalanced_dataset(sampling=sampling)
    indices = dataset.sample_indices(5000, np.random.default_rng(0))
    assert dataset.labels[indices].mean() == pytest.approx(0.5, abs=0.01)
    assert np.bincount(dataset.labels[np.unique(indices)]).tolist() == distinct_counts
    assert len(dataset.real_dataset) == 1000  # so the number of training steps is unchanged


@pytest.mark.parametrize(("ratio", "class_counts"), [(3, [900, 300]), (20, [900, 100])])
def test_oversampling_stops_at_the_ratio(ratio, class_counts):
    dataset = make_rebalanced_dataset(sampling="over", ratio=ratio)
    assert dataset.get_effective_class_counts(2) == pytest.approx(class_counts)


@pytest.mark.parametrize(("ratio", "common_count"), [(1, 100), (2, 200), (3, 300), (20, 900)])
def test_undersampling_stops_at_the_ratio(ratio, common_count):
    dataset = make_rebalanced_dataset(sampling="under", ratio=ratio)
    assert np.bincount(dataset.sampled_real_dataset.labels).tolist() == [common_count, 100]


@pytest.mark.parametrize("siir", [0, 0.3])
@pytest.mark.parametrize("sampling", ["natural", "over", "under"])
@pytest.mark.parametrize("loss", ["weighted", "adjusted"])
def test_combined_methods_correct_the_imbalance_only_once(siir, sampling, loss):
    dataset = make_rebalanced_dataset(siir=siir, sampling=sampling, loss=loss)
    common_correction, rare_correction = dataset.compute_prior_correction(2)
    assert common_correction - rare_correction == pytest.approx(np.log(9))


@pytest.mark.parametrize("loss", ["weighted", "adjusted"])
def test_multi_label_loss_balances_each_label_separately(loss):
    labels = np.arange(100)[:, None] < [10, 50]  # prevalences of 10% and 50%
    real_dataset = ImageDataset(np.zeros((100, 8, 8), np.uint8), np.arange(100), labels)
    dataset = WeightedDataset.from_datasets(real_dataset)
    rebalanced_dataset = rebalance_dataset(dataset, 2, BalanceConfig(loss=loss), seed=0)
    assert rebalanced_dataset.compute_prior_correction(2) == pytest.approx(np.log([1 / 9, 1]))


@pytest.mark.parametrize(
    ("loss", "rare_probability"), [("plain", 0.1), ("weighted", 0.5), ("adjusted", 0.5)]
)
def test_network_trained_on_blank_images_learns_the_remaining_prior(
    cpu_device, loss, rare_probability
):
    config = make_dag_config(["1"], width=2, dropout=0, learning_rate=0.05, augment=NO_JITTER)
    result = train_classifier(
        make_rebalanced_dataset(loss=loss),
        make_blank_dataset([9, 1]),
        class_count=2,
        config=config,
        budget=TrainingBudget(size=32, epochs=3),
        device_config=cpu_device,
        seed=0,
    )
    logits = result.snapshots[CheckpointCriterion.LAST].validation_logits
    assert softmax(logits[0])[1] == pytest.approx(rare_probability, abs=0.1)
    assert result.best_epoch.validation_loss == pytest.approx(entropy([9, 1]), abs=0.03)
