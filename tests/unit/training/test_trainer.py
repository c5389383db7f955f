"""The classifier training loop, on tiny networks and striped images."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from evenscan.compute import result_cache
from evenscan.compute.device import DeviceConfig
from evenscan.data.datasets import ImageDataset, WeightedDataset
from evenscan.models.config import ClassifierConfig
from evenscan.training import trainer
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from evenscan.training.prediction import predict_logits
from evenscan.training.trainer import DivergedError, train_classifier
from support.classifier_inputs import make_dag_config, make_striped_dataset
from support.resuming import assert_bitwise_equal, run_with_interruptions

OPTIMIZER_NAMES = ["adam", "sgd", "rmsprop", "adadelta", "nadam", "adagrad"]
REAL_DATASET = make_striped_dataset(48, 40, seed=0)
VALIDATION_SET = make_striped_dataset(20, 40, seed=1)
FROZEN_CONFIG = ClassifierConfig(network="test_resnet", frozen_groups=1, batch_size=24)


def make_tiny_config(**overrides):
    return make_dag_config(["1"], **{"batch_size": 8, "learning_rate": 0.05, **overrides})


def run_training(device_config, config=None, datasets=(REAL_DATASET,), epochs=2, seed=0, **options):
    return train_classifier(
        WeightedDataset.from_datasets(*datasets),
        VALIDATION_SET,
        class_count=2,
        config=config or make_tiny_config(),
        budget=TrainingBudget(size=32, epochs=epochs),
        device_config=device_config,
        seed=seed,
        **{"initial_weights": {}, **options},  # nothing is downloaded
    )


def predict_validation_logits(model, device_config):
    return predict_logits(model, device_config, VALIDATION_SET.images, VALIDATION_SET.indices)


def compute_cross_entropy(logits):
    return functional.cross_entropy(torch.tensor(logits), torch.tensor(VALIDATION_SET.labels))


@pytest.mark.parametrize("bf16", [False, True])
def test_model_learns_and_ends_with_the_weights_of_the_lowest_validation_loss(bf16):
    device_config = DeviceConfig(torch.device("cpu"), bf16)
    result = run_training(device_config, epochs=8)
    logits = predict_validation_logits(result.model, device_config)
    assert np.array_equal(logits.argmax(axis=1), VALIDATION_SET.labels)
    lowest_loss = min(epoch.validation_loss for epoch in result.history)
    assert compute_cross_entropy(logits) == pytest.approx(lowest_loss, abs=1e-5)


def test_seed_determines_the_result(cpu_device):
    history = run_training(cpu_device, seed=0).history
    assert run_training(cpu_device, seed=0).history == history
    assert run_training(cpu_device, seed=1).history != history


def test_synthetic_images_of_another_size_are_used_but_add_no_steps(cpu_device):
    synthetic_dataset = make_striped_dataset(100, 14, seed=2)
    baseline = run_training(cpu_device)
    injected = run_training(cpu_device, datasets=[REAL_DATASET, synthetic_dataset])
    assert baseline.history[-1].images_seen == injected.history[-1].images_seen == 96
    assert baseline.history != injected.history


def test_validation_loss_is_corrected_for_the_training_class_distribution(cpu_device):
    pool = make_striped_dataset(96, 40, seed=2)
    class_1_dataset = ImageDataset(pool.images, pool.indices[1::2], pool.labels[1::2])
    result = run_training(cpu_device, datasets=[REAL_DATASET, class_1_dataset])
    logits = result.snapshots[CheckpointCriterion.BEST_LOSS].validation_logits
    expected_loss = compute_cross_entropy(logits - np.log([1, 3]))  # class 1 has tripled
    assert result.best_epoch.validation_loss == pytest.approx(expected_loss.item(), abs=1e-5)


def test_frozen_layers_keep_their_weights_and_batch_statistics(cpu_device):
    result = run_training(cpu_device, FROZEN_CONFIG, epochs=1)
    network_after_one_epoch = result.model.network
    network_after_two_epochs = run_training(cpu_device, FROZEN_CONFIG, epochs=2).model.network
    assert (network_after_one_epoch.bn1.running_var == 1).all()
    assert torch.equal(
        network_after_one_epoch.conv1[0].weight, network_after_two_epochs.conv1[0].weight
    )
    assert not torch.equal(network_after_one_epoch.fc.weight, network_after_two_epochs.fc.weight)


def test_classifier_given_as_initial_weights_is_fine_tuned_in_place(cpu_device):
    first_run = run_training(cpu_device, epochs=4)
    second_run = run_training(cpu_device, epochs=1, initial_weights=first_run.model)
    assert second_run.model is first_run.model
    assert second_run.history[0].train_loss < first_run.history[0].train_loss


def test_divergence_raises_an_error_that_names_the_learning_rate(cpu_device):
    with pytest.raises(DivergedError, match=r"classifier\.learning_rate, which is 1e\+30"):
        run_training(cpu_device, make_tiny_config(learning_rate=1e30))


def override_losses(monkeypatch, train_losses, validation_losses):
    """Make each epoch report the given losses, and return the epoch count."""
    validate_model = trainer.validate_model
    train_iterator = iter(train_losses)
    validation_iterator = iter(validation_losses)
    monkeypatch.setattr(trainer, "fmean", lambda step_losses: next(train_iterator))
    monkeypatch.setattr(
        trainer,
        "validate_model",
        lambda *arguments: replace(validate_model(*arguments), loss=next(validation_iterator)),
    )
    return len(train_losses)


@pytest.mark.parametrize(
    ("train_loss", "validation_loss"), [(1, math.nan), (1, math.inf), (math.nan, 1), (1e6, 1e6)]
)
def test_divergence_after_the_first_epoch_raises_an_error(
    train_loss, validation_loss, cpu_device, monkeypatch
):
    epoch_count = override_losses(monkeypatch, [1, train_loss, 1], [1, validation_loss, 1])
    with pytest.raises(DivergedError, match="diverged in epoch 2"):
        run_training(cpu_device, epochs=epoch_count)


def test_initial_overshoot_and_validation_spike_are_not_divergence(cpu_device, monkeypatch):
    epoch_count = override_losses(monkeypatch, [1e4, 1, 1], [1e4, 1, 1e4])
    assert run_training(cpu_device, epochs=epoch_count).best_epoch.number == 2


@pytest.mark.parametrize("optimizer_name", OPTIMIZER_NAMES)
def test_every_optimizer_learns_and_every_snapshot_can_be_restored(cpu_device, optimizer_name):
    learning_rate = {"adadelta": 5, "sgd": 0.2}.get(optimizer_name, 0.05)
    config = make_tiny_config(optimiser=optimizer_name, learning_rate=learning_rate)
    result = run_training(cpu_device, config, epochs=4)

    assert result.history[-1].train_loss < 0.8 * result.history[0].train_loss
    assert result.snapshots[CheckpointCriterion.LAST].epoch.number == 4
    best_accuracy = max(epoch.validation_accuracy for epoch in result.history)
    most_accurate_epoch = result.snapshots[CheckpointCriterion.BEST_ACCURACY].epoch
    assert most_accurate_epoch.validation_accuracy == best_accuracy
    for criterion in CheckpointCriterion:
        snapshot = result.restore_snapshot(criterion)
        logits = predict_validation_logits(result.model, cpu_device)
        assert_bitwise_equal(logits, snapshot.validation_logits)


@pytest.mark.parametrize(
    "config",
    [
        *(make_tiny_config(optimiser=name, batch_size=24) for name in OPTIMIZER_NAMES),
        FROZEN_CONFIG,
    ],
    ids=[*OPTIMIZER_NAMES, "frozen_layers"],
)
def test_training_resumes_exactly_after_every_step_and_validation_chunk(
    config, cpu_device, tmp_path, monkeypatch
):
    monkeypatch.setattr(result_cache, "CHUNK_SIZE", 12)
    expected_result = run_training(cpu_device, config)
    reported_epochs = []

    def resume_training(checkpoint):
        return run_training(
            cpu_device, config, checkpoint=checkpoint, on_epoch=reported_epochs.append
        )

    result, start_count = run_with_interruptions(resume_training, tmp_path / "checkpoint")

    saves_per_epoch = 2 + 2  # training steps and validation chunks
    assert start_count == 1 + 2 * saves_per_epoch
    assert result.history == reported_epochs == expected_result.history
    for criterion, expected_snapshot in expected_result.snapshots.items():
        snapshot = result.snapshots[criterion]
        assert_bitwise_equal(snapshot.weights, expected_snapshot.weights)
        assert_bitwise_equal(snapshot.validation_logits, expected_snapshot.validation_logits)
