"""Tests of metrics by subgroup."""

import numpy as np
import pandas as pd
import pytest

from evenscan.audit.slices import bin_column_values, compute_slice_metrics
from support.factories import make_predictions

GROUPS = pd.Series(range(100)).astype(str)


def test_numbers_become_quartile_ranges():
    ages = pd.Series([str(age) for age in range(20, 100)] + [""] * 20)
    expected = ["20 to 39", "40 to 59", "60 to 79", "80 to 99", "(empty)"]
    assert list(bin_column_values(ages, GROUPS).unique()) == expected


def test_values_that_identify_a_patient_are_not_reported():
    names = "Name " + GROUPS
    assert set(bin_column_values(names, GROUPS)) == {"(others)"}
    record_numbers = pd.Series(range(7001, 7101)).astype(str)
    expected = {"7001 to 7025", "7026 to 7050", "7051 to 7075", "7076 to 7100"}
    assert set(bin_column_values(record_numbers, GROUPS)) == expected


def test_slices_are_in_natural_order_and_have_recall_only_for_present_classes():
    predictions = make_predictions([0, 1, 0, 0], np.eye(2)[[0, 1, 0, 1]])
    sites = pd.Series(["site 10", "site 10", "site 9", "site 9"])
    first_slice, second_slice = compute_slice_metrics(predictions, sites)
    assert (first_slice.value, first_slice.recall) == ("site 9", {"a": 0.5})
    assert (second_slice.value, second_slice.recall) == ("site 10", {"a": 1, "b": 1})


@pytest.mark.parametrize("groups", [None, [0, 0, 1, 1, 2, 2]])
def test_slices_of_two_images_have_wide_intervals(groups):
    predictions = make_predictions([0] * 6, np.eye(2)[[0, 0, 1, 1, 0, 1]], groups)
    sites = pd.Series(["all correct", "all wrong", "mixed"]).repeat(2)
    for metrics in compute_slice_metrics(predictions, sites):
        for interval in (metrics.accuracy_interval, metrics.recall_intervals["a"]):
            assert interval.low <= metrics.accuracy <= interval.high
            assert interval.high - interval.low > 0.8
