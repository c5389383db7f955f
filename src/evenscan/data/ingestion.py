"""Ingests a source: scans it, validates it, and writes the image store and the audit metadata."""

import logging
from pathlib import Path

import pandas as pd

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.audit_metadata_writer import write_audit_metadata
from evenscan.data.config import IngestConfig
from evenscan.data.labels import count_classes
from evenscan.data.scan import SourceScan, scan_source
from evenscan.data.sources.listing import SkippedFile, SourceListing
from evenscan.data.store import StoreMetadata
from evenscan.data.store_writer import write_store
from evenscan.errors import UserError
from evenscan.utils.progress import track_progress

logger = logging.getLogger(__name__)

MAX_LISTED_MASKS = 5


def ingest_source(
    listing: SourceListing,
    config: IngestConfig,
    *,
    store_directory: Path,
    audit_metadata_directory: Path,
    pixel_path: Path,
    checkpoint: CheckpointManager | None = None,
) -> SourceScan:
    """Read every file of `listing`, write the outputs, and log the class counts and warnings.

    Args:
        listing: The result of `list_source`.
        config: The parameters of the scan.
        store_directory: The output directory of the image store.
        audit_metadata_directory: The output directory of the masks and subgroup columns.
        pixel_path: A temporary file for the decoded pixels. It must be kept with `checkpoint`.
        checkpoint: Makes the scan resumable.

    Raises:
        UserError: If the source has errors. Neither output is written then.
    """
    pixel_path.touch()
    with pixel_path.open("r+b") as pixel_file:
        with track_progress("Reading images") as on_progress:
            scan = scan_source(listing, config, pixel_file, on_progress, checkpoint)
        errors = scan.get_errors()
        if errors:
            raise UserError("\n".join(errors))
        stored_images = write_store(store_directory, scan, pixel_file)
    unreadable_masks = write_audit_metadata(
        audit_metadata_directory, stored_images, listing.source, config.manifest.audit_by
    )
    _log_unreadable_masks(unreadable_masks)
    _log_store_summary(scan, stored_images, StoreMetadata.load(store_directory))
    return scan


def _log_unreadable_masks(unreadable_masks: list[SkippedFile]) -> None:
    for mask_file in unreadable_masks[:MAX_LISTED_MASKS]:
        logger.warning("The audit skips the mask %s: %s", mask_file.path, mask_file.reason)
    if unreadable_masks:
        logger.warning("Masks that cannot be read: %s", f"{len(unreadable_masks):,}")


def _log_store_summary(
    scan: SourceScan, stored_images: pd.DataFrame, metadata: StoreMetadata
) -> None:
    stored_counts = count_classes(stored_images["labels"])
    count_texts = [f"{name}: {stored_counts.get(name, 0):,}" for name in metadata.source_counts]
    logger.info("Stored images per class: %s", ", ".join(count_texts))
    if scan.skipped_files:
        skipped_count = f"{len(scan.skipped_files):,}"
        logger.info("Skipped files: %s. `evenscan inspect` lists them.", skipped_count)
    for note in metadata.notes:
        logger.warning("%s", note)
