"""The output of the `search` stage."""

from collections.abc import Mapping

from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.search.records import SearchResult
from evenscan.utils.records import read_json, write_json


def load_search_results() -> dict[str, SearchResult]:
    """Load the result of each arm that ran a search, by arm name."""
    return read_json(paths.SEARCH, dict[str, SearchResult])


def save_search_results(stage_context: StageContext, results: Mapping[str, SearchResult]) -> None:
    """Write data/search.json."""
    write_json(stage_context.get_output_path(paths.SEARCH), results)
