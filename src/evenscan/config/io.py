"""Load params.yaml, and save it with its comments preserved."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken

from evenscan.config.schema import FORMAT_VERSION, Params
from evenscan.config.validation import validate_params
from evenscan.config.yaml_parser import parse_yaml, quote_dates
from evenscan.data.config import KAGGLE, PHANTOM
from evenscan.errors import UserError, check_format_version
from evenscan.utils.atomic_io import write_atomically
from evenscan.utils.config import BaseConfig

READ_ENCODING = "utf-8-sig"  # UTF-8 with an optional byte order mark
MAX_LINE_WIDTH = 4096  # wide enough that no value is wrapped
COMMENT_COLUMN = 34
PUBLIC_INGEST_KEYS = ("classes", "labels", "multi_label", "max_per_class", "size", "phantom_images")
SOURCE_PLACEHOLDER = "path/to/data"


def read_yaml_mapping(path: Path) -> dict[str, Any]:
    """Read a YAML file that holds a mapping. Only its `format` key, if any, is validated."""
    try:
        text = path.read_text(encoding=READ_ENCODING)
    except FileNotFoundError:
        raise UserError(
            f"There is no {path} in the working directory. Change to the project directory."
        ) from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not encoded as UTF-8. Save it with that encoding.") from None
    values = parse_yaml(text, path)
    if not isinstance(values, dict):
        raise UserError(
            f"{path} does not contain a YAML mapping. Delete it and run `evenscan use quick`."
        )
    check_format_version(path, values.get("format", FORMAT_VERSION), FORMAT_VERSION)
    return values


def load_params(path: Path) -> Params:
    """Read and validate a params.yaml file."""
    return validate_params(read_yaml_mapping(path))


def save_params(path: Path, params: Params) -> None:
    """Write `params` atomically. An existing file keeps its comments and its key order."""
    yaml = YAML()
    yaml.width = MAX_LINE_WIDTH
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.Representer = _ExplicitNullRepresenter
    if path.exists():
        document = yaml.load(quote_dates(path.read_text(encoding=READ_ENCODING)))
    else:
        document = CommentedMap()
    _update_mapping(document, params, is_top_level=True)
    text = _dump_yaml(yaml, document).lstrip("\n")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def quote_dates_in_file(path: Path) -> None:
    """Quote the dates in a valid params.yaml, since DVC fails on a value of type `date`."""
    text = path.read_bytes().decode()
    quoted_text = quote_dates(text)
    if quoted_text != text:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(quoted_text.encode())


def format_public_params(params: Params) -> str:
    """Format `params` as YAML that is safe to publish in a report or a model package.

    The source's paths, column names and filters are omitted because they can identify people, and
    `compute.ray` because it can be a machine's address.
    """
    values = dump_config(params)
    is_public_source = params.ingest.source in (PHANTOM, KAGGLE)
    public_ingest = {"source": params.ingest.source if is_public_source else SOURCE_PLACEHOLDER}
    for key in PUBLIC_INGEST_KEYS:
        public_ingest[key] = values["ingest"][key]
    values["ingest"] = public_ingest
    del values["compute"]["ray"]
    yaml = YAML()
    yaml.default_flow_style = None
    return _dump_yaml(yaml, values)


def dump_config(config: BaseConfig) -> dict[str, Any]:
    """Return the values as params.yaml stores them: an arm lists only the keys that it sets."""
    values = config.model_dump(mode="json", by_alias=True)
    if isinstance(config, Params):
        values["arms"] = [arm.model_dump(exclude_defaults=True) for arm in config.arms]
    return values


def _dump_yaml(yaml: YAML, document: object) -> str:
    stream = io.StringIO()
    yaml.dump(document, stream)
    return stream.getvalue()


def _represent_null(representer: Any, value: None) -> Any:
    """Write None as `null`. By default, ruamel.yaml writes an empty value."""
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")


class _ExplicitNullRepresenter(RoundTripRepresenter):
    """A subclass, since `add_representer` changes its class for the whole process."""


_ExplicitNullRepresenter.add_representer(type(None), _represent_null)


def _update_mapping(mapping: CommentedMap, config: BaseConfig, *, is_top_level: bool) -> None:
    """Set the values that differ from `config`. A new key gets its description as a comment."""
    values = dump_config(config)
    for obsolete_key in set(mapping) - set(values):
        del mapping[obsolete_key]

    for field_name, field in type(config).model_fields.items():
        key = field.alias or field_name
        field_value = getattr(config, field_name)
        is_new_key = key not in mapping
        if isinstance(field_value, BaseConfig):
            mapping[key] = _detach_section(mapping.get(key))
            _update_mapping(mapping[key], field_value, is_top_level=False)
        elif is_new_key or mapping[key] != values[key]:
            _move_nested_comments_to_next_key(mapping, key)
            apply_style = _apply_block_style if is_top_level else _apply_flow_style
            mapping[key] = apply_style(values[key])

        if is_new_key and is_top_level:
            mapping.yaml_set_comment_before_after_key(key, before=f"\n{field.description}")
        elif is_new_key:
            mapping.yaml_add_eol_comment(field.description, key, column=COMMENT_COLUMN)


def _detach_section(section: object) -> CommentedMap:
    """Return a section as a mapping that shares no values through an alias or a merge key."""
    if not isinstance(section, CommentedMap):
        return CommentedMap()
    if not section.anchor.value and not section.merge:
        return section
    detached_section = CommentedMap(section.items())
    detached_section.ca.comment = section.ca.comment
    detached_section.ca.items.update(section.ca.items)
    return detached_section


def _move_nested_comments_to_next_key(mapping: CommentedMap, key: str) -> None:
    """Preserve the comments of a block-style value that is about to be replaced.

    ruamel.yaml attaches the comments inside and below a block to the block's items, so replacing
    the value would delete them.
    """
    old_value = mapping.get(key)
    if not old_value or not isinstance(old_value, CommentedBase) or old_value.fa.flow_style():
        return
    # Several nodes can refer to one token, so the tokens are deduplicated by their file offset.
    comments_by_offset = {
        token.start_mark.index: token.value for token in _iterate_comment_tokens(old_value)
    }
    text = "".join(comments_by_offset[offset] for offset in sorted(comments_by_offset))
    lines = text.removeprefix("\n").rstrip().splitlines()
    comment = "\n".join(line.strip().removeprefix("#").strip() for line in lines)

    keys = list(mapping)
    next_index = min(keys.index(key) + 1, len(keys) - 1)
    mapping.yaml_set_comment_before_after_key(keys[next_index], before=comment or None)


def _iterate_comment_tokens(node: Any) -> Iterator[CommentToken]:
    """Yield the comments that are attached to `node` or to any of its descendants."""
    if isinstance(node, CommentToken):
        yield node
    if isinstance(node, CommentedBase):
        yield from _iterate_comment_tokens([node.ca.comment, node.ca.items, node.ca.end])
    if isinstance(node, dict):
        yield from _iterate_comment_tokens(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from _iterate_comment_tokens(child)


def _apply_block_style(value: Any) -> Any:
    """Mark a list to be written with one item per line."""
    if isinstance(value, list):
        return CommentedSeq(_apply_flow_style(item) for item in value)
    return value


def _apply_flow_style(value: Any) -> Any:
    """Mark a list or a mapping to be written on one line."""
    if not isinstance(value, list | Mapping):
        return value
    node = CommentedSeq(value) if isinstance(value, list) else CommentedMap(value)
    node.fa.set_flow_style()
    return node
