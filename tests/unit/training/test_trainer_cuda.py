"""Classifier training on CUDA: graphs change no result, and the result is close to the CPU's."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from evenscan.data.datasets import WeightedDataset
from evenscan.models.config import CUSTOM_NETWORK_NAMES
from evenscan.training import trainer
from evenscan.training.config import CheckpointCriterion, TrainingBudget
from support.classifier_inputs import NO_JITTER, make_classifier_config
from support.cuda import (
    MAX_RELATIVE_ERRORS,
    NEGLIGIBLE_LEARNING_RATE,
    compute_relative_error,
    make_learnable_dataset,
    make_noise_dataset,
    requires_cuda,
    run_graphed_resumed_and_eager,
    select_cuda_device,
)
from support.resuming import assert_bitwise_equal

pytestmark = requires_cuda

SINGLE_LABEL_DATASET = make_noise_dataset()
MULTI_LABEL_DATASET = replace(SINGLE_LABEL_DATASET, labels=np.arange(96).reshape(48, 2) % 3 == 0)


def train_last_snapshot(dataset, config, budget, device_config, checkpoint=None):
    result = trainer.train_classifier(
        WeightedDataset.from_datasets(dataset),
        dataset,
        class_count=2,
        config=config,
        budget=budget,
        device_config=device_config,
        seed=0,
        initial_weights={},  # nothing is downloaded
        checkpoint=checkpoint,
    )
    return result.snapshots[CheckpointCriterion.LAST]


@pytest.mark.parametrize(
    ("dataset", "overrides"),
    [
        (SINGLE_LABEL_DATASET, {"optimiser": "adam"}),
        (SINGLE_LABEL_DATASET, {"optimiser": "sgd"}),
        (SINGLE_LABEL_DATASET, {"optimiser": "nadam"}),
        (SINGLE_LABEL_DATASET, {"optimiser": "adagrad"}),
        (SINGLE_LABEL_DATASET, {"network": "dl_crc", "whiten": 8}),
        (SINGLE_LABEL_DATASET, {"network": "topology"}),
        (MULTI_LABEL_DATASET, {"augment": {"until": 0.5, "frame": 0.5}}),
    ],
)
def test_graphed_resumed_and_eager_training_give_identical_weights(
    dataset, overrides, tmp_path, monkeypatch
):
    config = make_classifier_config(frozen_groups=1, batch_size=8, **overrides)
    if config.network not in CUSTOM_NETWORK_NAMES:
        config = config.model_copy(update={"weights": "imagenet"})  # random weights are not frozen
    budget = TrainingBudget(size=48, epochs=2)

    def train_weights(checkpoint):
        snapshot = train_last_snapshot(dataset, config, budget, select_cuda_device(), checkpoint)
        return snapshot.weights

    graphed_weights, resumed_weights, eager_weights = run_graphed_resumed_and_eager(
        train_weights, trainer, tmp_path / "checkpoint", monkeypatch
    )
    assert_bitwise_equal(resumed_weights, graphed_weights)
    assert_bitwise_equal(eager_weights, graphed_weights)


@pytest.mark.parametrize(("bf16", "max_relative_error"), MAX_RELATIVE_ERRORS)
@pytest.mark.parametrize("network", ["test_resnet", "resnetv2_50"])
def test_cuda_training_gives_logits_close_to_cpu_training(
    cpu_device, network, bf16, max_relative_error
):
    def train_logits(device_config, learning_rate=1e-3):
        # No dropout or jitter, since each device has its own random number generator.
        config = make_classifier_config(
            network, dropout=0, augment=NO_JITTER, batch_size=16, learning_rate=learning_rate
        )
        budget = TrainingBudget(size=64, epochs=4)
        snapshot = train_last_snapshot(make_learnable_dataset(), config, budget, device_config)
        return torch.tensor(snapshot.validation_logits)

    cuda_logits = train_logits(select_cuda_device(bf16))
    cpu_logits = train_logits(cpu_device)
    untrained_logits = train_logits(cpu_device, NEGLIGIBLE_LEARNING_RATE)
    assert compute_relative_error(cuda_logits, cpu_logits, untrained_logits) < max_relative_error
