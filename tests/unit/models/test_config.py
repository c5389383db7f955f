"""Validation of the `classifier` section."""

import pytest
from pydantic import ValidationError

from evenscan.models.config import ClassifierConfig, TopologyConfig


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"blocks": ["1"], "widths": [8, 8]}, "widths has 2 entries but blocks has 1"),
        ({"blocks": ["1"], "widths": [8], "kept": [4]}, "kept has 1 entries .* has 3 layers"),
        ({"blocks": ["11"], "widths": [8]}, "block '11' is invalid"),
        ({"blocks": ["121"], "widths": [8]}, "block '121' is invalid"),
    ],
)
def test_invalid_topology_is_rejected_with_its_values(values, expected_message):
    with pytest.raises(ValidationError, match=expected_message):
        TopologyConfig(**values)


def test_custom_network_requires_random_weights():
    with pytest.raises(ValidationError, match="'dl_crc' has no pretrained weights"):
        ClassifierConfig(network="dl_crc", weights="imagenet")
