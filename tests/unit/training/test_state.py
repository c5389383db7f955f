"""The retention and serialization of snapshots."""

import numpy as np
import torch

from evenscan.compute.state_file import load_state, save_state
from evenscan.training.records import EpochMetrics
from evenscan.training.state import Snapshot, TrainState


def make_train_state(losses, accuracies):
    """Return the state after one epoch per validation loss. A weight holds the epoch number."""
    state = TrainState()
    for number, (loss, accuracy) in enumerate(zip(losses, accuracies, strict=True), start=1):
        epoch = EpochMetrics(
            number=number,
            images_seen=8 * number,
            train_loss=1.0,
            validation_loss=loss,
            validation_accuracy=accuracy,
        )
        state.record_step(torch.tensor(1.0))
        state.record_epoch(Snapshot(epoch, {"weight": torch.tensor(number)}, np.zeros((2, 2))))
    return state


def test_only_selected_snapshots_are_retained_and_the_earlier_epoch_wins_a_tie():
    state = make_train_state([0.9, 0.3, 0.5, 0.3, 0.6], [0.5, 0.6, 0.8, 0.8, 0.7])
    selected_epochs = {
        criterion: snapshot.epoch.number for criterion, snapshot in state.select_snapshots().items()
    }
    assert selected_epochs == {"best loss": 2, "best accuracy": 3, "last": 5}
    assert [snapshot.epoch.number for snapshot in state.snapshots] == [2, 3, 5]
    assert len(state.history) == 5


def test_state_survives_a_checkpoint_file(tmp_path):
    state = make_train_state([0.9, 0.3, 0.5], [0.5, 0.8, 0.6])
    state.record_step(torch.tensor(0.25))
    save_state(tmp_path / "checkpoint", state.state_dict())

    restored_state = TrainState.from_state_dict(load_state(tmp_path / "checkpoint"))

    assert restored_state.step_count == 4
    assert restored_state.step_losses == [0.25]
    assert restored_state.history == state.history
    assert [snapshot.epoch.number for snapshot in restored_state.snapshots] == [2, 3]
    assert [snapshot.weights["weight"] for snapshot in restored_state.snapshots] == [2, 3]
