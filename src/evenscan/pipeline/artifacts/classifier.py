"""The output of the `train` stage: the final classifier's weights, lineage and summary."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import save_file

from evenscan.data.lineage import Lineage
from evenscan.experiments.records import TrainingSummary
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.utils.records import read_json, write_json


def load_training_summary() -> TrainingSummary:
    """Load models/classifier/fit.json."""
    return read_json(paths.CLASSIFIER / paths.TRAINING_SUMMARY_FILE_NAME, TrainingSummary)


def load_classifier_lineage() -> Lineage:
    """Load the lineage of the images that the classifier and its generators were trained on."""
    return Lineage.load(paths.CLASSIFIER / paths.LINEAGE_FILE_NAME)


def get_classifier_weights_path() -> Path:
    """Return the safetensors file that holds the classifier's state dict."""
    return paths.CLASSIFIER / paths.CLASSIFIER_WEIGHTS_FILE_NAME


def save_classifier(
    stage_context: StageContext,
    weights: dict[str, NDArray[Any]],
    lineage: Lineage,
    summary: TrainingSummary,
) -> None:
    """Write the directory models/classifier."""
    output_directory = stage_context.get_output_path(paths.CLASSIFIER)
    output_directory.mkdir()
    save_file(weights, output_directory / paths.CLASSIFIER_WEIGHTS_FILE_NAME)
    lineage.save(output_directory / paths.LINEAGE_FILE_NAME)
    write_json(output_directory / paths.TRAINING_SUMMARY_FILE_NAME, summary)
