"""Resumable inference passes of an ONNX file over an image store."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.result_cache import CHUNK_SIZE, ResultCache
from evenscan.data.datasets import Indices
from evenscan.evaluation.evaluator import Evaluator, Predictions
from evenscan.inference.decision_rule import DecisionRule
from evenscan.inference.onnx_model import ModelOutputs, OnnxModel
from evenscan.utils.progress import track_progress


@dataclass(frozen=True)
class OnnxEvaluation:
    """An ONNX model's predictions and raw outputs for the same images."""

    predictions: Predictions
    outputs: ModelOutputs

    def with_decision_rule(self, decision_rule: DecisionRule) -> Self:
        """Return a copy whose predictions use `decision_rule`."""
        return replace(self, predictions=self.predictions.with_decision_rule(decision_rule))


@dataclass(frozen=True)
class OnnxEvaluator:
    """Runs ONNX files on the images of `evaluator.store`, and keeps the outputs in a checkpoint.

    The `title` of a pass labels its progress bar and is its cache key, so it must be unique.
    """

    evaluator: Evaluator
    checkpoint: CheckpointManager

    def compute_outputs(self, onnx_path: Path, indices: Indices, title: str) -> ModelOutputs:
        """Return the outputs for all of `indices`, including any training images."""
        model = OnnxModel(onnx_path)
        images = self.evaluator.store.images
        chunk_count = math.ceil(len(indices) / CHUNK_SIZE)
        with track_progress(title, chunk_count) as on_progress:
            compute_chunk = partial(model.compute_outputs, images, on_progress=on_progress)
            chunks = ResultCache(self.checkpoint, title).map_chunks(compute_chunk, indices)
        return ModelOutputs.concatenate(chunks)

    def evaluate(self, onnx_path: Path, indices: Indices, title: str) -> OnnxEvaluation:
        """Return uncalibrated predictions for those `indices` that are not in the lineage."""
        evaluation_indices = self.evaluator.get_evaluation_indices(indices)
        outputs = self.compute_outputs(onnx_path, evaluation_indices, title)
        predictions = Predictions.from_logits(
            self.evaluator.store,
            evaluation_indices,
            outputs.logits,
            leaked_count=len(indices) - len(evaluation_indices),
        )
        return OnnxEvaluation(predictions, outputs)
