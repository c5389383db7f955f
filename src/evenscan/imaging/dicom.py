"""Decoding of DICOM pixel data to the values that a viewer displays."""

import io
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    JPEG2000TransferSyntaxes,
    JPEGLSTransferSyntaxes,
    RLELossless,
    UncompressedTransferSyntaxes,
)

from .validation import (
    MAX_FILE_BYTES,
    MAX_PIXELS,
    NoPixelDataError,
    UnreadableImageError,
    check_file_size,
    check_frame_count,
    check_pixel_count,
)

# Baseline, extended, two retired progressive processes, and the two lossless ones.
JPEG_TRANSFER_SYNTAXES = {f"1.2.840.10008.1.2.4.{number}" for number in (50, 51, 53, 55, 57, 70)}
IDENTIFYING_KEYWORDS = ("SOPInstanceUID", "DirectoryRecordSequence", "Rows")
"""Every complete file has at least one of these elements."""
PIXEL_DATA_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, for R, G and B
MAX_SAMPLES_PER_PIXEL = 4
MAX_BYTES_PER_SAMPLE = 2  # of compressed pixel data

# Byte ranges in a file with a preamble. The file meta group starts with an element that holds the
# length of the rest of the group.
MAGIC_BYTES = slice(128, 132)
META_GROUP_LENGTH_BYTES = slice(140, 144)


def read_header(data: bytes) -> Dataset:
    """Parse a DICOM file, with or without a preamble. The pixel data is not decoded."""
    _check_inflated_size(data)
    header = pydicom.dcmread(io.BytesIO(data), force=True)
    if not any(keyword in header for keyword in IDENTIFYING_KEYWORDS):
        raise UnreadableImageError("a truncated DICOM file: it ends within its header")
    header.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
    return header


def estimate_pixel_count(data: bytes) -> int:
    """Return the pixel count in a file's header, up to `MAX_PIXELS`.

    A deflated file counts as `MAX_PIXELS`, because reading its header inflates all of it.
    """
    if _is_deflated(data):
        return MAX_PIXELS
    header = pydicom.dcmread(
        io.BytesIO(data), stop_before_pixels=True, force=True, specific_tags=["Rows", "Columns"]
    )
    return min(MAX_PIXELS, int(header.get("Rows") or 0) * int(header.get("Columns") or 0))


def get_tag_text(header: Dataset, keyword: str) -> str:
    """Return the value of the element `keyword` as stripped text, or "" if it is absent."""
    value = header.get(keyword)
    return "" if value is None else str(value).strip()


def read_dicom(data: bytes) -> tuple[Image.Image, Dataset]:
    """Decode a single-frame DICOM file.

    Returns:
        A float32 grayscale image in which larger values are brighter, and the parsed file.

    Raises:
        NoPixelDataError: If the file is valid but is not an image.
        UnreadableImageError: If it is truncated, too large or in an unsupported transfer syntax.
    """
    header = read_header(data)
    _check_pixel_data_exists(header)
    check_pixel_count(header.Columns, header.Rows)
    check_frame_count(int(header.get("NumberOfFrames") or 1))
    _check_samples_per_pixel(header)
    stored_values = _decode_stored_values(header)
    return Image.fromarray(_convert_to_display_values(stored_values, header)), header


def _check_pixel_data_exists(header: Dataset) -> None:
    """Raise an error if there is no pixel data, telling truncated images from other objects."""
    if any(keyword in header for keyword in PIXEL_DATA_KEYWORDS):
        return
    sop_class = UID(header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID)
    if "Rows" in header or "Image Storage" in sop_class.name:
        raise UnreadableImageError("a truncated DICOM file: its pixel data is missing")
    raise NoPixelDataError(f"a DICOM file with no pixel data ({sop_class.name})")


def _check_samples_per_pixel(header: Dataset) -> None:
    """Reject a damaged value, which would otherwise determine the size of an allocation."""
    if header.SamplesPerPixel > MAX_SAMPLES_PER_PIXEL:
        raise UnreadableImageError(
            f"a damaged DICOM file: SamplesPerPixel is {header.SamplesPerPixel}, but an image has "
            f"at most {MAX_SAMPLES_PER_PIXEL}"
        )


def _decode_stored_values(header: Dataset) -> NDArray[Any]:
    """Decompress the pixel data to an array of shape (rows, columns) or (rows, columns, 3)."""
    transfer_syntax = header.file_meta.TransferSyntaxUID
    if transfer_syntax in UncompressedTransferSyntaxes or transfer_syntax == RLELossless:
        return header.pixel_array
    decode_frame = _select_decoder(header)
    # The buffer has the size that the header states, so the stream cannot allocate a larger one.
    sample_count = header.Rows * header.Columns * header.SamplesPerPixel
    output_buffer = bytearray(sample_count * MAX_BYTES_PER_SAMPLE)
    values = decode_frame(get_frame(header.PixelData, 0, number_of_frames=1), out=output_buffer)
    is_signed = bool(header.PixelRepresentation)
    if is_signed and values.dtype.kind == "u":
        return _extend_sign(values, header.BitsStored)
    return values


def _select_decoder(header: Dataset) -> Callable[..., NDArray[Any]]:
    """Return the imagecodecs decoder of the file's transfer syntax.

    pydicom's JPEG plugins lack 12-bit support, abort the process on damaged data, or are GPL.
    """
    transfer_syntax = header.file_meta.TransferSyntaxUID
    if transfer_syntax in JPEG2000TransferSyntaxes:
        return imagecodecs.jpeg2k_decode
    if transfer_syntax in JPEGLSTransferSyntaxes:
        return imagecodecs.jpegls_decode
    if transfer_syntax in JPEG_TRANSFER_SYNTAXES:
        color_space = "RGB" if header.PhotometricInterpretation == "RGB" else None
        return partial(imagecodecs.jpeg8_decode, colorspace=color_space)
    raise UnreadableImageError(
        f"the transfer syntax {transfer_syntax.name} ({transfer_syntax}) is not supported; "
        "export the file uncompressed"
    )


def _extend_sign(values: NDArray[Any], bits_stored: int) -> NDArray[Any]:
    """Interpret unsigned `values` as two's complement integers of `bits_stored` bits."""
    unused_bits = max(0, 8 * values.itemsize - bits_stored)
    left_aligned_values = (values << unused_bits).view(f"i{values.itemsize}")
    return np.asarray(left_aligned_values >> unused_bits)


def _convert_to_display_values(stored_values: NDArray[Any], header: Dataset) -> NDArray[np.float32]:
    """Convert color pixels to their luma, and transform grayscale pixels for display."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        stored_values = apply_color_lut(stored_values, header)
    if stored_values.ndim == 3:
        return np.asarray(stored_values[..., :3] @ LUMA_WEIGHTS, np.float32)
    if stored_values.dtype.kind == "f" or stored_values.itemsize > 2:
        return _apply_grayscale_transforms(stored_values, header)
    # Integers of up to 16 bits: transform each possible value once, instead of millions of pixels.
    # Negative values index the table from its end.
    possible_values = np.arange(int(stored_values.min()), int(stored_values.max()) + 1)
    lookup_table = np.zeros(2**16, np.float32)
    lookup_table[possible_values] = _apply_grayscale_transforms(possible_values, header)
    return np.asarray(lookup_table[stored_values])


def _apply_grayscale_transforms(
    stored_values: NDArray[Any], header: Dataset
) -> NDArray[np.float32]:
    """Apply the modality LUT, then the first VOI LUT or window, then MONOCHROME1's inversion."""
    values = apply_modality_lut(stored_values, header)
    if header.get("VOILUTSequence"):
        values = apply_voi_lut(np.rint(values).astype(np.int64), header)
    elif _has_valid_window(header):
        values = apply_voi_lut(values, header)
    display_values = np.asarray(values, np.float32)
    return -display_values if header.PhotometricInterpretation == "MONOCHROME1" else display_values


def _has_valid_window(header: Dataset) -> bool:
    """Check whether there is a first window, and its width is positive."""
    window_width = header.get("WindowWidth")
    if not window_width:
        return False
    first_width = window_width[0] if isinstance(window_width, MultiValue) else window_width
    return bool(first_width > 0)


def _check_inflated_size(data: bytes) -> None:
    """Apply `MAX_FILE_BYTES` to a deflated file, which pydicom would inflate without a limit."""
    if _is_deflated(data):
        decompressor = zlib.decompressobj(-zlib.MAX_WBITS)  # raw deflate, without a zlib header
        deflated_data = data[_find_dataset_start(data) :]
        check_file_size(len(decompressor.decompress(deflated_data, MAX_FILE_BYTES + 1)))


def _is_deflated(data: bytes) -> bool:
    if data[MAGIC_BYTES] != b"DICM":
        return False
    meta_group = data[MAGIC_BYTES.stop : _find_dataset_start(data)]
    return DeflatedExplicitVRLittleEndian.encode() in meta_group


def _find_dataset_start(data: bytes) -> int:
    """Return the offset of the first byte after the file meta group."""
    return META_GROUP_LENGTH_BYTES.stop + int.from_bytes(data[META_GROUP_LENGTH_BYTES], "little")
