"""Tests of the metrics, mostly against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

from evenscan.evaluation.metrics import (
    aggregate_fold_metrics,
    compute_auroc,
    compute_average_precision,
    compute_subset_scores,
)
from support.factories import make_predictions

SEEDS = st.integers(0, 2**32)
CLASS_COUNTS = st.integers(2, 6)


@given(SEEDS, CLASS_COUNTS, st.integers(0, 60))
def test_single_label_metrics_match_sklearn(seed, class_count, extra_count):
    rng = np.random.default_rng(seed)
    y_true = np.concatenate([np.arange(class_count), rng.integers(class_count, size=extra_count)])
    y_pred = rng.integers(class_count, size=len(y_true))
    predictions = make_predictions(y_true, np.eye(class_count)[y_pred])
    metrics = predictions.compute_metrics()

    expected_matrix = sklearn_metrics.confusion_matrix(y_true, y_pred)
    assert np.array_equal(predictions.confusion_matrix, expected_matrix)
    assert metrics.accuracy == pytest.approx(sklearn_metrics.accuracy_score(y_true, y_pred))
    expected_balanced_accuracy = sklearn_metrics.balanced_accuracy_score(y_true, y_pred)
    assert metrics.balanced_accuracy == pytest.approx(expected_balanced_accuracy)

    precision, recall, f1, support = sklearn_metrics.precision_recall_fscore_support(
        y_true, y_pred, zero_division=0
    )
    # For each class: its true negatives and its false positives.
    negatives = sklearn_metrics.multilabel_confusion_matrix(y_true, y_pred)[:, 0]
    specificity = negatives[:, 0] / negatives.sum(axis=1)
    expected = {"precision": precision, "recall": recall, "f1": f1, "specificity": specificity}
    for name, expected_values in expected.items():
        values = [getattr(class_metrics, name) for class_metrics in metrics.per_class.values()]
        assert values == pytest.approx(expected_values)
        assert getattr(metrics, f"macro_{name}") == pytest.approx(expected_values.mean())
        weighted_average = np.average(expected_values, weights=support)
        assert getattr(metrics, f"weighted_{name}") == pytest.approx(weighted_average)
    assert metrics.micro_specificity == pytest.approx(negatives[:, 0].sum() / negatives.sum())


@given(SEEDS, CLASS_COUNTS)
def test_multi_label_metrics_match_sklearn(seed, class_count):
    rng = np.random.default_rng(seed)
    y_true = np.concatenate([np.eye(class_count, dtype=bool), rng.random((30, class_count)) < 0.3])
    logits = (y_true + rng.normal(-0.7, size=y_true.shape)).round(1)
    y_pred = logits > 0
    metrics = make_predictions(y_true, logits).compute_metrics()
    assert metrics.accuracy == pytest.approx(sklearn_metrics.accuracy_score(y_true, y_pred))
    expected_f1 = sklearn_metrics.f1_score(y_true, y_pred, average="macro")
    assert metrics.macro_f1 == pytest.approx(expected_f1)
    assert metrics.macro_auroc == pytest.approx(sklearn_metrics.roc_auc_score(y_true, logits))


def test_predicting_every_label_has_chance_balanced_accuracy():
    y_true = np.array([[True, False], [False, True], [True, True]])
    metrics = make_predictions(y_true, np.ones(y_true.shape)).compute_metrics()
    assert metrics.balanced_accuracy == 0.5


def test_class_aurocs_match_sklearn_with_ties():
    y_true = np.arange(90) % 3
    noise = np.random.default_rng(0).normal(size=(90, 3)).round()
    predictions = make_predictions(y_true, np.eye(3)[y_true] + noise)
    expected = sklearn_metrics.roc_auc_score(
        predictions.y_true, predictions.probabilities, average=None
    )
    assert list(predictions.compute_class_aurocs().values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("is_positive", "scores"),
    [([True, True], [0.1, 0.9]), ([False, False], [0.1, 0.9]), ([True, False], [np.nan, np.nan])],
    ids=["no negative", "no positive", "diverged network"],
)
def test_undefined_auroc_is_chance(is_positive, scores):
    assert compute_auroc(np.array(is_positive), np.array(scores)) == 0.5


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3)), max_size=30))
def test_average_precision_matches_sklearn_with_ties_and_weights(samples):
    samples = [(True, 2, 1), *samples]  # it is undefined without a positive
    is_positive, scores, weights = map(np.array, zip(*samples, strict=True))
    expected = sklearn_metrics.average_precision_score(is_positive, scores, sample_weight=weights)
    actual = compute_average_precision(is_positive, scores / 5, weights[None])
    assert actual == pytest.approx([expected])


def test_fold_aggregate_has_mean_sample_deviation_and_total_image_count():
    y_true = [0] * 5 + [1] * 5
    fold_metrics = [
        make_predictions(y_true, np.eye(2)[y_pred]).compute_metrics()
        for y_pred in (y_true, [0] * 9 + [1])
    ]
    aggregate = aggregate_fold_metrics(fold_metrics)
    assert aggregate.image_count == 20
    assert aggregate.g_mean == pytest.approx((1 + 0.2**0.5) / 2)
    assert aggregate.accuracy == pytest.approx(0.8)
    assert aggregate.std.accuracy == pytest.approx(0.4 / 2**0.5)
    assert aggregate.std.per_class["b"].recall == pytest.approx(0.8 / 2**0.5)


def test_subset_scores_have_macro_averages_and_the_rare_class_precision():
    metrics = make_predictions([0, 0, 0, 1], np.eye(2)[[0, 0, 1, 1]]).compute_metrics()
    scores = compute_subset_scores(metrics, rare_class="b")
    assert scores.rare_precision == 0.5
    assert scores.precision == 0.75
    assert scores.recall == pytest.approx(5 / 6)
