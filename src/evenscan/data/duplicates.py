"""Near-duplicate detection with a perceptual hash. An image's hash is its `fingerprint`.

Two hashes are *similar* if they agree in an entire 16-bit word and differ in at most
`MAX_HAMMING_DISTANCE` bits. Comparing only hashes that share a word keeps the cost nearly linear.
It misses one pair in 700 at a distance of 10% of the bits, and fewer below.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from evenscan.data.datasets import Indices
from evenscan.imaging.types import ImageArray

HASH_BITS = 512
# Resized and re-encoded duplicates differ in under 10% of the bits, other chests in over 25%.
MAX_HAMMING_DISTANCE = 77

DCT_SIZE = 32
# The lowest frequencies encode the outline that all chests share. The next `HASH_BITS` encode ribs
# and vessels.
SKIPPED_COEFFICIENT_COUNT = 100
MIN_POSITIVE_COEFFICIENT = 1e-4  # above the rounding error of a coefficient that is zero

WORD_BITS = 16
WORDS_PER_HASH = HASH_BITS // WORD_BITS
PAIR_CHUNK_SIZE = 2**16


def compute_perceptual_hash(pixels: ImageArray) -> bytes:
    """Hash a square image to the signs of its mid-frequency DCT coefficients.

    These signs are robust to resizing, lossy compression and contrast changes.
    """
    basis = _get_dct_basis(len(pixels))
    coefficients = basis @ pixels.astype(np.float32) @ basis.T
    hashed_coefficients = coefficients.ravel()[_get_hashed_coefficient_indices()]
    return np.packbits(hashed_coefficients > MIN_POSITIVE_COEFFICIENT).tobytes()


def has_similar_hash(
    query_hashes: Sequence[bytes], reference_hashes: Sequence[bytes]
) -> NDArray[np.bool]:
    """Return, for each of `query_hashes`, whether one of `reference_hashes` is similar."""
    query_words = _split_into_words(query_hashes)
    reference_words = _split_into_words(reference_hashes)
    is_matched = np.zeros(len(query_words), bool)
    for max_candidate_count, word_index in _list_search_passes(len(reference_words)):
        order = np.argsort(reference_words[:, word_index], kind="stable")
        sorted_keys = reference_words[order, word_index]
        query_indices = np.flatnonzero(~is_matched)
        query_keys = query_words[query_indices, word_index]
        starts = np.searchsorted(sorted_keys, query_keys, "left")
        ends = np.searchsorted(sorted_keys, query_keys, "right")
        for range_indices, positions in _expand_ranges(starts, ends, max_candidate_count):
            candidates = query_indices[range_indices]
            is_similar = _is_within_distance(
                query_words[candidates], reference_words[order[positions]]
            )
            is_matched[candidates[is_similar]] = True
    return is_matched


def find_duplicate_clusters(hashes: Iterable[bytes]) -> Indices:
    """Return a cluster index for each hash. Clusters are the transitive closure of similarity.

    Hashes that are already in one cluster are not compared, so a large cluster takes linear time.
    """
    words = _split_into_words(list(hashes))
    hash_count = len(words)
    clusters = np.arange(hash_count)
    for max_candidate_count, word_index in _list_search_passes(hash_count):
        # Sorted by (word, cluster), a hash's candidates are the later clusters with its word.
        keys = words[:, word_index].astype(np.int64) * hash_count + clusters
        order = np.argsort(keys)
        starts = _find_run_ends(keys[order])
        ends = _find_run_ends(words[order, word_index])
        for range_indices, positions in _expand_ranges(starts, ends, max_candidate_count):
            pairs = order[np.stack([range_indices, positions])]
            similar_pairs = pairs[:, _is_within_distance(words[pairs[0]], words[pairs[1]])]
            if similar_pairs.size:
                edge_sources, edge_targets = clusters[similar_pairs]
                merged_clusters = label_connected_components(hash_count, edge_sources, edge_targets)
                clusters = merged_clusters[clusters]
    return clusters


def label_connected_components(
    node_count: int, edge_sources: Indices, edge_targets: Indices
) -> Indices:
    """Return the component index of each node of an undirected graph."""
    edges = np.ones(len(edge_sources), bool)
    graph = csr_array((edges, (edge_sources, edge_targets)), shape=(node_count, node_count))
    _, component_indices = connected_components(graph, directed=False)
    return np.asarray(component_indices, np.int64)


def _split_into_words(hashes: Sequence[bytes]) -> NDArray[np.uint16]:
    """Return an array of shape (hash_count, WORDS_PER_HASH)."""
    return np.frombuffer(b"".join(hashes), np.uint16).reshape(-1, WORDS_PER_HASH)


def _list_search_passes(hash_count: int) -> list[tuple[int, int]]:
    """Return (maximum candidates per hash, word index) for each pass over the hashes.

    The passes with one candidate resolve large clusters cheaply. The others are exhaustive.
    """
    return list(product((1, hash_count), range(WORDS_PER_HASH)))


def _find_run_ends(values: NDArray[np.integer]) -> Indices:
    """Return, for each value, the index after the run of equal values that it is in."""
    boundaries = np.concatenate([[0], 1 + np.flatnonzero(np.diff(values)), [len(values)]])
    return np.repeat(boundaries[1:], np.diff(boundaries))


def _expand_ranges(
    starts: Indices, ends: Indices, max_length: int
) -> Iterator[tuple[Indices, Indices]]:
    """Yield chunks of (i, value) for the first `max_length` values of range(starts[i], ends[i])."""
    lengths = np.minimum(ends - starts, max_length)
    offsets = np.cumsum(lengths) - lengths
    pair_count = int(lengths.sum())
    for chunk_start in range(0, pair_count, PAIR_CHUNK_SIZE):
        pair_indices = np.arange(chunk_start, min(chunk_start + PAIR_CHUNK_SIZE, pair_count))
        range_indices = np.searchsorted(offsets, pair_indices, "right") - 1
        yield range_indices, starts[range_indices] + pair_indices - offsets[range_indices]


def _is_within_distance(
    first_words: NDArray[np.uint16], second_words: NDArray[np.uint16]
) -> NDArray[np.bool]:
    """Return, for each row, whether the hashes differ in at most `MAX_HAMMING_DISTANCE` bits."""
    differing_bits = first_words.view(np.uint64) ^ second_words.view(np.uint64)
    return np.asarray(np.bitwise_count(differing_bits).sum(axis=1) <= MAX_HAMMING_DISTANCE)


@cache
def _get_dct_basis(image_size: int) -> NDArray[np.float32]:
    """Return the lowest-frequency rows of the DCT-II matrix. Shape (DCT_SIZE, image_size)."""
    phases = np.pi * np.outer(np.arange(DCT_SIZE), np.arange(image_size) + 0.5) / image_size
    return np.asarray(np.cos(phases) / image_size, np.float32)


@cache
def _get_hashed_coefficient_indices() -> Indices:
    """Return the flat indices of the hashed DCT coefficients, by increasing radial frequency."""
    radial_frequencies = np.hypot(*np.indices((DCT_SIZE, DCT_SIZE))).ravel()
    order = np.argsort(radial_frequencies, kind="stable")
    return order[SKIPPED_COEFFICIENT_COUNT : SKIPPED_COEFFICIENT_COUNT + HASH_BITS]
