"""Tests of the comparison of arms. Its error rate has an integration test."""

from types import SimpleNamespace

import numpy as np

from evenscan.evaluation.comparison import compare_out_of_fold_predictions
from evenscan.evaluation.config import CompareConfig
from evenscan.evaluation.prediction_tables import FoldPredictions, OutOfFoldPredictions
from evenscan.evaluation.records import Comparison, ComparisonVerdict, VarianceSource
from support.factories import make_predictions
from support.simulated_arms import compare_simulated_arms


def test_large_sample_distinguishes_better_worse_and_equivalent_arms():
    rng = np.random.default_rng(0)
    arms = compare_simulated_arms(rng, [1.2, 1.6, 0.8, 1.2], group_count=8000, arm_group_std=0.1)
    assert [arm.verdict for arm in arms] == [
        ComparisonVerdict.BETTER,
        ComparisonVerdict.WORSE,
        ComparisonVerdict.NO_DIFFERENCE,
    ]


def test_small_sample_is_inconclusive():
    (arm,) = compare_simulated_arms(np.random.default_rng(0), [1.2, 1.4])
    assert arm.verdict == ComparisonVerdict.INCONCLUSIVE


def test_high_training_variance_is_inconclusive_and_attributed_to_seeds():
    rng = np.random.default_rng(0)
    (arm,) = compare_simulated_arms(rng, [1.2, 1.2], group_count=8000, run_std=0.5)
    assert arm.verdict == ComparisonVerdict.INCONCLUSIVE
    assert arm.limited_by == VarianceSource.SEEDS


def test_identical_predictions_on_few_images_do_not_show_equivalence():
    (arm,) = compare_simulated_arms(np.random.default_rng(0), [9, 9])
    assert arm.differences.macro_f1.value == 0
    assert arm.verdict == ComparisonVerdict.INCONCLUSIVE
    assert arm.limited_by == VarianceSource.IMAGES


def test_arms_are_compared_on_the_images_that_all_of_them_predicted():
    indices = np.arange(40)
    labels = (indices % 4 == 0).astype(int)
    correct = make_predictions(labels, np.eye(2)[labels])
    store = correct.store
    store.table["id"] = indices.astype(str)
    inverted = correct.from_logits(store, indices, -correct.logits).select_subset(indices > 0)
    folds = []
    for arm_name, predictions in {"baseline": correct, "inverted": inverted}.items():
        for fold in (1, 2):
            is_in_fold = predictions.indices // 20 == fold - 1
            table = predictions.select_subset(is_in_fold).to_table()
            folds.append(FoldPredictions(arm_name, fold, seed_number=1, table=table))
    data = SimpleNamespace(store=store, rare_class="b", splits=SimpleNamespace(folds=[1, 2]))

    comparison = compare_out_of_fold_predictions(
        OutOfFoldPredictions.from_folds(folds), data, CompareConfig()
    )

    assert (comparison.image_count, comparison.rare_group_count) == (39, 9)
    assert comparison.baseline == "baseline"
    assert list(comparison.compared_arms) == ["inverted"]
    assert comparison.compared_arms["inverted"].verdict == ComparisonVerdict.WORSE
    document = comparison.model_dump()
    assert list(document["arms"]["baseline"]) == ["scores"]
    assert Comparison.model_validate(document) == comparison
