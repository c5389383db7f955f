"""The packaged model's predictions for the validation and test sets."""

from pathlib import Path

import pandas as pd

from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.pipeline import paths


def load_split_predictions(split_name: str, class_names: list[str]) -> PredictionTable:
    """Load the candidate's predictions for the validation or holdout split."""
    dataframe = pd.read_parquet(_get_table_path(paths.CANDIDATE_RECORD, split_name))
    return PredictionTable(dataframe, class_names)


def save_split_predictions(record_directory: Path, split_name: str, table: PredictionTable) -> None:
    """Write one split's predictions into the pending models/candidate-record directory."""
    table.dataframe.to_parquet(_get_table_path(record_directory, split_name))


def _get_table_path(record_directory: Path, split_name: str) -> Path:
    return record_directory / f"{split_name}.parquet"
