"""Loading and running the feature network."""

from unittest.mock import Mock

import numpy as np
import pytest

from evenscan.errors import UserError
from evenscan.gan.feature_extractor import BATCH_SIZE, FeatureExtractor


def test_features_have_one_row_per_image(feature_extractor):
    images = np.zeros((BATCH_SIZE + 1, 7, 7), np.uint8)
    assert len(feature_extractor(images)) == len(images)


def test_unknown_network_error_names_parameter_and_value(cpu_device):
    with pytest.raises(UserError, match=r"pool\.feature_network: could not load `unknown_model`"):
        FeatureExtractor("unknown_model", cpu_device)


def test_load_error_without_a_message_is_named_by_its_type(cpu_device, monkeypatch):
    monkeypatch.setattr("timm.create_model", Mock(side_effect=TimeoutError()))
    with pytest.raises(UserError, match="could not load `resnet18`: TimeoutError"):
        FeatureExtractor("resnet18", cpu_device)
