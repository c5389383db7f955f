"""Reads a whole source once, and derives its classes, groups, errors and warnings."""

from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import pandas as pd

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data import groups, labels
from evenscan.data.config import PHANTOM, IngestConfig
from evenscan.data.duplicates import find_duplicate_clusters
from evenscan.data.image_records import ImageRecord, read_files
from evenscan.data.sources.filesystem import FileSource
from evenscan.data.sources.listing import SkippedFile, SourceEntry, SourceListing
from evenscan.data.text import truncate_list, unify_spellings
from evenscan.errors import UserError
from evenscan.utils.progress import ProgressCallback, ignore_progress

MIN_CLASS_COUNT = 2
# Class names are part of MLflow's metric keys, which are limited to 250 characters.
MAX_CLASS_NAME_LENGTH = 100
MAX_LISTED_UNREADABLE_FILES = 50
MAX_LISTED_EXAMPLES = 3  # of skipped files and of unmatched rows, in an error message


class ImageRow(NamedTuple):
    """The columns of `SourceScan.images` that depend on one file only.

    Attributes:
        id: The content hash.
        path: The image's display path.
        mask: The mask's display path, or "".
        mask_name: The mask's name in the `FileSource`, or "".
        audit_values: The cells of the `ingest.manifest.audit_by` columns.
        labels: The image's classes, sorted. It is empty if all its labels are excluded.
        raw_patient_id: The patient id as written in the manifest or else the DICOM header, or "".
        dicom_patient_id: The DICOM tag PatientID, or "".
        study_uid: The DICOM tag StudyInstanceUID, or "".
        site: The hospital or device, from the manifest or else the DICOM header, or "".
        date: The study date as written, from the same sources, or "".
        test: Whether the image is in the source's predefined test set.
        has_burned_in_annotation: Whether the DICOM tag BurnedInAnnotation is YES.
        fingerprint: The perceptual hash.
        original_size: (width, height) in pixels, before resizing.
        pixel_offset: The byte offset of the image in the scan's pixel file.
    """

    id: str
    path: str
    mask: str
    mask_name: str
    audit_values: tuple[str, ...]
    labels: tuple[str, ...]
    raw_patient_id: str
    dicom_patient_id: str
    study_uid: str
    site: str
    date: str
    test: bool
    has_burned_in_annotation: bool
    fingerprint: bytes
    original_size: tuple[int, int]
    pixel_offset: int


@dataclass(frozen=True)
class SourceScan:
    """The result of reading a source.

    Attributes:
        images: One row per readable image, including those of no selected class, because they too
            can connect groups. It has the columns of `ImageRow`, and `patient` (a digest, or ""),
            `duplicate_cluster` (an index) and `group` (an id).
        skipped_files: The files that yield no image.
        unmatched_rows: A message for each manifest row that matches no labeled file.
        config: The parameters of the scan.
    """

    images: pd.DataFrame
    skipped_files: list[SkippedFile]
    unmatched_rows: list[str]
    config: IngestConfig

    @property
    def labeled_images(self) -> pd.DataFrame:
        """The images that have a class. In multi-label data, no label is also a valid target."""
        if self.config.multi_label:
            return self.images
        return self.images[self.images["labels"].map(len) > 0]

    def count_classes(self) -> dict[str, int]:
        """Count the images of each class. The keys are sorted."""
        return labels.count_classes(self.images["labels"])

    def get_duplicate_clusters(self) -> list[list[str]]:
        """Return the paths of each cluster of two or more labeled images, largest first."""
        return sorted(self._get_cluster_values("path"), key=len, reverse=True)

    def get_label_conflicts(self) -> list[list[str]]:
        """Return the paths of each cluster of duplicates whose labels differ."""
        cluster_paths = self._get_cluster_values("path")
        cluster_labels = self._get_cluster_values("labels")
        return [
            paths
            for paths, label_tuples in zip(cluster_paths, cluster_labels, strict=True)
            if len(set(label_tuples)) > 1
        ]

    def get_unreadable_errors(self) -> list[str]:
        """Return one message that lists the unreadable images, unless they are allowed or none."""
        message = _format_unreadable_files(self.skipped_files)
        return [message] if message and not self.config.skip_unreadable else []

    def get_errors(self) -> list[str]:
        """Return a message, with its fix, for each problem that prevents training."""
        errors = self.get_unreadable_errors()
        class_names = list(self.count_classes())
        if len(class_names) < MIN_CLASS_COUNT:
            errors.append(
                f"{self.config.source} has only the classes {class_names}, but a classifier needs "
                f"at least {MIN_CLASS_COUNT}. Set ingest.source to the parent of the class "
                "directories, or to a manifest."
            )
        longest_name = max(class_names, key=len, default="")
        if len(longest_name) > MAX_CLASS_NAME_LENGTH:
            errors.append(
                f"The class `{longest_name[:MAX_CLASS_NAME_LENGTH]}...` has a name of "
                f"{len(longest_name):,} characters, and the limit is {MAX_CLASS_NAME_LENGTH}. "
                "Rename it in the source or in ingest.labels."
            )
        multi_label_images = self.images[self.images["labels"].map(len) > 1]
        if len(multi_label_images) > 0 and not self.config.multi_label:
            example = multi_label_images.iloc[0]
            errors.append(
                f"{len(multi_label_images):,} images have several labels, such as "
                f"{example['path']} ({', '.join(example['labels'])}). Set ingest.multi_label to "
                "true, select mutually exclusive classes in ingest.classes, or merge or drop "
                "labels in ingest.labels. If such a cell is a single label, set "
                "ingest.manifest.separators to ''."
            )
        return errors + groups.find_placeholder_patient_errors(self.images)

    def get_warnings(self) -> list[str]:
        """Return the caveats that apply to metrics on this data. They name no file or patient."""
        if self.config.source == PHANTOM:
            return [
                "These images are synthetic phantoms. Metrics on them are no evidence of accuracy."
            ]
        unreadable_files = [file for file in self.skipped_files if file.is_unreadable]
        counts = {
            "Sets of duplicates, each kept within one split": len(self.get_duplicate_clusters()),
            "Sets of duplicates with conflicting labels": len(self.get_label_conflicts()),
            "Unreadable or missing images": len(unreadable_files),
            "Manifest rows with no labeled image": len(self.unmatched_rows),
        }
        count_warnings = [f"{title}: {count:,}." for title, count in counts.items() if count > 0]
        return [
            *groups.find_patient_warnings(self.labeled_images),
            *groups.find_dicom_id_warnings(self.images, self.config),
            *count_warnings,
        ]

    def _get_cluster_values(self, column: str) -> list[list[Any]]:
        """Return the values of `column` in each cluster of two or more labeled images."""
        images = self.labeled_images
        duplicates = images[images["duplicate_cluster"].duplicated(keep=False)]
        return list(duplicates.groupby("duplicate_cluster")[column].agg(list))


def scan_source(
    listing: SourceListing,
    config: IngestConfig,
    pixel_file: BinaryIO | None = None,
    on_progress: ProgressCallback = ignore_progress,
    checkpoint: CheckpointManager | None = None,
) -> SourceScan:
    """Decode every file of `listing`, and assign each image its classes and its group.

    Args:
        listing: The result of `list_source`.
        config: The parameters of the scan.
        pixel_file: Receives the resized pixels, for `write_store`. None discards them.
        on_progress: Called after each file.
        checkpoint: Makes the scan resumable, together with the same `pixel_file`.

    Raises:
        UserError: If no file yields an image. `SourceScan.get_errors` reports other problems.
    """
    classes_by_entry = labels.resolve_entry_classes(listing, config)
    results = read_files(
        listing.source,
        config,
        [entry.name for entry in classes_by_entry],
        pixel_file=pixel_file,
        on_progress=on_progress,
        checkpoint=checkpoint or CheckpointManager(),
    )

    skipped_files = list(listing.skipped_files)
    rows: list[ImageRow] = []
    for (entry, class_names), result in zip(classes_by_entry.items(), results, strict=True):
        if isinstance(result, ImageRecord):
            pixel_offset = len(rows) * config.size**2
            rows.append(_build_row(listing.source, entry, class_names, result, pixel_offset))
        elif class_names or config.multi_label:
            skipped_files.append(result)
        else:  # the image is of no selected class, so failing to read it is not an error
            skipped_files.append(replace(result, is_unreadable=False))
    if not rows:
        raise UserError(_format_empty_source(config.source, skipped_files, listing.unmatched_rows))

    images = pd.DataFrame(rows)
    images["site"] = unify_spellings(images["site"])
    images["patient"] = groups.compute_patient_digests(
        images["raw_patient_id"], images["site"], config
    )
    images["duplicate_cluster"] = find_duplicate_clusters(images["fingerprint"])
    images["group"] = groups.compute_group_ids(images, config)
    return SourceScan(images, skipped_files, listing.unmatched_rows, config)


def _build_row(
    source: FileSource,
    entry: SourceEntry,
    class_names: set[str],
    record: ImageRecord,
    pixel_offset: int,
) -> ImageRow:
    """Combine an entry with its file's record. Manifest values override DICOM tags."""
    return ImageRow(
        id=record.image_id,
        path=source.get_display_path(entry.name),
        mask=source.get_display_path(entry.mask_name) if entry.mask_name else "",
        mask_name=entry.mask_name,
        audit_values=entry.audit_values,
        labels=tuple(sorted(class_names)),
        raw_patient_id=entry.patient or record.patient,
        dicom_patient_id=record.patient,
        study_uid=record.study,
        site=entry.site or record.site,
        date=entry.date or record.date,
        test=entry.is_test,
        has_burned_in_annotation=record.has_burned_in_annotation,
        fingerprint=record.fingerprint,
        original_size=record.original_size,
        pixel_offset=pixel_offset,
    )


def _format_unreadable_files(skipped_files: list[SkippedFile]) -> str:
    """Return an error message that lists the unreadable files, or "" if there are none."""
    lines = [f"{file.path}: {file.reason}" for file in skipped_files if file.is_unreadable]
    if not lines:
        return ""
    title = f"Images that cannot be read ({len(lines):,}):"
    fix = "Replace or remove them, or set ingest.skip_unreadable to true."
    listed_lines = [f"  {line}" for line in truncate_list(lines, MAX_LISTED_UNREADABLE_FILES)]
    return "\n".join([title, *listed_lines, fix])


def _format_empty_source(
    source: str, skipped_files: list[SkippedFile], unmatched_rows: list[str]
) -> str:
    title = f"{source} contains no readable, labeled image."
    unreadable_message = _format_unreadable_files(skipped_files)
    if unreadable_message:
        return f"{title}\n{unreadable_message}"
    file_lines = [f"  {file.path}: {file.reason}" for file in skipped_files[:MAX_LISTED_EXAMPLES]]
    row_lines = [f"  {message}" for message in unmatched_rows[:MAX_LISTED_EXAMPLES]]
    fix = "Put the images of each class in a separate directory, or list them in a manifest."
    return "\n".join([title, *file_lines, *row_lines, fix])
