"""The position of a training run, and the snapshots of its best epochs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from evenscan.compute.torch_state import convert_to_tensors
from evenscan.training.config import CheckpointCriterion
from evenscan.training.records import EpochMetrics


@dataclass(frozen=True)
class Snapshot:
    """The model at the end of one epoch.

    Attributes:
        epoch: The epoch's number and metrics.
        weights: A copy of the model's state dict.
        validation_logits: The logits of the validation images, of shape (image_count,
            class_count), without the correction for the training set's class distribution.
    """

    epoch: EpochMetrics
    weights: dict[str, Tensor]
    validation_logits: NDArray[np.floating[Any]]


@dataclass
class TrainState:
    """The state of a training run, apart from the model, the optimizer and the RNGs.

    Attributes:
        step_count: The number of completed steps, over all epochs.
        step_losses: The loss of each completed step of the current epoch. They stay tensors until
            they are needed, since reading one synchronizes the GPU.
        history: The metrics of each completed epoch.
        snapshots: The epochs that a `CheckpointCriterion` selects, oldest first.
    """

    step_count: int = 0
    step_losses: list[Tensor | float] = field(default_factory=list)
    history: list[EpochMetrics] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)

    def record_step(self, loss: Tensor) -> None:
        """Count a completed step."""
        self.step_losses.append(loss)
        self.step_count += 1

    def record_epoch(self, new_snapshot: Snapshot) -> None:
        """Add a completed epoch, and discard the snapshots that no criterion selects any more."""
        self.step_losses.clear()
        self.history.append(new_snapshot.epoch)
        self.snapshots.append(new_snapshot)
        selected_epochs = {snapshot.epoch.number for snapshot in self.select_snapshots().values()}
        self.snapshots = [
            snapshot for snapshot in self.snapshots if snapshot.epoch.number in selected_epochs
        ]

    def select_snapshots(self) -> dict[CheckpointCriterion, Snapshot]:
        """Return the snapshot that each criterion selects. The earlier epoch wins a tie."""
        return {
            CheckpointCriterion.BEST_LOSS: min(
                self.snapshots, key=lambda snapshot: snapshot.epoch.validation_loss
            ),
            CheckpointCriterion.BEST_ACCURACY: max(
                self.snapshots, key=lambda snapshot: snapshot.epoch.validation_accuracy
            ),
            CheckpointCriterion.LAST: self.snapshots[-1],
        }

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint. The keys are part of the checkpoint format."""
        return {
            "steps": self.step_count,
            "losses": [float(loss) for loss in self.step_losses],
            "history": [epoch.model_dump() for epoch in self.history],
            "snapshots": [
                (snapshot.epoch.number, snapshot.weights, snapshot.validation_logits)
                for snapshot in self.snapshots
            ],
        }

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> Self:
        """Restore a `state_dict`, whose tensors may have become NumPy arrays."""
        history = [EpochMetrics.model_validate(epoch) for epoch in state["history"]]
        snapshots = [
            Snapshot(history[epoch_number - 1], convert_to_tensors(weights), validation_logits)
            for epoch_number, weights, validation_logits in state["snapshots"]
        ]
        return cls(state["steps"], state["losses"], history, snapshots)
