import os
from pathlib import Path

import pytest

from evenscan.config.recipes import compose_params
from evenscan.pipeline import stage_key
from evenscan.pipeline.stage_key import compute_stage_key
from support.factories import write_files

IMAGES_PATH = Path("data/store/images.npy")
PIPELINE = b"stages: {split: {params: [split, compute.device], deps: [data/store]}}"
LOCK = "stages: {{ingest: {{outs: [{{path: data/store, md5: {}.dir}}]}}}}"


@pytest.fixture(autouse=True)
def _enter_project(tmp_path, monkeypatch):
    files = {"dvc.yaml": PIPELINE, IMAGES_PATH: b"pixels", "data/store/store.json": b"{}"}
    monkeypatch.chdir(write_files(tmp_path, files))


def compute_key(*assignments):
    return compute_stage_key("split", compose_params({}, "quick", assignments=assignments))


def record_store_hash(md5):
    Path("dvc.lock").write_text(LOCK.format(md5))


def test_key_depends_only_on_the_parameters_that_the_stage_lists():
    key = compute_key()
    assert compute_key("compute.checkpoint_seconds=1", "seed=1") == key
    assert compute_key("split.seed=1") != key
    assert compute_key("compute.device=cpu") != key


def test_image_array_is_not_read_if_dvc_has_recorded_its_hash(monkeypatch):
    hashed_paths = []
    monkeypatch.setattr(stage_key, "hash_file", hashed_paths.append)
    record_store_hash("first")
    key = compute_key()
    assert hashed_paths == [Path("data/store/store.json")]
    record_store_hash("second")
    assert compute_key() != key


@pytest.mark.parametrize("has_lock", [False, True])
def test_image_array_is_read_if_it_is_unrecorded_or_newer_than_the_lock(has_lock):
    if has_lock:
        record_store_hash("first")
        os.utime("dvc.lock", (0, 0))
    key = compute_key()
    IMAGES_PATH.write_bytes(b"edited")
    assert compute_key() != key
