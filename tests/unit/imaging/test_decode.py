"""Decoding of the formats that Pillow reads."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from evenscan import read_image
from evenscan.imaging.validation import MAX_FILE_BYTES, UnreadableImageError
from support.factories import encode_image, make_dicom_bytes, make_phantom_image

PIXELS = make_phantom_image(1)[10:110]  # not square
PIXELS_UINT16 = PIXELS.astype(np.uint16)
FULL_RANGE_UINT16 = PIXELS_UINT16 * 257
GRAYSCALE_IMAGE = Image.fromarray(PIXELS)
REFERENCE_PNG = encode_image(PIXELS)


def make_inverted_palette_image():
    """Return an image that shows `PIXELS`, with both its indices and its palette inverted."""
    image = Image.fromarray(255 - PIXELS).convert("P")
    image.putpalette(np.repeat(255 - np.arange(256), 3).tolist())
    return image


ENCODINGS = {
    "bmp": encode_image(PIXELS, "BMP"),
    "tiff": encode_image(PIXELS, "TIFF", compression="tiff_lzw"),
    "webp": encode_image(PIXELS, "WEBP", lossless=True),
    "jpeg": encode_image(PIXELS, "JPEG", quality=100),
    "cmyk jpeg": encode_image(GRAYSCALE_IMAGE.convert("CMYK"), "JPEG", quality=100),
    "rgb": encode_image(GRAYSCALE_IMAGE.convert("RGB")),
    "rgba": encode_image(GRAYSCALE_IMAGE.convert("RGBA")),
    "grayscale with alpha": encode_image(GRAYSCALE_IMAGE.convert("LA")),
    "palette": encode_image(make_inverted_palette_image()),
    "12-bit png": encode_image(PIXELS_UINT16 * 16),
    "16-bit png": encode_image(FULL_RANGE_UINT16),
    "16-bit tiff": encode_image(FULL_RANGE_UINT16, "TIFF"),
    "big-endian tiff": encode_image(FULL_RANGE_UINT16.astype(">u2"), "TIFF"),
    "16-bit tiff, white is zero": encode_image(
        65535 - FULL_RANGE_UINT16, "TIFF", tiffinfo={ExifTags.Base.PhotometricInterpretation: 0}
    ),
    "float tiff": encode_image(PIXELS.astype(np.float32) / 255, "TIFF"),
}


def compute_max_difference(first_file, second_file, size=64):
    """Return the largest absolute difference between the pixels of two decoded files."""
    return np.abs(read_image(first_file, size).astype(int) - read_image(second_file, size)).max()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoding_decodes_like_8_bit_png(encoding):
    assert compute_max_difference(ENCODINGS[encoding], REFERENCE_PNG) <= 2


def test_full_range_image_at_original_size_is_unchanged():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert np.array_equal(read_image(encode_image(ramp), 16), ramp)


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored_pixels"),
    [
        (2, np.fliplr(PIXELS)),
        (3, np.rot90(PIXELS, 2)),
        (6, np.rot90(PIXELS)),
        (8, np.rot90(PIXELS, -1)),
    ],
)
def test_exif_orientation_is_applied_once(image_format, orientation, stored_pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode_image(stored_pixels.copy(), image_format, exif=exif, quality=100, lossless=True)
    assert compute_max_difference(data, REFERENCE_PNG) <= 3


def test_large_jpeg_decoded_at_reduced_scale_matches_png():
    large_image = GRAYSCALE_IMAGE.resize((1501, 1203), Image.Resampling.BICUBIC)
    jpeg_data = encode_image(large_image, "JPEG", quality=100)
    assert compute_max_difference(jpeg_data, encode_image(large_image)) <= 3


def test_transparent_pixels_become_black():
    luminance = np.full((8, 8), 200, np.uint8)
    alpha = np.tile(np.uint8([0, 255]), (8, 4))
    pixels = read_image(encode_image(np.dstack([luminance, alpha])), 8)
    assert pixels[0].tolist() == [0, 255] * 4


@given(
    seed=st.integers(0, 2**32),
    height=st.integers(1, 90),
    width=st.integers(1, 90),
    size=st.integers(1, 70),
)
def test_result_is_square_uint8_and_independent_of_bit_depth(seed, height, width, size):
    values = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    values_uint16 = values.astype(np.uint16)
    png_16_bit = encode_image(values_uint16 * 257)
    png_12_bit = encode_image(values_uint16 * 16)
    dicom_12_bit = make_dicom_bytes(values_uint16 * 4 + 100, bits=12)

    pixels = read_image(png_16_bit, size)
    assert pixels.shape == (size, size)
    assert pixels.dtype == np.uint8
    assert compute_max_difference(png_16_bit, png_12_bit, size) <= 1
    assert compute_max_difference(png_16_bit, dicom_12_bit, size) <= 1
    assert compute_max_difference(encode_image(values), encode_image(values, "BMP"), size) == 0


@given(encoding=st.sampled_from(sorted(ENCODINGS)), kept_fraction=st.floats(0, 0.9))
def test_truncated_file_is_rejected(encoding, kept_fraction):
    data = ENCODINGS[encoding]
    with pytest.raises(UnreadableImageError):
        read_image(data[: int(kept_fraction * len(data))], 32)


def test_format_is_detected_from_content_not_file_name(tmp_path):
    path = tmp_path / "胸 部.JPG"
    path.write_bytes(REFERENCE_PNG)
    assert read_image(path, 32).shape == (32, 32)


def test_error_message_includes_path(tmp_path):
    path = tmp_path / "notes.png"
    path.write_text("plain text")
    with pytest.raises(UnreadableImageError, match=r"notes\.png: not a PNG"):
        read_image(str(path), 32)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("declared_size", [9_000, 12_000, 100_000])
def test_pixel_limit_is_enforced_from_header(declared_size):
    data = bytearray(REFERENCE_PNG)
    # Overwrite the width and height in the IHDR chunk, and then the chunk's checksum.
    data[16:24] = struct.pack(">II", declared_size, declared_size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UnreadableImageError, match="limit of 80,000,000 pixels"):
        read_image(bytes(data), 32)


def test_file_size_limit_is_enforced(tmp_path):
    path = tmp_path / "oversized.png"
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UnreadableImageError, match="256 MiB"):
        read_image(path, 32)


def test_multi_frame_file_is_rejected():
    data = encode_image(GRAYSCALE_IMAGE, "TIFF", save_all=True, append_images=[GRAYSCALE_IMAGE])
    with pytest.raises(UnreadableImageError, match="2 frames"):
        read_image(data, 32)


def test_non_finite_pixels_are_rejected():
    data = encode_image(np.full((8, 8), np.nan, np.float32), "TIFF")
    with pytest.raises(UnreadableImageError, match="NaN or infinite"):
        read_image(data, 8)
