"""Parse YAML with limits on its depth and its aliases, and with dates as strings."""

from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from evenscan.errors import UserError

TIMESTAMP_TAG = "tag:yaml.org,2002:timestamp"
MAX_DEPTH = 32
MAX_ALIASED_CHARACTERS = 100_000
DEPTH_MESSAGE = f"values are nested more than {MAX_DEPTH} levels deep. Remove the extra levels."


class _BoundedConstructor(SafeConstructor):
    """Checks a document's size before it expands any alias or merge key."""

    def construct_document(self, node: Node) -> Any:
        _check_expanded_size(node)
        return super().construct_document(node)


_BoundedConstructor.add_constructor(TIMESTAMP_TAG, SafeConstructor.construct_yaml_str)


def parse_yaml(text: str, origin: object) -> Any:
    """Parse YAML 1.2, as DVC does: `1e-3` is a number, and `no` is a string.

    Args:
        text: The YAML document.
        origin: Where the text came from, for the error message.
    """
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _BoundedConstructor
    try:
        return yaml.load(text)
    except RecursionError:
        raise UserError(f"{origin} is not valid YAML: {DEPTH_MESSAGE}") from None
    except (YAMLError, ValueError, TypeError) as error:  # TypeError: an unhashable key
        raise UserError(f"{origin} is not valid YAML: {error}") from None


def quote_dates(text: str) -> str:
    """Put quotes around each date in a mapping that `parse_yaml` accepts."""
    root = YAML(typ="safe", pure=True).compose(text)
    dates_by_end = {
        node.end_mark.index: node.value
        for node in _iterate_nodes(root)
        if node.tag == TIMESTAMP_TAG
    }
    for end, date_text in sorted(dates_by_end.items(), reverse=True):
        if text.endswith(date_text, 0, end):
            text = f"{text[: end - len(date_text)]}'{date_text}'{text[end:]}"
    return text


def _check_expanded_size(root: Node) -> None:
    """Raise `ValueError` if aliases add more than `MAX_ALIASED_CHARACTERS` to the document."""
    visited_ids = set()
    aliased_character_count = 0
    for node in _iterate_nodes(root):
        if id(node) in visited_ids:
            aliased_character_count += 1 + (len(node.value) if isinstance(node, ScalarNode) else 0)
        visited_ids.add(id(node))
        if aliased_character_count > MAX_ALIASED_CHARACTERS:
            raise ValueError(
                f"its aliases expand to more than {MAX_ALIASED_CHARACTERS:,} characters. "
                "Use fewer aliases."
            )


def _iterate_nodes(root: Node) -> Iterator[Node]:
    """Yield each node, once for every alias of it. Raise `ValueError` beyond `MAX_DEPTH`."""
    pending_nodes = [(root, 0)]
    while pending_nodes:
        node, depth = pending_nodes.pop()
        if depth > MAX_DEPTH:
            raise ValueError(DEPTH_MESSAGE)
        yield node
        if isinstance(node, SequenceNode):
            pending_nodes.extend((child, depth + 1) for child in node.value)
        elif isinstance(node, MappingNode):
            pending_nodes.extend((child, depth + 1) for pair in node.value for child in pair)
