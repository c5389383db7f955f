"""Decoding of DICOM files."""

import io

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from evenscan import read_image
from evenscan.imaging.validation import NoPixelDataError, UnreadableImageError
from support.factories import (
    encode_image,
    make_dicom_bytes,
    make_dicom_dataset,
    make_phantom_image,
    serialize_dicom,
)

MAX_12_BIT_VALUE = 4095
PIXELS = make_phantom_image(2)[:, 20:]
PIXELS_12_BIT = PIXELS.astype(np.uint16) * 16
INVERTED_PIXELS = MAX_12_BIT_VALUE - PIXELS_12_BIT
SIGNED_PIXELS = PIXELS_12_BIT.astype(np.int16) - 2048


def assert_decodes_like_png(dicom_data, expected_pixels=PIXELS):
    actual = read_image(dicom_data, 64).astype(int)
    expected = read_image(encode_image(expected_pixels), 64)
    assert np.abs(actual - expected).max() <= 2


def make_encapsulated_dicom(transfer_syntax, stream, header_pixels=PIXELS_12_BIT):
    """Return a file whose header describes `header_pixels`, and whose one frame is `stream`."""
    dataset = make_dicom_dataset(header_pixels, bits=12)
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    dataset.PixelData = encapsulate([bytes(stream)])
    dataset["PixelData"].VR = "OB"
    return serialize_dicom(dataset)


def make_transcoded_dicom(transfer_syntax):
    """Return `PIXELS_12_BIT` in a transfer syntax that pydicom writes itself."""
    dataset = make_dicom_dataset(PIXELS_12_BIT, bits=12)
    if transfer_syntax.is_compressed:
        dataset.compress(transfer_syntax)
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    return serialize_dicom(dataset)


def make_inverting_lut_sequence(first_input_value=0):
    """Return a LUT sequence that inverts 12-bit values."""
    output_values = MAX_12_BIT_VALUE - np.arange(MAX_12_BIT_VALUE + 1)
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(output_values), first_input_value, 16])
    item.add_new("LUTData", "OW", output_values.astype("<u2").tobytes())
    return [item]


def encode_lossless_jpeg(pixels):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12)


ENCODINGS = {
    "8 bits": make_dicom_bytes(PIXELS),
    "12 bits": make_dicom_bytes(PIXELS_12_BIT, bits=12),
    "signed": make_dicom_bytes(SIGNED_PIXELS),
    "rgb": make_dicom_bytes(np.dstack([PIXELS] * 3), "RGB"),
    "monochrome1": make_dicom_bytes(INVERTED_PIXELS, "MONOCHROME1", bits=12),
    "monochrome1 with window": make_dicom_bytes(
        INVERTED_PIXELS, "MONOCHROME1", WindowCenter=2048, WindowWidth=4096
    ),
    "negative rescale slope": make_dicom_bytes(
        INVERTED_PIXELS, RescaleSlope=-0.5, RescaleIntercept=100
    ),
    "empty window": make_dicom_bytes(PIXELS_12_BIT, WindowCenter=None, WindowWidth=None),
    "zero-width window": make_dicom_bytes(PIXELS_12_BIT, WindowCenter=0, WindowWidth=0),
    "modality lut": make_dicom_bytes(
        INVERTED_PIXELS, ModalityLUTSequence=make_inverting_lut_sequence()
    ),
    "voi lut": make_dicom_bytes(
        INVERTED_PIXELS,
        RescaleSlope=1,
        RescaleIntercept=10,
        VOILUTSequence=make_inverting_lut_sequence(first_input_value=10),
    ),
    "implicit vr": make_transcoded_dicom(uid.ImplicitVRLittleEndian),
    "deflated": make_transcoded_dicom(uid.DeflatedExplicitVRLittleEndian),
    "rle": make_transcoded_dicom(uid.RLELossless),
    "jpeg lossless": make_encapsulated_dicom(
        uid.JPEGLosslessSV1, encode_lossless_jpeg(PIXELS_12_BIT)
    ),
    "signed jpeg lossless": make_encapsulated_dicom(
        uid.JPEGLosslessSV1,
        encode_lossless_jpeg(SIGNED_PIXELS.view(np.uint16) & MAX_12_BIT_VALUE),
        header_pixels=SIGNED_PIXELS,
    ),
    "12-bit jpeg": make_encapsulated_dicom(
        uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(PIXELS_12_BIT, level=100)
    ),
    "jpeg-ls": make_encapsulated_dicom(
        uid.JPEGLSLossless, imagecodecs.jpegls_encode(PIXELS_12_BIT)
    ),
    "jpeg 2000": make_encapsulated_dicom(
        uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(PIXELS_12_BIT, codecformat="J2K")
    ),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoding_decodes_like_png(encoding):
    assert_decodes_like_png(ENCODINGS[encoding])


def test_file_without_preamble_is_decoded():
    dataset = make_dicom_dataset(PIXELS_12_BIT)
    del dataset.file_meta
    buffer = io.BytesIO()
    dataset.save_as(buffer, implicit_vr=True, little_endian=True)
    assert_decodes_like_png(buffer.getvalue())


def test_first_window_is_applied_after_rescale():
    data = make_dicom_bytes(
        PIXELS.astype(np.uint16),
        RescaleSlope=2,
        RescaleIntercept=-1000,
        WindowCenter=[-750, 0],
        WindowWidth=[200, 50],
    )
    # The first window spans the rescaled values -850 to -650: the stored values 75 to 175.
    expected_pixels = np.uint8((PIXELS.clip(75, 175) - 75) * 2.55)
    assert_decodes_like_png(data, expected_pixels)


def test_error_names_unsupported_transfer_syntax():
    data = make_encapsulated_dicom(uid.UID("1.2.840.10008.1.2.4.60"), b"data")
    with pytest.raises(UnreadableImageError, match=r"Hierarchical.*1\.2\.840\.10008\.1\.2\.4\.60"):
        read_image(data, 32)


def test_structured_report_raises_no_pixel_data_error():
    with pytest.raises(NoPixelDataError, match="Basic Text SR"):
        read_image(make_dicom_bytes(SOPClassUID=uid.BasicTextSRStorage), 32)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    encoding=st.sampled_from(sorted(ENCODINGS)),
    byte_count=st.one_of(st.integers(0, 700), st.integers(0, 9000)),
)
def test_truncated_image_is_unreadable_and_not_mistaken_for_non_image(encoding, byte_count):
    with pytest.raises(UnreadableImageError) as error_info:
        read_image(ENCODINGS[encoding][:byte_count], 32)
    assert error_info.type is UnreadableImageError  # ingestion skips a NoPixelDataError


def test_stream_larger_than_header_size_is_rejected():
    data = make_encapsulated_dicom(
        uid.JPEGLosslessSV1,
        encode_lossless_jpeg(PIXELS_12_BIT),
        header_pixels=PIXELS_12_BIT[:8, :8].copy(),
    )
    with pytest.raises(UnreadableImageError, match="damaged"):
        read_image(data, 32)


def test_file_size_limit_applies_to_inflated_data(monkeypatch):
    max_file_bytes = 20_000
    monkeypatch.setattr("evenscan.imaging.validation.MAX_FILE_BYTES", max_file_bytes)
    monkeypatch.setattr("evenscan.imaging.dicom.MAX_FILE_BYTES", max_file_bytes)
    assert len(ENCODINGS["deflated"]) < max_file_bytes
    with pytest.raises(UnreadableImageError, match="larger than the limit"):
        read_image(ENCODINGS["deflated"], 32)
