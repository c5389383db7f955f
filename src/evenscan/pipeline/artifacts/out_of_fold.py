"""The out-of-fold predictions that the `crossval` stage writes."""

import pandas as pd

from evenscan.evaluation.prediction_tables import ARM_COLUMN, OutOfFoldPredictions
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext


def load_out_of_fold_predictions(class_names: list[str]) -> OutOfFoldPredictions | None:
    """Load data/out-of-fold.parquet, or return None if cross-validation was disabled."""
    dataframe = pd.read_parquet(paths.OUT_OF_FOLD)
    if dataframe.empty:
        return None
    return OutOfFoldPredictions(dataframe, class_names)


def save_out_of_fold_predictions(
    stage_context: StageContext, predictions: OutOfFoldPredictions | None
) -> None:
    """Write data/out-of-fold.parquet. None writes an empty table, since DVC requires the file."""
    if predictions is None:
        dataframe = pd.DataFrame({ARM_COLUMN: []}, dtype=str)
    else:
        dataframe = predictions.dataframe
    dataframe.to_parquet(stage_context.get_output_path(paths.OUT_OF_FOLD))
