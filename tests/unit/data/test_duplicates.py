from unittest.mock import Mock

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from evenscan.data import duplicates
from evenscan.data.duplicates import (
    HASH_BITS,
    MAX_HAMMING_DISTANCE,
    compute_perceptual_hash,
    find_duplicate_clusters,
    has_similar_hash,
)
from support.factories import make_phantom_image


def make_hash(set_bit_count):
    return np.packbits(np.arange(HASH_BITS) < set_bit_count).tobytes()


def make_noisy_hashes(hash_count, center_count, flip_probability):
    """Return copies of `center_count` random hashes, with each bit flipped independently."""
    rng = np.random.default_rng(0)
    centers = rng.random((center_count, HASH_BITS)) < 0.5
    flips = rng.random((hash_count, HASH_BITS), np.float32) < flip_probability
    return [np.packbits(bits).tobytes() for bits in rng.choice(centers, hash_count) ^ flips]


def test_distinct_images_form_separate_clusters():
    image_count = 400
    hashes = [compute_perceptual_hash(make_phantom_image(seed)) for seed in range(image_count)]
    assert len(set(find_duplicate_clusters(hashes))) == image_count


def test_hashes_are_similar_up_to_max_hamming_distance():
    query_hashes = [make_hash(MAX_HAMMING_DISTANCE + 1), make_hash(MAX_HAMMING_DISTANCE)]
    assert has_similar_hash(query_hashes, [make_hash(0)]).tolist() == [False, True]
    assert has_similar_hash(query_hashes, []).tolist() == [False, False]


def test_clusters_are_transitive():
    hashes = [make_hash(set_bit_count) for set_bit_count in (0, 60, 120, 300, 0)]
    assert find_duplicate_clusters(hashes).tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("flip_probability", [0.02, 0.09, 0.1, 0.11])
def test_results_equal_those_of_comparing_all_pairs(flip_probability, monkeypatch):
    monkeypatch.setattr(duplicates, "PAIR_CHUNK_SIZE", 100)
    hashes = make_noisy_hashes(200, 3, flip_probability)
    words = np.array([np.frombuffer(image_hash, np.uint16) for image_hash in hashes])
    word_distances = np.bitwise_count(words[:, None] ^ words)
    shares_word = (word_distances == 0).any(axis=2)
    is_similar = shares_word & (word_distances.sum(axis=2) <= MAX_HAMMING_DISTANCE)

    _, expected_clusters = connected_components(is_similar)
    assert np.array_equal(find_duplicate_clusters(hashes), expected_clusters)
    expected_matches = is_similar[:100, 100:].any(axis=1)
    assert np.array_equal(has_similar_hash(hashes[:100], hashes[100:]), expected_matches)


def test_comparison_count_is_linear_in_near_duplicates(monkeypatch):
    comparison = Mock(wraps=duplicates._is_within_distance)
    monkeypatch.setattr(duplicates, "_is_within_distance", comparison)
    hashes = make_noisy_hashes(4000, 1, 0.02)
    assert not find_duplicate_clusters(hashes).any()
    assert has_similar_hash(hashes[:2000], hashes[2000:]).all()
    assert sum(len(call.args[0]) for call in comparison.call_args_list) < 10 * len(hashes)
