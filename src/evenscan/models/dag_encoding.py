"""The bit-string encoding of a block of convolutions as a directed acyclic graph (DAG).

An encoding is the upper triangle of the adjacency matrix, row by row (Louati et al. 2022). For four
nodes its six bits are the edges 0-1, 0-2, 0-3, 1-2, 1-3 and 2-3, so "100101" is a chain.
"""

from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

MAX_NODES = 6
NODE_COUNT_BY_ENCODING_LENGTH = {
    node_count * (node_count - 1) // 2: node_count for node_count in range(2, MAX_NODES + 1)
}

Edge = tuple[int, int]
"""The indices of a source node and a target node."""


class BlockGraph(NamedTuple):
    """The connections of one block.

    Attributes:
        predecessors: For each node, the nodes that it reads. A node with no predecessor reads the
            block's input.
        output_nodes: The nodes with no successor, whose outputs form the block's output.
    """

    predecessors: list[list[int]]
    output_nodes: list[int]


def count_nodes(encoding: str) -> int:
    """Return the number of nodes in a block, or raise `ValueError` if `encoding` is invalid."""
    is_binary = set(encoding) <= {"0", "1"}
    if not is_binary or len(encoding) not in NODE_COUNT_BY_ENCODING_LENGTH:
        raise ValueError(
            f"block {encoding!r} is invalid: a block is a quoted string of 0 and 1 whose length is "
            f"in {list(NODE_COUNT_BY_ENCODING_LENGTH)}"
        )
    return NODE_COUNT_BY_ENCODING_LENGTH[len(encoding)]


def decode_edges(encoding: str) -> set[Edge]:
    """Return the edges whose bits are set."""
    possible_edges = combinations(range(count_nodes(encoding)), 2)
    return {edge for edge, bit in zip(possible_edges, encoding, strict=True) if bit == "1"}


@cache
def canonicalize_encoding(encoding: str) -> str:
    """Return the one encoding that represents all graphs isomorphic to this one.

    It is the lexicographically largest encoding over all topological orders of the nodes.
    """
    node_count = count_nodes(encoding)
    edges = decode_edges(encoding)
    equivalent_encodings = []
    for new_indices in permutations(range(node_count)):
        renumbered_edges = {(new_indices[source], new_indices[target]) for source, target in edges}
        is_topological_order = all(source < target for source, target in renumbered_edges)
        if is_topological_order:
            equivalent_encodings.append(_encode_edges(renumbered_edges, node_count))
    return max(equivalent_encodings)


def decode_block_graph(encoding: str) -> BlockGraph:
    """Decode a block, with its nodes in canonical order.

    Every node is connected to the block's input and output, so every encoding is a working block.
    """
    nodes = range(count_nodes(encoding))
    edges = sorted(decode_edges(canonicalize_encoding(encoding)))
    predecessors: list[list[int]] = [[] for _ in nodes]
    for source, target in edges:
        predecessors[target].append(source)
    source_nodes = {source for source, _ in edges}
    output_nodes = [node for node in nodes if node not in source_nodes]
    return BlockGraph(predecessors, output_nodes)


def _encode_edges(edges: set[Edge], node_count: int) -> str:
    """Invert `decode_edges`."""
    possible_edges = combinations(range(node_count), 2)
    return "".join("1" if edge in edges else "0" for edge in possible_edges)
