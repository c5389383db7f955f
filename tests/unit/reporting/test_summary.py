"""The summary that is written to reports/verdict.txt."""

from dataclasses import replace

import pytest

from evenscan.audit.records import AuditFinding
from evenscan.evaluation.records import ComparisonVerdict
from evenscan.experiments.records import LineageCoverage
from evenscan.reporting.summary import build_summary, format_summary, get_headline_metrics
from evenscan.training.config import TrainConfig
from support.report_records import (
    BASELINE,
    SYNTHETIC_ARM,
    make_arm_config,
    make_audit_result,
    make_crossval_data,
    make_operating_point,
    make_package_summary,
    make_report_data,
    make_training_summary,
)

BETTER = ComparisonVerdict.BETTER
WORSE = ComparisonVerdict.WORSE
NO_DIFFERENCE = ComparisonVerdict.NO_DIFFERENCE
INCONCLUSIVE = ComparisonVerdict.INCONCLUSIVE


def summarize_comparison(crossval):
    _, _, comparison_item, _ = build_summary(make_report_data(crossval=crossval))
    return comparison_item


def test_summary_has_one_line_each_for_scores_audit_and_registration():
    assert format_summary(build_summary(make_report_data())).splitlines() == [
        "Macro-F1 is 92.9% (95% CI 90.7 to 94.5) on 746 test images. Recall of COVID, the rarest "
        "class, is 92.9% (95% CI 80.0 to 98.0). The test set was not used for training or model "
        "selection.",
        "The audit detected no shortcut. Audit details.",
        "Version 2: promoted. Registration details.",
    ]


def test_phantom_data_starts_the_summary_with_a_warning():
    first_item = build_summary(make_report_data(is_phantom=True))[0]
    assert first_item.is_warning
    assert "phantoms" in first_item.heading


def test_multi_label_summary_gives_macro_auroc():
    assert "Macro AUROC is 0.929" in build_summary(make_report_data(is_multi_label=True))[0].details


@pytest.mark.parametrize(
    ("holdout_group_count", "fold_group_count", "expected_macro_f1"),
    [(30, 200, 0.929), (29, 200, 0.85), (10, 10, 0.929)],
)
def test_headline_is_out_of_fold_only_if_holdout_has_few_rare_groups_and_folds_have_more(
    holdout_group_count, fold_group_count, expected_macro_f1
):
    crossval = make_crossval_data({}, fold_group_count)
    data = make_report_data(holdout_rare_group_count=holdout_group_count, crossval=crossval)
    assert get_headline_metrics(data).macro_f1.value == expected_macro_f1


def test_few_rare_groups_without_crossval_qualify_the_interval():
    details = build_summary(make_report_data(holdout_rare_group_count=1))[0].details
    assert "only 1 independent case of this class, so this interval is approximate" in details


def test_out_of_fold_headline_also_gives_the_test_score_and_a_budget_mismatch():
    data = make_report_data(holdout_rare_group_count=7, crossval=make_crossval_data({}))
    item = build_summary(data)[0]
    assert item.heading == "Macro-F1 is 85.0% (95% CI 83.0 to 87.0) on 1,500 out-of-fold images."
    assert "92.9% (95% CI 90.7 to 94.5) on 746 test images" in item.details
    assert "different training budgets" not in item.details

    training = make_training_summary().model_copy(update={"train_config": TrainConfig(epochs=9)})
    assert (
        "different training budgets" in build_summary(replace(data, training=training))[0].details
    )


@pytest.mark.parametrize("finding", AuditFinding)
def test_every_audit_finding_except_none_found_is_a_warning(finding):
    _, audit_item, _ = build_summary(make_report_data(audit=make_audit_result(finding)))
    assert audit_item.is_warning == (finding != AuditFinding.NONE_FOUND)


def test_thumbnail_baseline_that_matches_the_model_is_reported():
    audit = make_audit_result(thumbnail_macro_f1=0.9)
    _, audit_item, _ = build_summary(make_report_data(audit=audit))
    assert "thumbnails scores at least as well" in audit_item.details


@pytest.mark.parametrize(
    ("outcomes", "expected_text"),
    [
        ({"weighted": (BETTER, 0.03)}, "At least one arm is significantly better"),
        ({"weighted": (INCONCLUSIVE, 0.03)}, "No arm is significantly better"),
        ({SYNTHETIC_ARM: (BETTER, 0.03)}, "images is significantly better than the baseline."),
        (
            {SYNTHETIC_ARM: (BETTER, 0.03), "weighted": (BETTER, 0.05)},
            "but “weighted” scores higher without them.",
        ),
        ({SYNTHETIC_ARM: (INCONCLUSIVE, 0.03)}, "too little data to determine"),
        ({SYNTHETIC_ARM: (NO_DIFFERENCE, 0.0), "weighted": (BETTER, 0.05)}, "did not improve"),
        ({SYNTHETIC_ARM: (WORSE, -0.05)}, "did not improve"),
    ],
)
def test_comparison_heading_follows_the_verdicts(outcomes, expected_text):
    assert expected_text in summarize_comparison(make_crossval_data(outcomes)).heading


def test_heading_makes_no_claim_about_synthetic_images_if_the_baseline_uses_them():
    crossval = make_crossval_data({SYNTHETIC_ARM: (BETTER, 0.03)})
    crossval.results[BASELINE] = crossval.results[SYNTHETIC_ARM]
    assert "synthetic" not in summarize_comparison(crossval).heading


def test_differences_are_grouped_by_verdict():
    outcomes = {"a": (WORSE, -0.031), "b": (BETTER, 0.04), "c": (BETTER, 0.05)}
    details = summarize_comparison(make_crossval_data(outcomes)).details
    assert "Better: b (+4.0), c (+5.0). Worse: a (\N{MINUS SIGN}3.1)." in details
    assert "learning rates" not in details


def test_different_learning_rates_are_reported_as_a_confounder():
    crossval = make_crossval_data({"tuned": (BETTER, 0.03)})
    arm_config = make_arm_config()
    classifier = arm_config.classifier.model_copy(update={"learning_rate": 0.5})
    arm_config = arm_config.model_copy(update={"classifier": classifier})
    result = crossval.results["tuned"]
    crossval.results["tuned"] = result.model_copy(update={"arm_config": arm_config})
    assert "different learning rates" in summarize_comparison(crossval).details


@pytest.mark.parametrize(("champion", "is_named"), [(None, False), (2, False), (1, True)])
def test_champion_is_named_only_if_it_is_another_version(champion, is_named):
    registration = make_report_data().registration.model_copy(update={"champion": champion})
    details = build_summary(make_report_data(registration=registration))[-1].details
    assert ("The champion is version" in details) == is_named


def test_initial_weights_with_unknown_lineage_give_a_warning_before_the_scores():
    update = {"initial_lineage_coverage": LineageCoverage.UNKNOWN}
    training = make_training_summary().model_copy(update=update)
    first_item, *_ = build_summary(make_report_data(training=training))
    assert first_item.is_warning
    assert "unknown lineage" in first_item.details


def test_unsupported_operating_point_gives_a_warning():
    package = make_package_summary(make_operating_point(target=0.95, group_count=7))
    _, item, *_ = build_summary(make_report_data(package=package))
    assert item.is_warning
    assert "sensitivity of only 87.5%" in item.details
