"""The file format of pools."""

import json

import numpy as np
import pytest

from evenscan.errors import UserError
from evenscan.gan.synthetic_pool import METADATA_FILE_NAME, SyntheticPool, write_pool

IMAGES = np.random.default_rng(0).integers(256, size=(5, 7, 7), dtype=np.uint8)


def test_pool_round_trips_with_empty_class(tmp_path):
    write_pool(tmp_path, [("a", IMAGES[:2]), ("b", IMAGES[:0]), ("c", IMAGES[2:])], image_size=7)
    pool = SyntheticPool.load(tmp_path)
    assert pool.class_counts == {"a": 2, "b": 0, "c": 3}
    assert pool.dataset.labels.tolist() == [0, 0, 2, 2, 2]
    assert np.array_equal(pool.dataset.images, IMAGES)


def test_version_depends_only_on_images(tmp_path):
    def get_version(directory_name, images):
        write_pool(tmp_path / directory_name, [("a", images)], image_size=7)
        return SyntheticPool.load(tmp_path / directory_name).version

    version = get_version("original", IMAGES)
    assert get_version("copy", IMAGES) == version
    assert get_version("reversed", IMAGES[::-1]) != version


def test_unsupported_format_version_is_rejected(tmp_path):
    (tmp_path / METADATA_FILE_NAME).write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="format 2"):
        SyntheticPool.load(tmp_path)
