"""Read an external source into an image store that has a model's classes."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evenscan.data.config import IngestConfig
from evenscan.data.scan import SourceScan, scan_source
from evenscan.data.sources.filesystem import FileSource
from evenscan.data.sources.listing import SourceListing
from evenscan.data.sources.resolve import list_source
from evenscan.data.store import ImageStore
from evenscan.data.store_writer import write_store
from evenscan.data.text import casefold_text
from evenscan.errors import UserError
from evenscan.utils.progress import track_progress

MAX_LISTED_LABELS = 50


@dataclass(frozen=True)
class LabelMismatches:
    """How the labels of an external source fail to match a model's classes.

    Attributes:
        unknown_label_counts: For the images that have none of the model's classes, the number of
            images by source label, in descending order.
        no_class_count: The images that are excluded for having none of the classes. None for a
            multi-label model, which evaluates them as negatives.
        several_classes_count: The images that are excluded for having several of the classes.
            None for a multi-label model.
    """

    unknown_label_counts: dict[str, int]
    no_class_count: int | None = None
    several_classes_count: int | None = None


@dataclass(frozen=True)
class ExternalDataset:
    """The external images that have the model's classes, and counts of those that do not.

    Attributes:
        source: Holds the original files.
        file_names: The name in `source` of each image of `store`.
    """

    store: ImageStore
    label_mismatches: LabelMismatches
    source: FileSource
    file_names: list[str]


def parse_label_mappings(
    label_mappings: Iterable[str], class_names: list[str]
) -> dict[str, str | None]:
    """Parse the `OLD=NEW` values of `--label`. An empty `NEW` gives None, which drops the label.

    Raises:
        UserError: If a value has no `=`, or `NEW` is not one of `class_names`.
    """
    valid_targets = {"", *(casefold_text(class_name) for class_name in class_names)}
    renames = {}
    for label_mapping in label_mappings:
        source_label, separator, target_label = label_mapping.partition("=")
        if not separator or casefold_text(target_label) not in valid_targets:
            raise UserError(
                f"--label takes OLD=NEW, where NEW is empty or one of {class_names}, "
                f"not `{label_mapping}`."
            )
        renames[source_label] = target_label.strip() or None
    return renames


def build_external_dataset(
    config: IngestConfig, class_names: list[str], base_directory: Path, store_directory: Path
) -> ExternalDataset:
    """Decode the source of `config`, and write its images into a new store.

    Args:
        config: Its image size and `multi_label` must be the model's.
        class_names: The model's classes.
        base_directory: The directory that a relative `config.source` starts from.
        store_directory: An existing directory, which must outlive the result.

    Raises:
        UserError: If an image is unreadable, or no image has one of `class_names`.
    """
    listing = list_source(config, base_directory)
    with (
        tempfile.TemporaryFile(dir=store_directory) as pixel_file,
        track_progress("Reading images") as on_progress,
    ):
        scan = scan_source(listing, config, pixel_file, on_progress)
        errors = scan.get_unreadable_errors()
        if errors:
            raise UserError(*errors)
        restricted_scan, label_mismatches = restrict_to_classes(scan, class_names)
        write_store(store_directory, restricted_scan, pixel_file)
    store = ImageStore(store_directory, class_names)
    file_names = _find_file_names(listing, scan, store)
    return ExternalDataset(store, label_mismatches, listing.source, file_names)


def _find_file_names(listing: SourceListing, scan: SourceScan, store: ImageStore) -> list[str]:
    """Return the name in `listing.source` of each image of `store`, which has no paths."""
    entry_names = [entry.name for entry in listing.entries]
    name_by_path = {listing.source.get_display_path(name): name for name in entry_names}
    path_by_id = dict(zip(scan.images["id"], scan.images["path"], strict=True))
    return [name_by_path[path_by_id[image_id]] for image_id in store.table["id"]]


def restrict_to_classes(
    scan: SourceScan, class_names: list[str]
) -> tuple[SourceScan, LabelMismatches]:
    """Relabel a scan with only `class_names`, which are matched case-insensitively.

    Unless the scan is multi-label, an image with several of the classes loses all its labels.
    Unlabeled images stay in the scan, since they can link patient groups.

    Raises:
        UserError: If no image can be evaluated.
    """
    class_name_by_key = {casefold_text(class_name): class_name for class_name in class_names}

    def match_classes(labels: Sequence[str]) -> tuple[str, ...]:
        keys = {casefold_text(label) for label in labels}
        return tuple(class_name for key, class_name in class_name_by_key.items() if key in keys)

    source_labels = scan.images["labels"]
    matched_classes = source_labels.map(match_classes)
    match_counts = matched_classes.map(len)
    unknown_labels = Counter(
        label for labels in source_labels[match_counts == 0] for label in labels
    )
    unknown_label_counts = dict(unknown_labels.most_common())

    if scan.config.multi_label and match_counts.any():
        images = scan.images.assign(labels=matched_classes)
        return replace(scan, images=images), LabelMismatches(unknown_label_counts)
    if not (match_counts == 1).any():
        listed_labels = list(scan.count_classes())[:MAX_LISTED_LABELS]
        raise UserError(
            f"No image has exactly one of the model's classes, {class_names}. The source has the "
            f"labels {listed_labels}. Map them with --label OLD=NEW."
        )
    single_classes = matched_classes.map(lambda matches: matches if len(matches) == 1 else ())
    label_mismatches = LabelMismatches(
        unknown_label_counts,
        no_class_count=int((match_counts == 0).sum()),
        several_classes_count=int((match_counts > 1).sum()),
    )
    return replace(scan, images=scan.images.assign(labels=single_classes)), label_mismatches
