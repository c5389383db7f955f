"""The lung masks, manifest columns and annotation flags that only the audit reads.

They have one row per stored image, but are kept outside the image store so that changing them
does not invalidate the training stages.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MASK_SIZE = 64
PACKED_MASK_BYTES = MASK_SIZE**2 // 8  # one bit per pixel
COLUMNS_FILE_NAME = "columns.parquet"
MASKS_FILE_NAME = "masks.npy"
BURNED_IN_FILE_NAME = "burned-in.npy"


class AuditMetadata:
    """Read-only access to a directory that `write_audit_metadata` has written.

    Attributes:
        columns: One row per stored image: `site` and the `ingest.manifest.audit_by` columns.
        has_mask: Whether each stored image has a non-empty lung mask. Shape (image_count,).
        has_burned_in_annotation: Whether each stored image's DICOM tag BurnedInAnnotation is YES.
            Shape (image_count,).
    """

    def __init__(self, directory: Path):
        self.columns = pd.read_parquet(directory / COLUMNS_FILE_NAME)
        self._packed_masks = np.load(directory / MASKS_FILE_NAME, mmap_mode="r")
        self.has_mask: NDArray[np.bool] = self._packed_masks.any(axis=1)
        self.has_burned_in_annotation: NDArray[np.bool] = np.load(directory / BURNED_IN_FILE_NAME)

    def get_mask(self, index: int, image_size: int) -> NDArray[np.bool]:
        """Return the lung mask of image `index`, resized by nearest neighbor to `image_size`."""
        mask = np.unpackbits(self._packed_masks[index]).reshape(MASK_SIZE, MASK_SIZE)
        mask_coordinates = np.arange(image_size) * MASK_SIZE // image_size
        return np.asarray(mask[np.ix_(mask_coordinates, mask_coordinates)], bool)
