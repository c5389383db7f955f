"""Decoding and canonicalization of block encodings."""

import pytest

from evenscan.models.dag_encoding import canonicalize_encoding, decode_block_graph


@pytest.mark.parametrize(
    ("encoding", "predecessors", "output_nodes"),
    [
        pytest.param("100101", [[], [0], [1], [2]], [3], id="vgg"),
        pytest.param("101101", [[], [0], [1], [0, 2]], [3], id="resnet"),
        pytest.param("111111", [[], [0], [0, 1], [0, 1, 2]], [3], id="densenet"),
        pytest.param("000", [[], [], []], [0, 1, 2], id="parallel"),
    ],
)
def test_standard_blocks_are_decoded(encoding, predecessors, output_nodes):
    assert decode_block_graph(encoding) == (predecessors, output_nodes)


def test_isomorphic_graphs_share_one_canonical_encoding():
    encodings = [f"{number:06b}" for number in range(2**6)]
    canonical_encodings = {canonicalize_encoding(encoding) for encoding in encodings}
    assert len(canonical_encodings) == 31  # the number of DAGs on four unlabeled nodes
