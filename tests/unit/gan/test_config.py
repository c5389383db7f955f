"""Validation of the `gan` section."""

import pytest
from pydantic import ValidationError

from evenscan.gan.config import GanConfig


def test_list_with_fewer_entries_than_resolutions_is_rejected():
    with pytest.raises(ValidationError, match="batch_sizes needs 3 entries to reach size 28"):
        GanConfig(size=28, batch_sizes=[8, 8])
