"""Writes a scanned source to an image store.

This is separate from `store.py` so that the training stages do not depend on the source readers.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from evenscan.data.config import PHANTOM
from evenscan.data.scan import SourceScan
from evenscan.data.store import IMAGES_FILE_NAME, INDEX_FILE_NAME, StoreMetadata, write_images
from evenscan.imaging.types import ImageArray
from evenscan.utils.atomic_io import write_atomically
from evenscan.utils.subsampling import rank_within_class

INDEX_COLUMNS = [
    "id",  # the content hash
    "label",  # the rarest of the image's classes, or ""
    "labels",  # all of its classes
    "group",  # the id of the images that must stay in one split
    "patient",  # a digest of the patient id, or ""
    "site",
    "date",
    "test",  # whether the image is in the source's predefined test set
    "fingerprint",  # the perceptual hash
    "taken",  # whether the image's pixels are stored
]
DATA_HASH_LENGTH = 16  # hexadecimal digits


def select_images(scan: SourceScan) -> pd.DataFrame:
    """Select the images to store. Neither the selection nor the order depends on file names.

    Returns:
        `scan.images` with the columns `label` and `taken`. The taken images come first, sorted by
        content hash. `ingest.max_per_class` counts each image toward its `label` only.
    """
    class_counts = scan.count_classes()

    def get_rarest_label(class_names: tuple[str, ...]) -> str:
        return min(class_names, key=lambda class_name: class_counts[class_name], default="")

    images = scan.images.assign(label=scan.images["labels"].map(get_rarest_label))
    images = images.sort_values(["id", "label", "patient"], kind="stable")
    is_taken = images.index.isin(scan.labeled_images.index)
    if scan.config.max_per_class is not None:
        class_indices, _ = pd.factorize(images["label"])
        is_taken &= rank_within_class(class_indices) < scan.config.max_per_class
    images["taken"] = is_taken
    return images.sort_values("taken", ascending=False, kind="stable", ignore_index=True)


def write_store(directory: Path, scan: SourceScan, pixel_file: BinaryIO) -> pd.DataFrame:
    """Write an image store, with the pixels that `scan_source` wrote to `pixel_file`.

    Returns:
        The rows of `select_images` that were stored, in the store's order.
    """
    images = select_images(scan)
    stored_images = images[images["taken"]]
    image_size = scan.config.size

    directory.mkdir(parents=True, exist_ok=True)
    pixel_chunks = _read_pixels(pixel_file, stored_images["pixel_offset"], image_size)
    write_images(directory / IMAGES_FILE_NAME, pixel_chunks, len(stored_images), image_size)
    images[INDEX_COLUMNS].to_parquet(directory / INDEX_FILE_NAME)
    _build_metadata(scan, stored_images).save(directory)
    return stored_images


def update_lookup(path: Path, scan: SourceScan) -> None:
    """Add the scanned images to the CSV file that maps image ids to paths.

    The ids of earlier scans are kept, so the file stays valid when DVC restores an earlier store.
    """
    lookup = scan.images[["id", "path", "mask"]]
    if path.exists():
        previous_lookup = pd.read_csv(path, dtype=str, keep_default_na=False)
        is_rescanned = previous_lookup["id"].isin(lookup["id"])
        lookup = pd.concat([lookup, previous_lookup[~is_rescanned]])
    with write_atomically(path) as temporary_path:
        lookup.to_csv(temporary_path, index=False)


def _read_pixels(
    pixel_file: BinaryIO, offsets: "pd.Series[int]", image_size: int
) -> Iterator[ImageArray]:
    for offset in offsets:
        pixel_file.seek(offset)
        yield np.frombuffer(pixel_file.read(image_size**2), np.uint8)


def _build_metadata(scan: SourceScan, stored_images: pd.DataFrame) -> StoreMetadata:
    notes = scan.get_warnings()
    labeled_count = len(scan.labeled_images)
    if len(stored_images) < labeled_count:
        notes.append(
            f"ingest.max_per_class limits each class to {scan.config.max_per_class:,} images, "
            f"which keeps {len(stored_images):,} of {labeled_count:,}. Metrics apply to that "
            "class distribution."
        )
    hashed_text = stored_images[["id", "labels", "group"]].to_json()
    return StoreMetadata(
        data_hash=hashlib.sha256(hashed_text.encode()).hexdigest()[:DATA_HASH_LENGTH],
        is_phantom=scan.config.source == PHANTOM,
        is_multi_label=scan.config.multi_label,
        source_counts=scan.count_classes(),
        notes=notes,
    )
