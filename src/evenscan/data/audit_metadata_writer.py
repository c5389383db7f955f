"""Writes the directory that `AuditMetadata` reads."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evenscan.data.audit_metadata import (
    BURNED_IN_FILE_NAME,
    COLUMNS_FILE_NAME,
    MASK_SIZE,
    MASKS_FILE_NAME,
    PACKED_MASK_BYTES,
)
from evenscan.data.config import IngestConfig
from evenscan.data.image_records import read_file
from evenscan.data.sources.filesystem import FileSource
from evenscan.data.sources.listing import SkippedFile
from evenscan.data.text import casefold_text, unify_spellings
from evenscan.utils.process_pool import map_in_processes

# The threshold is relative because a mask's foreground may be 255, 1, or one value per lung.
FOREGROUND_FRACTION_OF_MAX = 1 / 8


def write_audit_metadata(
    directory: Path, stored_images: pd.DataFrame, source: FileSource, audit_columns: list[str]
) -> list[SkippedFile]:
    """Write the subgroup columns, the lung masks and the annotation flags of the stored images.

    Args:
        directory: The output directory.
        stored_images: The result of `write_store`.
        source: Holds the mask files.
        audit_columns: `ingest.manifest.audit_by`.

    Returns:
        The mask files that could not be read. Their images have no mask.
    """
    columns = _build_subgroup_columns(stored_images, audit_columns)
    packed_masks, unreadable_masks = _read_masks(source, stored_images["mask_name"])
    directory.mkdir(parents=True, exist_ok=True)
    columns.to_parquet(directory / COLUMNS_FILE_NAME)
    np.save(directory / MASKS_FILE_NAME, packed_masks)
    np.save(directory / BURNED_IN_FILE_NAME, stored_images["has_burned_in_annotation"].to_numpy())
    return unreadable_masks


def _build_subgroup_columns(images: pd.DataFrame, audit_columns: list[str]) -> pd.DataFrame:
    columns = pd.DataFrame({"site": images["site"]})
    for column_index, column_name in enumerate(audit_columns):
        stored_name = "site" if casefold_text(column_name) == "site" else column_name
        cells = [audit_values[column_index] for audit_values in images["audit_values"]]
        columns[stored_name] = unify_spellings(cells)
    return columns


def _read_masks(
    source: FileSource, mask_names: "pd.Series[str]"
) -> tuple[NDArray[np.uint8], list[SkippedFile]]:
    """Return the bit-packed masks, which are all zero where missing, and the unreadable files."""
    packed_masks = np.zeros((len(mask_names), PACKED_MASK_BYTES), np.uint8)
    unreadable_masks = []
    image_indices = np.flatnonzero(mask_names != "")
    read_mask = partial(_read_mask, source, IngestConfig(size=MASK_SIZE))
    results = map_in_processes(read_mask, list(mask_names.iloc[image_indices]))
    for image_index, result in zip(image_indices, results, strict=True):
        if isinstance(result, SkippedFile):
            unreadable_masks.append(result)
        else:
            packed_masks[image_index] = result
    return packed_masks, unreadable_masks


def _read_mask(
    source: FileSource, config: IngestConfig, name: str
) -> NDArray[np.uint8] | SkippedFile:
    result = read_file(source, config, name)
    if isinstance(result, SkippedFile):
        return result
    pixels = np.frombuffer(result.pixels, np.uint8)
    return np.packbits(pixels > pixels.max() * FOREGROUND_FRACTION_OF_MAX)
