"""Memory limits and out-of-memory errors of the decoder."""

import errno
from concurrent.futures import ThreadPoolExecutor, wait
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from pydicom.uid import DeflatedExplicitVRLittleEndian

from evenscan import read_image
from evenscan.imaging import decode, memory
from evenscan.imaging.validation import MAX_PIXELS, UnreadableImageError
from support.factories import (
    encode_image,
    make_dicom_bytes,
    make_dicom_dataset,
    make_phantom_image,
    serialize_dicom,
)

PIXELS = make_phantom_image(1)
FILES = {"png": encode_image(PIXELS), "dicom": make_dicom_bytes(PIXELS)}
BLOCKING_SECONDS = 0.1
TIMEOUT_SECONDS = 30
UNAVAILABLE_BYTES = 2**36  # per pixel, which exceeds the address space


def is_blocked_by_large_image(data):
    with ThreadPoolExecutor(1) as executor, memory.reserve_decoding_memory(MAX_PIXELS):
        future = executor.submit(read_image, data, 16)
        return bool(wait([future], BLOCKING_SECONDS).not_done)


@pytest.mark.parametrize("file_type", FILES)
def test_large_images_are_decoded_one_at_a_time(monkeypatch, file_type):
    monkeypatch.setattr(memory, "LARGE_IMAGE_PIXELS", PIXELS.size - 1)
    assert is_blocked_by_large_image(FILES[file_type])


def test_deflated_dicom_counts_as_a_large_image():
    dataset = make_dicom_dataset(PIXELS)
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    assert is_blocked_by_large_image(serialize_dicom(dataset))


@pytest.mark.parametrize("file_type", FILES)
def test_ordinary_image_does_not_wait_for_a_large_one(file_type):
    with ThreadPoolExecutor(1) as executor, memory.reserve_decoding_memory(MAX_PIXELS):
        future = executor.submit(read_image, FILES[file_type], 16)
        assert future.result(TIMEOUT_SECONDS).shape == (16, 16)


@pytest.mark.parametrize("file_type", FILES)
@pytest.mark.parametrize(
    ("error", "expected_type"),
    [
        (MemoryError(), MemoryError),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), MemoryError),
        (ImportError("failed to map segment from shared object"), ImportError),
    ],
)
def test_lack_of_memory_is_not_a_damaged_file(monkeypatch, file_type, error, expected_type):
    monkeypatch.setattr(Image.Image, "resize", Mock(side_effect=error))
    with pytest.raises(expected_type):
        read_image(FILES[file_type], 16)


@pytest.mark.parametrize("image_format", ["PNG", "WEBP"])
def test_decoder_error_means_a_damaged_file_only_if_memory_is_available(monkeypatch, image_format):
    truncated_file = encode_image(PIXELS, image_format)[:200]
    with pytest.raises(UnreadableImageError, match="damaged"):
        read_image(truncated_file, 16)
    monkeypatch.setattr(memory, "DECODER_BYTES_PER_PIXEL", UNAVAILABLE_BYTES)
    with pytest.raises(MemoryError):
        read_image(truncated_file, 16)


def test_damaged_sample_count_is_not_a_lack_of_memory():
    with pytest.raises(UnreadableImageError, match="SamplesPerPixel is 65535"):
        read_image(make_dicom_bytes(PIXELS, SamplesPerPixel=65535), 16)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_compositing_in_strips_does_not_change_the_pixels(monkeypatch, mode):
    rgba_pixels = np.random.default_rng(0).integers(256, size=(50, 40, 4), dtype=np.uint8)
    data = encode_image(Image.fromarray(rgba_pixels).convert(mode))
    expected_pixels = read_image(data, 32)
    monkeypatch.setattr(decode, "PIXELS_PER_STRIP", 7 * 40)
    assert np.array_equal(read_image(data, 32), expected_pixels)
