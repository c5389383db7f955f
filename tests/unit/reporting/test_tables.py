"""The tables of the report."""

from dataclasses import replace

import pytest

from evenscan.audit.records import AuditFinding
from evenscan.evaluation.records import CheckpointScores, ComparisonVerdict, SubsetScores
from evenscan.gan.records import FailureMode
from evenscan.reporting.table_types import Proportion, Row
from evenscan.reporting.tables import build_tables
from support.report_records import (
    BASELINE,
    RARE_CLASS,
    SITE_NAME,
    make_audit_result,
    make_crossval_data,
    make_generator_data,
    make_report_data,
    make_training_summary,
)

UNCONDITIONAL_TABLE_NAMES = {"data", "paper-weighted", "paper-macro", "classes-holdout", "audit"}
OUTCOMES = {"weighted": (ComparisonVerdict.INCONCLUSIVE, 0.01)}


def get_table_names(data):
    return {table.name for table in build_tables(data).list_tables()}


def get_highlighted_labels(table):
    return [row.label for row in table.rows if row.is_highlighted]


def test_run_without_crossval_has_no_arm_tables():
    expected_names = UNCONDITIONAL_TABLE_NAMES | {"confusion-holdout", "slices-1"}
    assert get_table_names(make_report_data()) == expected_names


def test_crossval_and_generators_add_their_tables():
    data = make_report_data(crossval=make_crossval_data(OUTCOMES), generators=make_generator_data())
    assert get_table_names(data) - get_table_names(make_report_data()) == {
        "remedies",
        "differences",
        "arms",
        "recall",
        "classes-folds",
        "confusion-folds",
        "generators",
    }


def test_single_arm_has_no_difference_table():
    assert build_tables(make_report_data(crossval=make_crossval_data({}))).arm_differences is None


def test_multi_label_data_has_no_confusion_matrix():
    tables = build_tables(make_report_data(is_multi_label=True, crossval=make_crossval_data({})))
    assert tables.holdout_confusion is None
    assert tables.crossval_confusion is None


def test_class_counts_have_a_column_for_thinned_images_only_if_there_are_any():
    data = make_report_data()
    assert build_tables(data).class_counts.rows[1] == Row(RARE_CLASS, [46, 46, 46, 46, 46, 50])

    dataset = replace(data.dataset, thinned_counts={RARE_CLASS: 9})
    table = build_tables(replace(data, dataset=dataset)).class_counts
    assert table.header[-2] == "Excluded by split.thin"
    assert [row.cells[-2] for row in table.rows] == [0, 9]


def test_crossval_tables_highlight_the_selected_arm_and_aggregate_the_runs():
    tables = build_tables(make_report_data(crossval=make_crossval_data(OUTCOMES)))
    assert get_highlighted_labels(tables.pooled_metrics) == [BASELINE]
    assert tables.arm_differences.rows[0].cells[0].format_value() == "+1.0"
    assert tables.arm_differences.rows[0].cells[-1] == "inconclusive"
    assert tables.macro_averages.rows[0].cells[0] == Proportion(0.85, std=0.01)
    assert tables.macro_averages.rows[-1].cells[0] == Proportion(0.929)
    assert [row.cells for row in tables.crossval_confusion.rows] == [[3.5, 0.5], [0.5, 1.5]]


def test_audit_table_highlights_the_trials_that_indicate_a_shortcut():
    data = make_report_data(audit=make_audit_result(AuditFinding.SHORTCUT))
    assert get_highlighted_labels(build_tables(data).audit_trials) == ["Image border only"]


def test_slice_has_no_recall_for_an_absent_class():
    (table,) = build_tables(make_report_data()).slices
    expected_recall = Proportion(0.95, 0.75, 1.0, image_count=20)
    expected_cells = [20, Proportion(0.95, 0.8, 1.0), expected_recall, None]
    assert table.rows == [Row(SITE_NAME, expected_cells)]


def test_checkpoint_table_highlights_the_selected_checkpoint():
    training = make_training_summary()
    subset_scores = SubsetScores(recall=0.9, f1=0.8, precision=0.7, rare_precision=0.6)
    scores = CheckpointScores(train=subset_scores, left_out=subset_scores, unseen=subset_scores)
    candidates = [
        training.selected_checkpoint.model_copy(update={"run_number": number, "scores": scores})
        for number in (1, 2)
    ]
    training = training.model_copy(
        update={"candidates": candidates, "selected_checkpoint": candidates[1]}
    )
    table = build_tables(make_report_data(training=training)).checkpoints
    assert get_highlighted_labels(table) == ["run 2, best loss"]
    assert [cell.value for cell in table.rows[0].cells[2:]] == [0.9, 0.8, 0.6, 0.9, 0.8, 0.8]


@pytest.mark.parametrize(
    ("failure_mode", "unseen_image_count", "expected_kid", "expected_result"),
    [
        (FailureMode.NONE, 4, 1, "passed"),
        (FailureMode.NONE, 3, None, "not evaluated"),
        (FailureMode.MEMORIZATION, 3, None, "failed: memorization"),
    ],
)
def test_generator_has_metrics_and_passes_only_with_enough_validation_images(
    failure_mode, unseen_image_count, expected_kid, expected_result
):
    data = make_report_data(generators=make_generator_data(failure_mode, unseen_image_count))
    (row,) = build_tables(data).generators.rows
    assert (row.cells[0], row.cells[-1]) == (expected_kid, expected_result)
