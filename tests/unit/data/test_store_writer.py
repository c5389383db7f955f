import json

import numpy as np
import pandas as pd
import pytest

from evenscan.data.store import ImageStore
from evenscan.data.store_writer import update_lookup
from evenscan.errors import UserError
from support.factories import make_image_store, scan_test_source, write_files

FILES = {"A/0.png": 0, "A/1.png": 1, "A/2.png": 2, "A/3.png": 3, "A/4.png": 4, "B/5.png": 5}
RENAMED_FILES = {"A/9.png": 0, "A/2.png": 1, "A/7.png": 2, "A/0.png": 3, "A/1.png": 4, "B/x.png": 5}


def write_test_store(directory, files):
    source = write_files(directory / "source", files)
    return make_image_store(source, directory / "store", max_per_class=3)


def test_max_per_class_limits_stored_images_and_adds_a_note(tmp_path):
    store = write_test_store(tmp_path, FILES)
    assert store.count_classes(np.arange(len(store.images))) == {"A": 3, "B": 1}
    assert store.source_counts == {"A": 5, "B": 1}
    assert len(store.index) == 6
    assert "4 of 6" in store.notes[-1]


def test_store_does_not_depend_on_file_names(tmp_path):
    store = write_test_store(tmp_path / "original", FILES)
    renamed_store = write_test_store(tmp_path / "renamed", RENAMED_FILES)
    assert store.data_hash == renamed_store.data_hash
    assert np.array_equal(store.images, renamed_store.images)


def test_metadata_has_documented_keys_and_a_checked_format_version(tmp_path):
    write_test_store(tmp_path, FILES)
    metadata_path = tmp_path / "store/store.json"
    metadata = json.loads(metadata_path.read_text())
    assert list(metadata) == ["format", "hash", "phantom", "multi_label", "source_counts", "notes"]

    metadata_path.write_text(json.dumps(metadata | {"format": 2}))
    with pytest.raises(UserError, match="has format 2"):
        ImageStore(tmp_path / "store")


def test_lookup_keeps_ids_of_removed_files(tmp_path):
    source = write_files(tmp_path / "source", {"A/1.png": 1, "B/2.png": 2})
    lookup_path = tmp_path / "lookup.csv"
    update_lookup(lookup_path, scan_test_source(source))
    (source / "A/1.png").unlink()
    (source / "B/2.png").rename(source / "B/moved.png")
    update_lookup(lookup_path, scan_test_source(source))
    expected_paths = [str(source / "B/moved.png"), str(source / "A/1.png")]
    assert pd.read_csv(lookup_path)["path"].tolist() == expected_paths
