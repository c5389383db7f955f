"""Tests of decision rules and operating points, on simulated logits."""

import numpy as np
import pytest

from evenscan.evaluation.config import OperatingPointConfig
from evenscan.evaluation.prediction_tables import FoldPredictions, OutOfFoldPredictions
from evenscan.evaluation.thresholds import fit_decision_rule, fit_operating_point
from support.factories import make_predictions
from support.simulated_logits import (
    simulate_multi_label_predictions,
    simulate_single_label_predictions,
)

OBJECTIVES = ("macro_f1", "balanced_accuracy", "accuracy")


@pytest.fixture(scope="module")
def holdout():
    return simulate_single_label_predictions(50_000, seed=0)


def test_each_objective_maximizes_its_metric_without_changing_probabilities(holdout):
    validation = simulate_single_label_predictions(3000, seed=1)
    metrics = {}
    probabilities = {}
    for objective in OBJECTIVES:
        predictions = holdout.with_decision_rule(fit_decision_rule(validation, objective))
        metrics[objective] = predictions.compute_metrics()
        probabilities[objective] = predictions.probabilities
    for objective in OBJECTIVES:
        values = [getattr(rule_metrics, objective) for rule_metrics in metrics.values()]
        assert OBJECTIVES[np.argmax(values)] == objective
        assert np.array_equal(probabilities[objective], probabilities["accuracy"])


def test_multi_label_rule_lowers_the_thresholds_of_rare_labels():
    holdout = simulate_multi_label_predictions(50_000, seed=0)
    validation = simulate_multi_label_predictions(5000, seed=1)
    f1_rule = fit_decision_rule(validation, "macro_f1")
    accuracy_rule = fit_decision_rule(validation, "accuracy")
    tuned_f1 = holdout.with_decision_rule(f1_rule).compute_metrics().macro_f1
    default_f1 = holdout.with_decision_rule(accuracy_rule).compute_metrics().macro_f1
    assert tuned_f1 > default_f1 + 0.03
    assert f1_rule.class_offsets == sorted(f1_rule.class_offsets, reverse=True)


@pytest.mark.parametrize(
    ("measure", "metric_name"), [("sensitivity", "recall"), ("specificity", "specificity")]
)
def test_operating_point_meets_its_target_on_new_images(holdout, measure, metric_name):
    config = OperatingPointConfig(label="c", **{measure: 0.95})
    values = []
    for seed in range(1, 21):
        validation = simulate_single_label_predictions(2000, seed)
        validation = validation.with_decision_rule(fit_decision_rule(validation))
        rule, operating_point = fit_operating_point(validation, config, out_of_fold=None)
        assert operating_point.measure == measure
        assert not operating_point.has_few_images
        class_metrics = holdout.with_decision_rule(rule).compute_metrics().per_class["c"]
        values.append(getattr(class_metrics, metric_name))
    assert np.mean(values) == pytest.approx(0.955, abs=0.01)


def test_too_few_positives_are_supplemented_with_one_seed_of_out_of_fold_predictions(holdout):
    rule = fit_decision_rule(holdout)
    predictions = simulate_single_label_predictions(4200, seed=1).with_decision_rule(rule)
    validation = predictions.select_subset(predictions.indices < 200)
    fold = predictions.select_subset(predictions.indices >= 200)
    fold.store.table["id"] = ""
    out_of_fold = OutOfFoldPredictions.from_folds(
        FoldPredictions("arm", fold=1, seed_number=seed_number, table=fold.to_table())
        for seed_number in (1, 2)
    )
    config = OperatingPointConfig(label="c", sensitivity=0.95)

    _, validation_only = fit_operating_point(validation, config, out_of_fold=None)
    _, missing_arm = fit_operating_point(validation, config, out_of_fold.select_arm("missing"))
    _, supplemented = fit_operating_point(validation, config, out_of_fold)

    assert validation_only.has_few_images
    assert not validation_only.uses_out_of_fold
    assert missing_arm == validation_only
    assert supplemented.uses_out_of_fold
    assert supplemented.image_count == validation_only.image_count + fold.y_true[:, 2].sum()


def fit_95_percent_target(measure, group_count, images_per_group=1):
    """Fit an operating point on `group_count` groups of each of two classes."""
    groups = np.arange(2 * group_count).repeat(images_per_group)
    logits = np.random.default_rng(0).normal(size=(len(groups), 2))
    validation = make_predictions(groups % 2, logits, groups)
    config = OperatingPointConfig(label="b", **{measure: 0.95})
    rule, operating_point = fit_operating_point(validation, config, out_of_fold=None)
    return validation.with_decision_rule(rule), operating_point


@pytest.mark.parametrize("measure", ["sensitivity", "specificity"])
@pytest.mark.parametrize(("group_count", "expected_percent"), [(7, "87.5%"), (18, "94.7%")])
def test_too_few_cases_give_the_value_that_they_support(measure, group_count, expected_percent):
    _, operating_point = fit_95_percent_target(measure, group_count)
    assert "at least 19 independent cases" in operating_point.unsupported_target_warning
    assert f"{measure} of only {expected_percent}" in operating_point.unsupported_target_warning


def test_19_cases_support_a_target_of_95_percent():
    _, operating_point = fit_95_percent_target("sensitivity", group_count=19)
    assert operating_point.unsupported_target_warning is None


def test_many_images_of_few_patients_do_not_support_the_target():
    validation, operating_point = fit_95_percent_target("sensitivity", 7, images_per_group=20)
    assert operating_point.has_few_images
    assert "87.5%" in operating_point.unsupported_target_warning
    assert validation.compute_metrics().per_class["b"].recall == 1
