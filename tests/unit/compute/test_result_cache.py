import numpy as np

from evenscan.compute import result_cache
from evenscan.compute.checkpoint import CheckpointManager
from evenscan.compute.result_cache import ResultCache
from support.resuming import run_with_interruptions


def test_each_chunk_is_computed_once_across_interruptions(tmp_path, monkeypatch):
    monkeypatch.setattr(result_cache, "CHUNK_SIZE", 2)
    computed_chunks = []

    def square_chunk(indices):
        computed_chunks.append(indices.tolist())
        return indices**2

    def square_all(checkpoint):
        return ResultCache(checkpoint, "squares").map_chunks(square_chunk, np.arange(5))

    chunks, start_count = run_with_interruptions(square_all, tmp_path / "checkpoint")
    assert np.concatenate(chunks).tolist() == [0, 1, 4, 9, 16]
    assert computed_chunks == [[0, 1], [2, 3], [4]]
    assert start_count == 4


def test_clear_affects_only_the_cache_with_that_name():
    checkpoint = CheckpointManager()
    ResultCache(checkpoint, "first").get_or_compute("key", lambda: 1)
    ResultCache(checkpoint, "second").get_or_compute("key", lambda: 2)
    ResultCache(checkpoint, "first").clear()
    assert ResultCache(checkpoint, "first").get_or_compute("key", lambda: 3) == 3
    assert ResultCache(checkpoint, "second").get_or_compute("key", lambda: 4) == 2
