"""Formatting of proportions, and CSV export."""

import codecs

import pytest

from evenscan.reporting.table_types import Proportion, Row, Table, escape_csv_formula


@pytest.mark.parametrize(
    ("proportion", "expected_value", "expected_uncertainty"),
    [
        (Proportion(0.5), "50.0", ""),
        (Proportion(0.929, low=0.907, high=0.945), "92.9", "90.7 to 94.5"),
        (Proportion(0.5, std=0.012), "50.0", "± 1.2"),
        (Proportion(0.5, 0.4, 0.6, image_count=1200), "50.0", "40.0 to 60.0, n = 1,200"),
        (Proportion(-0.02, is_difference=True), "\N{MINUS SIGN}2.0", ""),
        (Proportion(-1e-9, is_difference=True), "+0.0", ""),
    ],
)
def test_proportion_is_formatted_in_percent(proportion, expected_value, expected_uncertainty):
    assert proportion.format_value() == expected_value
    assert proportion.format_uncertainty() == expected_uncertainty


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1"])
def test_text_that_starts_a_formula_is_escaped(text):
    assert escape_csv_formula(text) == f"'{text}"


@pytest.mark.parametrize("cell", ["COVID-19", "", -1, -0.5, None])
def test_numbers_and_plain_text_are_not_escaped(cell):
    assert escape_csv_formula(cell) == cell


def test_csv_has_unrounded_fractions_and_a_column_for_each_uncertainty():
    rows = [
        Row("=a", [Proportion(0.12345, low=0.1, high=0.2), Proportion(0.5, std=0.25)]),
        Row("肺炎", [None, Proportion(-0.5)]),
    ]
    content = Table("example", "Caption", ["Arm", "F1", "@recall"], rows).encode_csv()
    assert content.startswith(codecs.BOM_UTF8)
    assert content.decode("utf-8-sig").splitlines() == [
        "Arm,F1,F1 low,F1 high,'@recall,'@recall std",
        "'=a,0.12345,0.1,0.2,0.5,0.25",
        "肺炎,,,,-0.5,",
    ]
