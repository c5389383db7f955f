"""The image decoder that both training and serving use."""

import io
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import is_out_of_memory
from .memory import check_available_memory, reserve_decoding_memory
from .types import ImageArray
from .validation import (
    DICOM_FORMAT,
    MAX_PIXELS,
    PIXEL_LIMIT_MESSAGE,
    UNSUPPORTED_FORMAT_MESSAGE,
    UnreadableImageError,
    check_file_size,
    check_frame_count,
    check_pixel_count,
    detect_image_format,
)

if TYPE_CHECKING:
    from pydicom import Dataset

MAX_PIXEL_VALUE = 255
JPEG_DRAFT_MARGIN = 1.5
"""A large JPEG is decoded at a reduced scale, but at no less than this times the output size."""
RESIZE_REDUCING_GAP = 3
"""Pillow first reduces by an integer factor, which at this gap hardly changes the result."""
PIXELS_PER_STRIP = 2**20
"""Compositing needs 16 bytes per pixel, so it is done in horizontal strips of this size."""
TIFF_WHITE_IS_ZERO = 0  # a value of the PhotometricInterpretation tag

Box = tuple[float, float, float, float]
"""A region of an image: left, top, right and bottom in pixels."""


@dataclass(frozen=True)
class DecodedImage:
    """An image at the requested size, and properties of its file.

    Attributes:
        pixels: uint8 array of shape (image_size, image_size).
        original_size: The width and height in the file, in pixels.
        header: The DICOM dataset, or None for other formats.
    """

    pixels: ImageArray
    original_size: tuple[int, int]
    header: "Dataset | None"


def read_image(path_or_bytes: str | os.PathLike[str] | bytes, size: int) -> ImageArray:
    """Decode a PNG, JPEG, TIFF, BMP, WebP or DICOM image to a square grayscale array.

    The values are min-max scaled to [0, 255], so the result does not depend on the bit depth.

    Args:
        path_or_bytes: The file's path or its content.
        size: The height and width of the result in pixels. The aspect ratio is not preserved.

    Returns:
        A uint8 array of shape (size, size).

    Raises:
        UnreadableImageError: If the file is damaged, too large or not a supported image.
        MemoryError: If there is too little memory to decode it.
    """
    if isinstance(path_or_bytes, bytes):
        return decode_image(path_or_bytes, size).pixels
    path = Path(path_or_bytes)
    try:
        check_file_size(path.stat().st_size)
        return decode_image(path.read_bytes(), size).pixels
    except UnreadableImageError as error:
        raise type(error)(f"{path}: {error}") from error


def decode_image(data: bytes, image_size: int) -> DecodedImage:
    """Decode a file's content as `read_image` does, and also return the file's properties."""
    check_file_size(len(data))
    if not data:
        raise UnreadableImageError("the file is empty")
    image_format = detect_image_format(data)
    if image_format is None:
        raise UnreadableImageError(UNSUPPORTED_FORMAT_MESSAGE)
    try:
        if image_format == DICOM_FORMAT:
            return _decode_dicom(data, image_size)
        return _decode_with_pillow(data, image_format, image_size)
    except (UnreadableImageError, ImportError):  # a decoder's library can fail to load
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImageError(PIXEL_LIMIT_MESSAGE) from None
    except Exception as error:  # the decoders raise many unrelated types for damaged files
        if is_out_of_memory(error):
            raise MemoryError(f"too little memory to decode a {image_format} file") from error
        detail = "" if isinstance(error, UnidentifiedImageError) else f" ({error})"
        raise UnreadableImageError(f"a damaged or truncated {image_format} file{detail}") from error


def _decode_dicom(data: bytes, image_size: int) -> DecodedImage:
    from .dicom import estimate_pixel_count, read_dicom  # pydicom takes 0.25 s to import

    with reserve_decoding_memory(estimate_pixel_count(data)):
        image, header = read_dicom(data)
        return DecodedImage(_resize_and_normalize(image, image_size), image.size, header)


def _decode_with_pillow(data: bytes, image_format: str, image_size: int) -> DecodedImage:
    image = _open_image(data, image_format)
    original_size = image.size
    check_pixel_count(*original_size)
    if image.format != "MPO":  # a camera's JPEG, whose additional frames are previews
        check_frame_count(getattr(image, "n_frames", 1))
    with reserve_decoding_memory(math.prod(original_size)):
        return DecodedImage(_load_pixels(image, image_size), original_size, None)


def _open_image(data: bytes, image_format: str) -> Image.Image:
    """Parse the file's header, without decoding its pixels."""
    try:
        return Image.open(io.BytesIO(data), formats=[image_format])
    except OSError:
        if image_format == "WEBP":  # its decoder allocates the canvas before it reports the size
            check_available_memory(MAX_PIXELS)
        raise


def _load_pixels(image: Image.Image, image_size: int) -> ImageArray:
    min_draft_size = int(image_size * JPEG_DRAFT_MARGIN)
    draft = image.draft("L", (min_draft_size, min_draft_size))  # None for other formats
    source_box = None
    if draft is not None:
        _, source_box = draft
    image.load()

    grayscale_image = _convert_to_grayscale(image)
    # Pillow itself inverts white-is-zero images only up to a depth of 8 bits.
    if _is_white_zero_tiff(image) and grayscale_image.mode == "F":
        grayscale_image = grayscale_image.point(lambda value: -value)
    return _resize_and_normalize(grayscale_image, image_size, source_box)


def _is_white_zero_tiff(image: Image.Image) -> bool:
    if image.format != "TIFF":
        return False
    return image.getexif().get(ExifTags.Base.PhotometricInterpretation) == TIFF_WHITE_IS_ZERO


def _convert_to_grayscale(image: Image.Image) -> Image.Image:
    """Convert to mode "F" if the depth exceeds 8 bits, else to "L". Transparency becomes black."""
    if image.mode.startswith(("I", "F")):
        return image.convert("F")  # a conversion to "L" would clip the values at 255
    if image.has_transparency_data:
        return _composite_on_black(image)
    return image if image.mode == "L" else image.convert("L")


def _composite_on_black(image: Image.Image) -> Image.Image:
    """Return an image with transparency as it appears on a black background, in mode "L"."""
    grayscale_image = Image.new("L", image.size)
    grayscale_image.info = image.info.copy()  # keeps the EXIF orientation
    strip_height = max(1, PIXELS_PER_STRIP // image.width)
    for top in range(0, image.height, strip_height):
        strip = image.crop((0, top, image.width, min(top + strip_height, image.height)))
        background = Image.new("RGBA", strip.size, "black")
        background.alpha_composite(strip.convert("RGBA"))
        grayscale_image.paste(background.convert("L"), (0, top))
    return grayscale_image


def _resize_and_normalize(
    image: Image.Image, image_size: int, source_box: Box | None = None
) -> ImageArray:
    """Resize `source_box` of a grayscale image, apply its EXIF orientation and min-max scale it."""
    resized_image = image.resize(
        (image_size, image_size),
        Image.Resampling.BILINEAR,
        source_box,
        reducing_gap=RESIZE_REDUCING_GAP,
    )
    ImageOps.exif_transpose(resized_image, in_place=True)
    values = np.array(resized_image)
    min_value = float(values.min())
    value_range = float(values.max()) - min_value
    if not math.isfinite(value_range):
        raise UnreadableImageError("the image has NaN or infinite pixel values")
    if values.dtype == np.uint8 and value_range == MAX_PIXEL_VALUE:
        return values
    scaled_values = np.subtract(values, min_value, dtype=np.float32)
    scaled_values *= MAX_PIXEL_VALUE / (value_range or 1)  # a constant image becomes black
    return np.asarray(np.rint(scaled_values, out=scaled_values), np.uint8)
