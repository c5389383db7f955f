"""Image format detection, size limits and decoding errors."""

import re

from ..errors import UserError

HEAD_BYTES = 132
"""The number of leading bytes that `detect_image_format` needs."""

# The largest radiographs have about 30 million pixels and take 60 MB.
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 256 * 2**20

UNSUPPORTED_FORMAT_MESSAGE = "not a PNG, JPEG, TIFF, BMP, WebP or DICOM image"
PIXEL_LIMIT_MESSAGE = f"the image exceeds the limit of {MAX_PIXELS:,} pixels; downscale it"

DICOM_FORMAT = "DICOM"
_SIGNATURES = {
    # DICOM is first, since its preamble may have a TIFF signature. Old files have no preamble.
    DICOM_FORMAT: rb".{128}DICM|[\x02\x08]\0[\0-\x20]\0",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WEBP": rb"RIFF.{4}WEBP",
}
_SIGNATURE_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in _SIGNATURES.items()),
    re.DOTALL,
)


class UnreadableImageError(UserError):
    """The bytes cannot be decoded to an image. The caller adds the file's name to the message."""


class NoPixelDataError(UnreadableImageError):
    """A valid DICOM file is not an image, but for example a report or a DICOMDIR."""


def detect_image_format(head: bytes) -> str | None:
    """Identify a file's format from its first `HEAD_BYTES` bytes. File names are never used.

    Returns:
        `DICOM_FORMAT`, the name of a Pillow format, or None if the format is not supported.
    """
    match = _SIGNATURE_PATTERN.match(head)
    return match.lastgroup if match else None


def check_file_size(byte_count: int) -> None:
    """Raise `UnreadableImageError` if `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise UnreadableImageError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")


def check_pixel_count(width: int, height: int) -> None:
    """Raise `UnreadableImageError` if an image has more than `MAX_PIXELS` pixels."""
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(PIXEL_LIMIT_MESSAGE)


def check_frame_count(frame_count: int) -> None:
    """Raise `UnreadableImageError` if a file has several frames."""
    if frame_count > 1:
        raise UnreadableImageError(
            f"the file has {frame_count} frames; export the required frame as a separate file"
        )
