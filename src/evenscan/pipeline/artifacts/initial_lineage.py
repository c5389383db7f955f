"""The lineage of a weights file, which is read from the `train` output that contains it."""

import logging
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from evenscan.data.lineage import Lineage, PatientKey
from evenscan.errors import UserError
from evenscan.experiments.records import LineageCoverage, TrainingSummary
from evenscan.experiments.training_inputs import InitialLineage
from evenscan.models.stored_keys import has_classifier_keys
from evenscan.pipeline import paths
from evenscan.pipeline.weights_files import list_weights_files
from evenscan.utils.error_summary import summarize_error
from evenscan.utils.records import read_json

logger = logging.getLogger(__name__)

REQUIRED_LINEAGE_COLUMNS = {"id", "fingerprint", "patient"}


def load_initial_lineages(
    weights_sources: Iterable[str], patient_key: PatientKey
) -> dict[str, InitialLineage]:
    """Load the lineage of each value of `classifier.weights` that is a file.

    A warning is logged for each lineage that is incomplete.

    Raises:
        UserError: If a file that holds a lineage cannot be read.
    """
    lineages = {}
    for weights_source, weights_path in list_weights_files(weights_sources).items():
        try:
            initial_lineage = _load_initial_lineage(weights_path, patient_key)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Could not load the lineage of classifier.weights `{weights_source}`: "
                f"{summarize_error(error)}\nCopy {paths.LINEAGE_FILE_NAME} and "
                f"{paths.TRAINING_SUMMARY_FILE_NAME} again from the {paths.CLASSIFIER} directory "
                "that the weights came from."
            ) from error
        warning = initial_lineage.coverage.warning
        if warning:
            logger.warning("classifier.weights is `%s`. %s", weights_source, warning)
        lineages[weights_source] = initial_lineage
    return lineages


def _load_initial_lineage(weights_path: Path, patient_key: PatientKey) -> InitialLineage:
    lineage_path = weights_path.with_name(paths.LINEAGE_FILE_NAME)
    if not lineage_path.is_file() or not _is_classifier_file(weights_path):
        return InitialLineage(None, LineageCoverage.UNKNOWN)
    lineage = Lineage.load(lineage_path)
    missing_columns = REQUIRED_LINEAGE_COLUMNS - set(lineage.table.columns)
    if missing_columns:
        raise ValueError(f"{lineage_path} lacks the columns {sorted(missing_columns)}")

    # Those weights may themselves have started from weights with an incomplete lineage.
    coverage = LineageCoverage.COMPLETE
    summary_path = weights_path.with_name(paths.TRAINING_SUMMARY_FILE_NAME)
    if summary_path.is_file():
        coverage = read_json(summary_path, TrainingSummary).initial_lineage_coverage

    if not lineage.is_readable_with(patient_key):
        # Tokens of another key match no patient, and would make promotion reject the new model.
        lineage = lineage.drop_patients()
        if coverage is LineageCoverage.COMPLETE:
            coverage = LineageCoverage.IMAGES_ONLY
    return InitialLineage(lineage, coverage)


def _is_classifier_file(weights_path: Path) -> bool:
    """Whether the `train` stage wrote the file. Only its header is read."""
    try:
        with safe_open(weights_path, framework="numpy") as file:
            return has_classifier_keys(file.keys())
    except SafetensorError:  # another format, such as a PyTorch checkpoint
        return False
