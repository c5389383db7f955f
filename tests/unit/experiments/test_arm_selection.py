"""Tests of the choice of the final arm."""

from dataclasses import replace

import pytest

from evenscan.errors import UserError
from evenscan.evaluation.records import AggregatedFoldMetrics
from evenscan.experiments.arm_selection import find_failed_generators, select_final_arm
from evenscan.experiments.records import CrossvalResult
from evenscan.gan.records import COMMON_SCOPE, FailureMode, GeneratorQuality, QualityReport
from support.experiments import make_arm

ARMS = [make_arm(), make_arm("injected", siir=0.2)]
MAJORITY_CLASS = "Clear"


def make_crossval_results(**macro_f1_by_arm):
    """Return results that hold only the validation macro-F1."""
    return {
        arm_name: CrossvalResult.model_construct(
            validation_metrics=AggregatedFoldMetrics.model_construct(macro_f1=macro_f1)
        )
        for arm_name, macro_f1 in macro_f1_by_arm.items()
    }


def make_quality_report(**failure_modes):
    """Return a report that holds only the failure mode of the given classes."""
    qualities = {
        class_name: GeneratorQuality.model_construct(failure_mode=failure_mode)
        for class_name, failure_mode in failure_modes.items()
    }
    return QualityReport.model_construct(scopes={COMMON_SCOPE: qualities})


@pytest.mark.parametrize(
    ("injected_macro_f1", "expected_arm"), [(0.6, "injected"), (0.5, "baseline"), (0.4, "baseline")]
)
def test_highest_validation_macro_f1_wins_and_a_tie_goes_to_the_first_arm(
    training_inputs, injected_macro_f1, expected_arm
):
    results = make_crossval_results(baseline=0.5, injected=injected_macro_f1)
    quality_report = make_quality_report(Lobar=FailureMode.NONE)
    selection = select_final_arm(ARMS, training_inputs, results, quality_report)
    assert selection.arm.name == expected_arm
    assert selection.excluded_arms == {}


def test_single_arm_is_selected_without_cross_validation(training_inputs):
    assert select_final_arm(ARMS[:1], training_inputs, {}, make_quality_report()).arm == ARMS[0]


def test_arm_with_a_failed_generator_is_excluded(training_inputs, caplog):
    results = make_crossval_results(baseline=0.5, injected=0.9)
    quality_report = make_quality_report(Lobar=FailureMode.MODE_COLLAPSE)
    selection = select_final_arm(ARMS, training_inputs, results, quality_report)
    assert selection.arm.name == "baseline"
    assert selection.excluded_arms == {"injected": "Lobar is collapsed"}
    assert "injected cannot be the final model" in caplog.text


def test_error_suggests_a_baseline_if_every_arm_is_excluded(training_inputs):
    quality_report = make_quality_report(Lobar=FailureMode.MEMORIZATION)
    with pytest.raises(UserError, match=r"Lobar \(memorization\).*name: baseline"):
        select_final_arm(ARMS[1:], training_inputs, {}, quality_report)


def test_generator_of_a_class_without_injected_images_counts_only_if_its_pool_is_empty(
    training_inputs,
):
    arm = make_arm(siir=0.2, even_shares=False)  # injects nothing into the majority class
    failure_modes = {MAJORITY_CLASS: FailureMode.MEMORIZATION}
    quality_report = make_quality_report(**failure_modes)
    assert find_failed_generators(arm, training_inputs, quality_report) == {}

    pool = training_inputs.pools[COMMON_SCOPE]
    emptied_pool = replace(pool, class_counts=pool.class_counts | {MAJORITY_CLASS: 0})
    inputs = replace(training_inputs, pools={COMMON_SCOPE: emptied_pool})
    assert find_failed_generators(arm, inputs, quality_report) == failure_modes
