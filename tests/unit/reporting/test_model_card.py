"""The Markdown model card."""

from typing import get_args

import pytest

from evenscan.audit.records import AuditFinding
from evenscan.data.store import StoreMetadata
from evenscan.evaluation.config import RuleObjective
from evenscan.experiments.records import LineageCoverage
from evenscan.export.records import ExportPrecision
from evenscan.reporting.model_card import FINDING_LABELS, render_model_card
from evenscan.reporting.package_labels import OBJECTIVE_LABELS, PRECISION_LABELS
from support.report_records import (
    CLASS_COUNTS,
    make_audit_result,
    make_operating_point,
    make_package_summary,
    make_training_summary,
)


def render_card(
    *, audit=None, operating_point=None, is_phantom=False, is_multi_label=False, **training_fields
):
    store_metadata = StoreMetadata(
        data_hash="feed",
        is_phantom=is_phantom,
        is_multi_label=is_multi_label,
        source_counts=CLASS_COUNTS,
        notes=["[link](target)"],
    )
    package = make_package_summary(operating_point)
    training = make_training_summary().model_copy(update=training_fields)
    return render_model_card(package, training, store_metadata, audit)


def test_card_gives_image_counts_and_test_metrics_with_intervals():
    lines = render_card().splitlines()
    assert lines[0] == "# chest/abc123"
    assert "| COVID | 200 | 50 | 46 |" in lines
    assert "| Macro-F1 | 92.9 | 90.7 to 94.5 |" in lines
    assert "| COVID: recall | 92.9 | 80.0 to 98.0 |" in lines


def test_class_names_and_notes_are_escaped():
    card = render_card()
    assert r"| =\<b\>\$a\|b\$\* | 2,000 | 0 | 700 |" in card
    assert r"- \[link\](target)" in card


def test_card_before_the_audit_has_no_audit_section():
    card = render_card()
    assert "written before the shortcut audit" in card
    assert "## Shortcut audit" not in card


def test_card_after_the_audit_has_the_finding_and_the_trials():
    card = render_card(audit=make_audit_result(AuditFinding.SHORTCUT))
    assert "**Shortcut audit: shortcut detected.** Audit details." in card
    assert "| Image border only | 300 | 60.0 | 60.0 | COVID |" in card


def test_only_a_phantom_model_has_the_phantom_warning():
    assert "synthetic phantoms" in render_card(is_phantom=True)
    assert "synthetic phantoms" not in render_card()


def test_multi_label_card_does_not_claim_one_class_per_image():
    assert "always predicts one of the classes" in render_card()
    assert "always predicts one of the classes" not in render_card(is_multi_label=True)


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        ({}, "fitted on 40 validation images."),
        ({"has_few_images": True}, "40 validation images, too few for a reliable estimate."),
        ({"has_few_images": True, "uses_out_of_fold": True}, "validation and out-of-fold images."),
    ],
)
def test_card_says_what_the_operating_point_was_fitted_on(overrides, expected_text):
    card = render_card(operating_point=make_operating_point(**overrides))
    assert "at least 0.25, for a target sensitivity of 90.0%" in card
    assert expected_text in card


def test_card_replaces_an_unsupported_target_with_the_supported_value():
    card = render_card(operating_point=make_operating_point(target=0.95, group_count=7))
    assert "95.0%" not in card
    assert "at least 0.25.\n  **The requested sensitivity for COVID needs at least 19" in card
    assert "sensitivity of only 87.5%" in card


def test_card_warns_of_initial_weights_with_unknown_lineage():
    assert "unknown lineage" in render_card(initial_lineage_coverage=LineageCoverage.UNKNOWN)
    assert "unknown lineage" not in render_card()


def test_every_stored_value_has_a_label():
    assert set(FINDING_LABELS) == set(AuditFinding)
    assert set(PRECISION_LABELS) == set(ExportPrecision)
    assert set(OBJECTIVE_LABELS) == set(get_args(RuleObjective))
