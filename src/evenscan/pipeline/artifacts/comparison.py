"""The output of the `compare` stage."""

from typing import Any

from evenscan.evaluation.records import Comparison
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.utils.records import read_json, write_json


def load_comparison() -> Comparison | None:
    """Load data/comparison.json, or return None if cross-validation was disabled."""
    document = read_json(paths.COMPARISON, dict[str, Any])
    if not document:
        return None
    return Comparison.model_validate(document)


def save_comparison(stage_context: StageContext, comparison: Comparison | None) -> None:
    """Write data/comparison.json. None writes an empty object, since DVC requires the file."""
    write_json(stage_context.get_output_path(paths.COMPARISON), comparison or {})
