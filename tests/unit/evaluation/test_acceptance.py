"""Tests of the comparison with chance, and of the minimums in `register.accept`."""

import numpy as np
import pytest

from evenscan.evaluation import acceptance
from evenscan.evaluation.acceptance import (
    CHANCE_SIGNIFICANCE_LEVEL,
    compute_chance_p_value,
    find_failed_criteria,
)
from evenscan.evaluation.config import AcceptanceConfig
from evenscan.evaluation.records import CheckpointScores, SubsetScores
from support.factories import make_predictions

ONE_HOT_ROWS = np.eye(2, dtype=bool)
Y_TRUE = np.array([0] * 90 + [1] * 10)
Y_PRED = np.array([0] * 81 + [1] * 15 + [0] * 4)  # the recalls are 0.9 and 0.6
VALIDATION_METRICS = make_predictions(Y_TRUE, np.eye(2)[Y_PRED]).compute_metrics()


@pytest.fixture(autouse=True)
def reduce_permutation_count(monkeypatch):
    monkeypatch.setattr(acceptance, "PERMUTATION_COUNT", 399)


def is_above_chance(y_pred, group_size=1, is_multi_label=False):
    group_indices = np.arange(len(Y_TRUE)) // group_size
    p_value = compute_chance_p_value(ONE_HOT_ROWS[Y_TRUE], y_pred, group_indices, is_multi_label)
    return p_value <= CHANCE_SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    ("y_pred", "expected"),
    [
        (Y_PRED, True),
        (np.zeros_like(Y_TRUE), False),
        (np.ones_like(Y_TRUE), False),
        (1 - Y_TRUE, False),
        (np.arange(100) % 2, False),
    ],
)
def test_only_informative_predictions_are_above_chance(y_pred, expected):
    assert is_above_chance(ONE_HOT_ROWS[y_pred]) is expected


def test_correct_predictions_for_one_rare_patient_are_not_significant():
    assert not is_above_chance(ONE_HOT_ROWS[Y_TRUE], group_size=10)


def test_predicting_every_label_is_not_above_chance():
    assert not is_above_chance(np.ones((100, 2), bool), is_multi_label=True)
    assert is_above_chance(ONE_HOT_ROWS[Y_PRED], is_multi_label=True)


@pytest.mark.parametrize("criterion", AcceptanceConfig.model_fields)
def test_each_acceptance_criterion_checks_its_own_score(criterion):
    scores = CheckpointScores(
        train=SubsetScores(recall=0.1, f1=0.2, precision=0.3, rare_precision=0.4),
        left_out=SubsetScores(recall=0.5, f1=0.55, precision=0.7, rare_precision=0.8),
    )
    expected_scores = {
        "train_recall": 0.1,
        "train_f1": 0.2,
        "train_rare_precision": 0.4,
        "left_out_recall": 0.5,
        "left_out_f1": 0.55,
        "validation_recall": 0.75,
        "validation_f1": VALIDATION_METRICS.macro_f1,
        "validation_rare_recall": 0.6,
    }
    score = expected_scores[criterion]

    def find_failures(minimum):
        config = AcceptanceConfig(**{criterion: minimum})
        return find_failed_criteria(config, scores, VALIDATION_METRICS, rare_class="b")

    assert find_failures(score) == []
    assert find_failures(0.9) == [f"{criterion} is {score:.3f}, below the minimum of 0.9"]


def test_checkpoint_scores_are_needed_only_for_their_own_criteria():
    arguments = (CheckpointScores(), VALIDATION_METRICS, "b")
    assert find_failed_criteria(AcceptanceConfig(validation_f1=0.1), *arguments) == []
    with pytest.raises(ValueError, match=r"needs train\.choose_by=left-out"):
        find_failed_criteria(AcceptanceConfig(train_f1=0.9), *arguments)
