"""The evaluation results and lineage that the `package` stage stores next to the model."""

import shutil
from pathlib import Path

from evenscan.data.lineage import Lineage
from evenscan.export.records import PackageSummary
from evenscan.pipeline import paths
from evenscan.utils.records import read_json, write_json


def load_package_summary() -> PackageSummary:
    """Load models/candidate-record/scores.json."""
    return read_json(paths.CANDIDATE_RECORD / paths.PACKAGE_SUMMARY_FILE_NAME, PackageSummary)


def get_candidate_lineage_path() -> Path:
    """Return the path of the candidate's lineage file."""
    return paths.CANDIDATE_RECORD / paths.LINEAGE_FILE_NAME


def load_candidate_lineage() -> Lineage:
    """Load the lineage of the candidate's training data."""
    return Lineage.load(get_candidate_lineage_path())


def save_candidate_record(record_directory: Path, summary: PackageSummary) -> None:
    """Write `summary` and a copy of the classifier's lineage into `record_directory`.

    Args:
        record_directory: The pending output path of `paths.CANDIDATE_RECORD`. It is created.
        summary: The candidate's results.
    """
    write_json(record_directory / paths.PACKAGE_SUMMARY_FILE_NAME, summary)
    shutil.copyfile(
        paths.CLASSIFIER / paths.LINEAGE_FILE_NAME, record_directory / paths.LINEAGE_FILE_NAME
    )
