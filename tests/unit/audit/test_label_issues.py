"""Tests of the search for confident errors and label errors."""

import numpy as np
import pytest

from evenscan.audit.label_issues import find_confident_errors, find_label_issues
from support.factories import make_predictions


@pytest.mark.parametrize("find_images", [find_confident_errors, find_label_issues])
def test_mislabeled_images_are_flagged_once_per_group(find_images):
    labels = np.arange(300) % 3
    logits = 6 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(300, 3)).round()
    labels[[10, 20, 30]] = [2, 0, 1]
    groups = np.arange(300)
    groups[30] = groups[20]

    images = find_images(make_predictions(labels, logits, groups), max_count=5)

    flagged_classes = {image.index: image.predicted_class_index for image in images}
    assert flagged_classes in ({10: 1, 20: 2}, {10: 1, 30: 0})


@pytest.mark.parametrize("find_images", [find_confident_errors, find_label_issues])
def test_correct_predictions_flag_nothing(find_images):
    assert find_images(make_predictions([0, 1, 2], 5 * np.eye(3)), max_count=5) == []
