"""The metrics of the `crossval` stage. `out_of_fold` has its predictions."""

from collections.abc import Mapping

from evenscan.experiments.records import CrossvalResult
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.utils.records import read_json, write_json


def load_crossval_results() -> dict[str, CrossvalResult]:
    """Load each arm's result by arm name. There are none if `crossval.enabled` is false."""
    return read_json(paths.CROSSVAL, dict[str, CrossvalResult])


def save_crossval_results(
    stage_context: StageContext, results: Mapping[str, CrossvalResult]
) -> None:
    """Write data/crossval.json."""
    write_json(stage_context.get_output_path(paths.CROSSVAL), results)
