"""Maps the labels of a source to classes: splits, normalizes, renames, merges and drops them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from evenscan.data.config import IngestConfig
from evenscan.data.sources.listing import SourceEntry, SourceListing
from evenscan.data.text import casefold_text, get_canonical_spellings
from evenscan.errors import UserError

MAX_LISTED_LABELS = 50  # in an error message


def resolve_entry_classes(
    listing: SourceListing, config: IngestConfig
) -> dict[SourceEntry, set[str]]:
    """Return the classes of each file of `listing`.

    Entries with the same file and patient are merged into the first, which gets all their classes.
    """
    if not listing.entries:
        return {}
    cells = [entry.label for entry in listing.entries]
    classes_by_cell = resolve_labels(cells, listing.separators, config.labels, config.classes)
    first_entries: dict[tuple[str, str], SourceEntry] = {}
    classes_by_entry: dict[SourceEntry, set[str]] = defaultdict(set)
    for entry in listing.entries:
        first_entry = first_entries.setdefault((entry.name, entry.patient), entry)
        classes_by_entry[first_entry] |= classes_by_cell[entry.label]
    return classes_by_entry


def count_classes(label_sets: Iterable[Iterable[str]]) -> dict[str, int]:
    """Count the images of each class, given each image's classes. The keys are sorted."""
    return dict(sorted(Counter(chain.from_iterable(label_sets)).items()))


def resolve_labels(
    cells: list[str],
    separators: str,
    renames: dict[str, str | None],
    selected_classes: list[str] | None,
) -> dict[str, frozenset[str]]:
    """Return the classes of each distinct cell. Labels are compared by `casefold_text`.

    Args:
        cells: The label text of each entry. Repeats count toward the canonical spelling.
        separators: The characters that separate labels in a cell. A cell that `renames` or
            `selected_classes` names is not split.
        renames: `ingest.labels`: maps a label to its class, or to None to drop it.
        selected_classes: `ingest.classes`: the classes to keep, or None for all.

    Raises:
        UserError: If `renames` or `selected_classes` names a label that does not occur.
    """
    renames_by_key = {casefold_text(label): new_label for label, new_label in renames.items()}
    unsplit_keys = {*renames_by_key, *map(casefold_text, selected_classes or [])}
    labels_by_cell = {cell: _split_cell(cell, separators, unsplit_keys) for cell in set(cells)}

    all_labels = chain.from_iterable(labels_by_cell[cell] for cell in cells)
    class_names_by_key = get_canonical_spellings(all_labels)
    _check_labels_exist("ingest.labels", renames, class_names_by_key)
    for renamed_key in renames_by_key:
        del class_names_by_key[renamed_key]
    new_labels = [new_label for new_label in renames_by_key.values() if new_label]
    class_names_by_key |= get_canonical_spellings(new_labels)
    if selected_classes:
        _check_labels_exist("ingest.classes", selected_classes, class_names_by_key)
        selected_keys = map(casefold_text, selected_classes)
        class_names_by_key = {key: class_names_by_key[key] for key in selected_keys}

    classes_by_cell = {}
    for cell, labels in labels_by_cell.items():
        renamed_labels = [renames_by_key.get(casefold_text(label), label) for label in labels]
        keys = {casefold_text(label or "") for label in renamed_labels}
        classes_by_cell[cell] = frozenset(
            class_names_by_key[key] for key in keys if key in class_names_by_key
        )
    return classes_by_cell


def _split_cell(cell: str, separators: str, unsplit_keys: set[str]) -> list[str]:
    if not separators or casefold_text(cell) in unsplit_keys:
        return [cell]
    return [label for label in re.split(f"[{re.escape(separators)}]", cell) if label.strip()]


def _check_labels_exist(
    parameter: str, labels: Iterable[str], class_names_by_key: dict[str, str]
) -> None:
    for label in labels:
        if casefold_text(label) not in class_names_by_key:
            available_labels = sorted(class_names_by_key.values())[:MAX_LISTED_LABELS]
            raise UserError(
                f"{parameter}: the source has no label `{label}`. "
                f"Its labels are: {', '.join(available_labels)}."
            )
