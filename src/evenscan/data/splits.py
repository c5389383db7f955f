"""The holdout, validation and training splits and the folds, as indices into the image store."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenscan.data.datasets import Indices

# The stored values of the column `part`.
HOLDOUT = "holdout"
VALIDATION = "validation"
TRAINING = "training"
EXCLUDED = "excluded"  # in no split, to keep the held-out images independent of training
SPLIT_NAMES = (HOLDOUT, VALIDATION, TRAINING)

# The id of a group that DICOM ids have merged is this prefix and the id of the one image that
# determines its split.
MERGED_GROUP_PREFIX = "merged-"

SPLIT_DISPLAY_NAMES = {HOLDOUT: "test set", VALIDATION: "validation set", TRAINING: "training set"}


@dataclass(frozen=True)
class DataSplits:
    """The assignment of each stored image to a split and a cross-validation fold.

    Attributes:
        table: One row per stored image, with `id`, `label`, `labels` and `group` from the store's
            index, and these columns:

            - `part`: one of `SPLIT_NAMES`, or `EXCLUDED`.
            - `fold`: the fold number, from 1. It is 0 outside the training set.
            - `reserved`: the image trains the GANs, and is in no fold's test indices.
            - `thinned`: `split.thin` excludes the image from training. Its fold still tests it.
    """

    table: pd.DataFrame

    @property
    def folds(self) -> range:
        """The fold numbers, which start at 1."""
        return range(1, int(self.table["fold"].max()) + 1)

    @property
    def reserved_indices(self) -> Indices:
        """The training images that are reserved for the GANs, without thinned images."""
        return np.flatnonzero(self.table["reserved"] & ~self.table["thinned"])

    def get_indices(self, split_name: str) -> Indices:
        """Return the images of one value of `part`, without thinned images."""
        return np.flatnonzero((self.table["part"] == split_name) & ~self.table["thinned"])

    def get_fold_test_indices(self, fold: int) -> Indices:
        """Return the images on which the model of `fold` is evaluated."""
        return np.flatnonzero((self.table["fold"] == fold) & ~self.table["reserved"])

    def get_fold_train_indices(self, fold: int) -> Indices:
        """Return the images on which the model of `fold` is trained."""
        return np.setdiff1d(self.get_indices(TRAINING), self.get_fold_test_indices(fold))

    def get_warnings(self) -> list[str]:
        """Return the caveats of this assignment. They name no file or patient."""
        excluded_labels = self.table["labels"].iloc[self.get_indices(EXCLUDED)]
        if excluded_labels.empty:
            return []
        class_counts = excluded_labels.explode().value_counts().sort_index()
        count_texts = [f"{class_name}: {count:,}" for class_name, count in class_counts.items()]
        return [
            f"{len(excluded_labels):,} images ({', '.join(count_texts) or 'unlabeled'}) are in no "
            "split. They are outside the test set, but share a patient or a duplicate with a "
            "held-out site, period or test directory, or are in that directory."
        ]

    def get_rare_class(self, source_rare_class: str) -> str:
        """Return `source_rare_class`, unless `split.thin` has made another class rarer."""
        training_labels = self.table["labels"].iloc[self.get_indices(TRAINING)]
        class_counts = training_labels.explode().value_counts()
        thinned_classes = sorted(set(self.table["label"][self.table["thinned"]]))
        return min([source_rare_class, *thinned_classes], key=lambda name: class_counts[name])
