import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from evenscan.utils.subsampling import (
    rank_within_class,
    subsample_stratified,
    take_first_of_class,
    take_first_per_class,
)

INDICES = np.array([15, 11, 12, 13, 14, 10])
LABELS = np.array([1, 0, 1, 1, 0, -1])
label_lists = st.lists(st.integers(-1, 3), min_size=1, max_size=60)


@given(label_lists)
def test_rank_within_class_matches_pandas_cumcount(labels):
    expected = pd.Series(labels).groupby(labels).cumcount()
    assert rank_within_class(np.array(labels)).tolist() == expected.tolist()


def test_take_first_per_class_keeps_input_order():
    assert take_first_per_class(INDICES, LABELS, 1).tolist() == [15, 11, 10]
    assert take_first_per_class(INDICES, LABELS, 2).tolist() == [15, 11, 12, 14, 10]


def test_take_first_per_class_accepts_empty_input():
    assert take_first_per_class(INDICES[:0], LABELS[:0], 3).tolist() == []


def test_take_first_of_class_returns_only_that_class():
    assert take_first_of_class(INDICES, LABELS, label=1, max_count=2).tolist() == [15, 12]
    assert take_first_of_class(INDICES, LABELS, label=7, max_count=2).tolist() == []


@given(label_lists, st.integers(1, 80))
def test_subsample_stratified_takes_leading_fraction_and_at_least_one(labels, target_count):
    labels = np.array(labels)
    indices = np.arange(len(labels))[::-1]
    fraction = target_count / len(labels)
    expected = []
    for label in np.unique(labels):
        class_indices = indices[labels == label]
        expected.extend(class_indices[: max(1, round(fraction * len(class_indices)))])
    assert subsample_stratified(indices, labels, target_count).tolist() == sorted(expected)


def test_subsample_stratified_without_target_keeps_every_index():
    assert subsample_stratified(INDICES, LABELS, None).tolist() == sorted(INDICES)
