"""Metrics by subgroup: by site, or by any other metadata column."""

import re

import numpy as np
import pandas as pd

from evenscan.audit.records import SliceMetrics
from evenscan.evaluation.binomial_interval import compute_binomial_interval
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.records import Interval

MAX_DISTINCT_VALUES = 12
QUANTILE_BIN_COUNT = 4
MIN_NUMERIC_FRACTION = 0.9  # of the non-empty values, for a column to count as numeric
MIN_GROUPS_PER_VALUE = 5  # a rarer value has no reliable metrics, and could identify a patient
EMPTY_VALUE = "(empty)"
OTHER_VALUES = "(others)"
SORT_KEY_DIGITS = 9


def bin_column_values(values: "pd.Series[str]", groups: "pd.Series[str]") -> "pd.Series[str]":
    """Reduce a metadata column to a few categories.

    A numeric column with many values becomes quartile ranges, such as "20 to 39". Values that are
    rare, or beyond the `MAX_DISTINCT_VALUES` most frequent, become `OTHER_VALUES`.

    Args:
        values: One value per image, which is empty if it is missing.
        groups: Each image's group. Frequencies count groups, not images.
    """
    values = _bin_numeric_values(values)
    group_counts = groups.groupby(values).nunique().nlargest(MAX_DISTINCT_VALUES)
    frequent_values = group_counts.index[group_counts >= MIN_GROUPS_PER_VALUE]
    return values.where(values.isin(frequent_values), OTHER_VALUES).replace("", EMPTY_VALUE)


def _bin_numeric_values(values: "pd.Series[str]") -> "pd.Series[str]":
    """Replace each number with its quantile range, if the column has many distinct numbers."""
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")  # decimal commas too
    is_number = np.isfinite(numbers)
    is_numeric_column = is_number.sum() > MIN_NUMERIC_FRACTION * (values != "").sum()
    if not is_numeric_column or numbers.nunique() <= MAX_DISTINCT_VALUES:
        return values
    numbers = numbers[is_number]
    bins = numbers.groupby(pd.qcut(numbers, QUANTILE_BIN_COUNT, labels=False, duplicates="drop"))
    minimums = bins.transform("min").map("{:g}".format)
    maximums = bins.transform("max").map("{:g}".format)
    ranges: pd.Series[str] = minimums + " to " + maximums
    return ranges.combine_first(values)


def compute_slice_metrics(predictions: Predictions, values: "pd.Series[str]") -> list[SliceMetrics]:
    """Compute the metrics for each distinct value, in natural sort order.

    Args:
        predictions: The model's predictions.
        values: A metadata column, with one value for each image of the store.
    """
    image_values = values.to_numpy()[predictions.indices]
    return [
        _measure_slice(predictions.select_subset(image_values == value), value)
        for value in sorted(set(image_values), key=_get_natural_sort_key)
    ]


def _measure_slice(predictions: Predictions, value: str) -> SliceMetrics:
    class_counts = predictions.store.count_classes(predictions.indices)
    metrics = predictions.compute_metrics()
    present_classes = [class_name for class_name, count in class_counts.items() if count > 0]
    return SliceMetrics(
        value=value,
        image_count=metrics.image_count,
        class_counts=class_counts,
        accuracy=metrics.accuracy,
        accuracy_interval=compute_binomial_interval(
            ~predictions.is_misclassified, predictions.group_indices
        ),
        recall={class_name: metrics.per_class[class_name].recall for class_name in present_classes},
        recall_intervals={
            class_name: _compute_recall_interval(predictions, class_name)
            for class_name in present_classes
        },
    )


def _compute_recall_interval(predictions: Predictions, class_name: str) -> Interval:
    class_index = predictions.store.class_names.index(class_name)
    positives = predictions.select_subset(predictions.y_true[:, class_index])
    return compute_binomial_interval(positives.y_pred[:, class_index], positives.group_indices)


def _get_natural_sort_key(text: str) -> str:
    """Pad each number with zeros, so that "9" sorts before "10"."""
    return re.sub(r"\d+", lambda match: match[0].zfill(SORT_KEY_DIGITS), text)
