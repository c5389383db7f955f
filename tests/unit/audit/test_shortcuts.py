"""Tests of the statistical test for shortcuts."""

import numpy as np
import pytest

from evenscan.audit.records import AuditFinding, AuditTrial
from evenscan.audit.shortcuts import detect_shortcuts
from support.factories import make_predictions


def simulate_trial(rng, image_count, signal, groups=None):
    """Simulate three classes whose true logit is raised by `signal` noise standard deviations."""
    y_true = np.arange(image_count) % 3
    noise = rng.normal(size=(image_count, 3)).round()
    return make_predictions(y_true, signal * np.eye(3)[y_true] + noise, groups)


@pytest.mark.parametrize(
    ("image_count", "signal", "groups", "expected_finding"),
    [
        (300, 2, None, AuditFinding.SHORTCUT),
        (300, 0, None, AuditFinding.NONE_FOUND),
        (6, 2, None, AuditFinding.INCONCLUSIVE),
        (300, 2, np.arange(300) % 6, AuditFinding.INCONCLUSIVE),
    ],
    ids=["signal", "no signal", "few images", "few groups"],
)
def test_finding_depends_on_signal_and_group_count(image_count, signal, groups, expected_finding):
    trial = simulate_trial(np.random.default_rng(0), image_count, signal, groups)
    result = detect_shortcuts({AuditTrial.BORDER_ONLY: trial, AuditTrial.MODEL: trial})
    assert result.finding == expected_finding


def test_reference_trials_are_reported_but_not_tested():
    rng = np.random.default_rng(0)
    trials = {
        AuditTrial.BORDER_ONLY: simulate_trial(rng, 300, signal=0),
        AuditTrial.MODEL: simulate_trial(rng, 300, signal=5),
    }
    result = detect_shortcuts(trials)
    assert result.finding == AuditFinding.NONE_FOUND
    stored_trials = result.model_dump()["trials"]
    assert stored_trials["frame alone"]["could_miss"] is False
    assert "could_miss" not in stored_trials["the model"]


def test_false_positive_rate_is_at_most_5_percent():
    rng = np.random.default_rng(0)
    tested_trials = (AuditTrial.BORDER_ONLY, AuditTrial.CENTER_OCCLUDED)
    findings = []
    for _ in range(200):
        trials = {name: simulate_trial(rng, 30, signal=0) for name in tested_trials}
        findings.append(detect_shortcuts(trials).finding)
    assert findings.count(AuditFinding.SHORTCUT) / len(findings) <= 0.05
