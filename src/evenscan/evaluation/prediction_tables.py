"""Stored predictions. This is the only module that knows the tables' column names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenscan.data.datasets import Indices, LabelMatrix
from evenscan.data.store import ImageStore
from evenscan.inference.decision_rule import Probabilities, format_labels

INDEX_COLUMN = "row"
FOLD_COLUMN = "fold"
SEED_COLUMN = "seed"
ARM_COLUMN = "arm"
# Each prefix has one column per class: the prefix followed by the class name.
PROBABILITY_PREFIX = "p_"
TRUE_LABEL_PREFIX = "is_"
PREDICTED_LABEL_PREFIX = "says_"


@dataclass(frozen=True)
class PredictionTable:
    """Calibrated probabilities, true labels and predicted labels, with one row per prediction.

    Attributes:
        dataframe: The table as it is stored in Parquet.
        class_names: Determines the column order of `probabilities`, `y_true` and `y_pred`.
    """

    dataframe: pd.DataFrame
    class_names: list[str]

    @classmethod
    def from_arrays(
        cls, store: ImageStore, indices: Indices, probabilities: Probabilities, y_pred: LabelMatrix
    ) -> Self:
        """Build the table for `indices` of `store`. Both arrays are (image_count, class_count)."""
        y_true = store.label_matrix[indices]
        columns: dict[str, Any] = {
            INDEX_COLUMN: indices,
            "id": store.table["id"].to_numpy()[indices],
            "truth": format_labels(store.class_names, y_true),
            "label": format_labels(store.class_names, y_pred),
        }
        matrices: dict[str, NDArray[Any]] = {
            PROBABILITY_PREFIX: probabilities,
            TRUE_LABEL_PREFIX: y_true,
            PREDICTED_LABEL_PREFIX: y_pred,
        }
        for prefix, matrix in matrices.items():
            for class_index, class_name in enumerate(store.class_names):
                columns[prefix + class_name] = matrix[:, class_index]
        return cls(pd.DataFrame(columns), store.class_names)

    @classmethod
    def concatenate(cls, tables: Sequence["PredictionTable"]) -> Self:
        """Concatenate the rows of one or more tables that have the same classes."""
        dataframe = pd.concat([table.dataframe for table in tables], ignore_index=True)
        return cls(dataframe, tables[0].class_names)

    def __len__(self) -> int:
        return len(self.dataframe)

    @property
    def indices(self) -> Indices:
        """Each row's index in the image store."""
        return self.dataframe[INDEX_COLUMN].to_numpy()

    @property
    def probabilities(self) -> Probabilities:
        """The calibrated probabilities, of shape (row_count, class_count)."""
        return self.dataframe[self._get_column_names(PROBABILITY_PREFIX)].to_numpy()

    @property
    def y_true(self) -> LabelMatrix:
        """The true labels, as a boolean array of shape (row_count, class_count)."""
        return self.dataframe[self._get_column_names(TRUE_LABEL_PREFIX)].to_numpy()

    @property
    def y_pred(self) -> LabelMatrix:
        """The predicted labels, as a boolean array of shape (row_count, class_count)."""
        return self.dataframe[self._get_column_names(PREDICTED_LABEL_PREFIX)].to_numpy()

    def _get_column_names(self, prefix: str) -> list[str]:
        return [prefix + class_name for class_name in self.class_names]


@dataclass(frozen=True)
class FoldPredictions:
    """The predictions of one cross-validation run for its held-out fold.

    Attributes:
        fold: The fold's number, from 1.
        seed_number: The number of the cross-validation repeat, from 1.
    """

    arm_name: str
    fold: int
    seed_number: int
    table: PredictionTable


class OutOfFoldPredictions(PredictionTable):
    """Cross-validation predictions, with one row per arm, seed and image."""

    @classmethod
    def from_folds(cls, folds: Iterable[FoldPredictions]) -> Self:
        """Combine the predictions of one or more cross-validation runs, in the given order."""
        tables = []
        for fold in folds:
            run_columns: dict[str, int | str] = {
                FOLD_COLUMN: fold.fold,
                SEED_COLUMN: fold.seed_number,
                ARM_COLUMN: fold.arm_name,
            }
            tables.append(replace(fold.table, dataframe=fold.table.dataframe.assign(**run_columns)))
        return cls.concatenate(tables)

    @property
    def arm_names(self) -> list[str]:
        """The arms in order of first occurrence, so the baseline is first."""
        return list(self.dataframe[ARM_COLUMN].unique())

    @property
    def seed_count(self) -> int:
        """The number of cross-validation repeats."""
        return self.dataframe[SEED_COLUMN].nunique()

    @property
    def folds(self) -> NDArray[np.int64]:
        """Each row's fold number, from 1."""
        return self.dataframe[FOLD_COLUMN].to_numpy()

    @property
    def seed_numbers(self) -> NDArray[np.int64]:
        """Each row's seed number, from 1."""
        return self.dataframe[SEED_COLUMN].to_numpy()

    def select_arm(self, arm_name: str) -> Self:
        """Return the rows of one arm. There are none if the arm was not cross-validated."""
        return self._select_equal(ARM_COLUMN, arm_name)

    def select_seed(self, seed_number: int) -> Self:
        """Return the rows of one cross-validation repeat, which has each image once per arm."""
        return self._select_equal(SEED_COLUMN, seed_number)

    def select_fold(self, fold: int) -> Self:
        """Return the rows of one fold."""
        return self._select_equal(FOLD_COLUMN, fold)

    def select_common_images(self) -> Self:
        """Keep the images that every arm predicted with every seed, sorted by seed and index.

        The leakage check can exclude an image for some arms only.
        """
        prediction_counts = self.dataframe.groupby(INDEX_COLUMN)[INDEX_COLUMN].transform("size")
        is_common = prediction_counts == len(self.arm_names) * self.seed_count
        dataframe = self.dataframe[is_common].sort_values([SEED_COLUMN, INDEX_COLUMN])
        return replace(self, dataframe=dataframe)

    def compute_mean_probabilities(self) -> tuple[Indices, Probabilities]:
        """Average each image's probabilities over all arms and seeds.

        Returns:
            The sorted store indices, and their probabilities of shape (image_count, class_count).
        """
        column_names = self._get_column_names(PROBABILITY_PREFIX)
        means = self.dataframe.groupby(INDEX_COLUMN)[column_names].mean()
        return means.index.to_numpy(), means.to_numpy()

    def _select_equal(self, column_name: str, value: str | int) -> Self:
        return replace(self, dataframe=self.dataframe[self.dataframe[column_name] == value])
