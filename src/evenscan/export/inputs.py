"""What the export of a trained classifier takes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.datasets import Indices
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage
from evenscan.evaluation.config import PackageConfig
from evenscan.evaluation.evaluator import Evaluator
from evenscan.evaluation.prediction_tables import OutOfFoldPredictions
from evenscan.export.onnx_evaluation import OnnxEvaluator
from evenscan.models.classifier import Classifier

SHUFFLE_SEED = 0


@dataclass(frozen=True)
class ExportInputs:
    """A trained classifier, the data that calibrates and evaluates it, and storage for the work.

    Attributes:
        model: In evaluation mode, on the CPU.
        network_name: The value of `classifier.network`, for error messages.
        lineage: The images that `model` was trained on.
        out_of_fold: The cross-validation predictions of the model's arm, if there are any. They
            supplement a validation set that is too small for the operating point.
        work_directory: Receives the ONNX files. A resumed export reuses the float one.
        checkpoint: Stores the model outputs that are already computed.
    """

    model: Classifier
    network_name: str
    lineage: Lineage
    data: ExperimentData
    out_of_fold: OutOfFoldPredictions | None
    config: PackageConfig
    work_directory: Path
    checkpoint: CheckpointManager

    @cached_property
    def training_indices(self) -> Indices:
        """The store indices of the images in `lineage`, in a fixed random order.

        These are not the whole training set, because undersampling leaves some images out.
        """
        indices = self.lineage.find_indices(self.data.store.table)
        return np.random.default_rng(SHUFFLE_SEED).permutation(indices)

    @cached_property
    def onnx_evaluator(self) -> OnnxEvaluator:
        """An evaluator that excludes the images and groups in `lineage`."""
        evaluator = Evaluator(self.data.store, self.lineage, self.data.patient_key)
        return OnnxEvaluator(evaluator, self.checkpoint)
