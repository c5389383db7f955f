"""Test whether a class is predictable from inputs that cannot show the disease."""

import math
from collections.abc import Mapping

from scipy import stats

from evenscan.audit.records import AuditFinding, AuditTrial, ShortcutResult, TrialResult
from evenscan.evaluation.evaluator import Predictions
from evenscan.evaluation.metrics import CHANCE_AUROC

# A significant AUROC of at least this value indicates a shortcut.
SHORTCUT_AUROC_THRESHOLD = 0.75
# A trial is underpowered if an AUROC of this value would not be significant.
MAX_DETECTION_LIMIT = 0.9
SIGNIFICANCE_LEVEL = 0.05

# The trials in which no class should be predictable, and the message if one is.
SHORTCUT_MESSAGES: dict[str, str] = {
    AuditTrial.BORDER_ONLY: "The image border alone predicts {classes}",
    AuditTrial.SITE_ONLY: "The site alone predicts {classes}",
    AuditTrial.CENTER_OCCLUDED: "With the center occluded, the model still recognizes {classes}",
    AuditTrial.LUNGS_OCCLUDED: "With the lungs occluded, the model still recognizes {classes}",
}
SHORTCUT_CONSEQUENCE = "Expect lower performance on external data."
INCONCLUSIVE_SUMMARY = (
    "At least one class has too few validation images to test whether the image border predicts it."
)
NONE_FOUND_SUMMARY = (
    "The image border predicts no class, and the model recognizes none with the center occluded. "
    "This rules out one kind of shortcut; it does not replace external validation."
)


def detect_shortcuts(trials: Mapping[str, Predictions]) -> ShortcutResult:
    """Test each class's AUROC against chance, in each trial that is in `SHORTCUT_MESSAGES`.

    The tests are one-sided, with a Bonferroni correction over all classes and trials.

    Args:
        trials: Predictions by stored trial name. `AuditTrial.BORDER_ONLY` is required. Trials
            that are not in `SHORTCUT_MESSAGES` are reported but not tested.
    """
    results = {name: _measure_trial(predictions) for name, predictions in trials.items()}
    tested_names = [name for name in SHORTCUT_MESSAGES if name in results]
    test_count = sum(len(results[name].auroc) for name in tested_names)
    critical_z_score = float(stats.norm.isf(SIGNIFICANCE_LEVEL / test_count))
    for name in tested_names:
        results[name] = _test_trial(results[name], trials[name], critical_z_score)

    if any(result.revealed_classes for result in results.values()):
        finding = AuditFinding.SHORTCUT
        summary = _describe_shortcuts(results)
    elif results[AuditTrial.BORDER_ONLY].is_underpowered:
        finding = AuditFinding.INCONCLUSIVE
        summary = INCONCLUSIVE_SUMMARY
    else:
        finding = AuditFinding.NONE_FOUND
        summary = NONE_FOUND_SUMMARY
    return ShortcutResult(finding=finding, summary=summary, trials=results)


def _measure_trial(predictions: Predictions) -> TrialResult:
    metrics = predictions.compute_metrics()
    return TrialResult(
        image_count=metrics.image_count,
        accuracy=metrics.accuracy,
        balanced_accuracy=metrics.balanced_accuracy,
        macro_f1=metrics.macro_f1,
        auroc=predictions.compute_class_aurocs(),
        revealed_classes=[],
    )


def _test_trial(
    result: TrialResult, predictions: Predictions, critical_z_score: float
) -> TrialResult:
    """Return `result` with the classes that it reveals, and whether it is underpowered."""
    revealed_classes = []
    detection_limits = []
    for class_name, auroc in result.auroc.items():
        detection_limit = _compute_detection_limit(predictions, class_name, critical_z_score)
        detection_limits.append(detection_limit)
        if auroc >= max(SHORTCUT_AUROC_THRESHOLD, detection_limit):
            revealed_classes.append(class_name)
    is_underpowered = max(detection_limits, default=1) > MAX_DETECTION_LIMIT
    return result.model_copy(
        update={"revealed_classes": revealed_classes, "is_underpowered": is_underpowered}
    )


def _compute_detection_limit(
    predictions: Predictions, class_name: str, critical_z_score: float
) -> float:
    """Return the smallest significant AUROC, by the normal approximation of the Mann-Whitney test.

    The sample sizes count groups, since a patient's images are not independent.
    """
    is_positive = predictions.y_true[:, predictions.store.class_names.index(class_name)]
    group_indices = predictions.group_indices
    positive_count = len(set(group_indices[is_positive]))
    negative_count = len(set(group_indices[~is_positive]))
    null_variance = (positive_count + negative_count + 1) / (12 * positive_count * negative_count)
    return CHANCE_AUROC + critical_z_score * math.sqrt(null_variance)


def _describe_shortcuts(results: Mapping[str, TrialResult]) -> str:
    sentences = [
        _describe_trial(results[name], message)
        for name, message in SHORTCUT_MESSAGES.items()
        if name in results and results[name].revealed_classes
    ]
    return " ".join([*sentences, SHORTCUT_CONSEQUENCE])


def _describe_trial(result: TrialResult, message: str) -> str:
    class_names = result.revealed_classes
    classes = ", ".join(class_names) if len(class_names) < len(result.auroc) else "every class"
    max_auroc = max(result.auroc[class_name] for class_name in class_names)
    qualifier = "up to " if len(class_names) > 1 else ""
    return f"{message.format(classes=classes)} (AUROC {qualifier}{max_auroc:.2f})."
