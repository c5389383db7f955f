"""Decodes and hashes the files of a source, in parallel and resumably."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from evenscan.compute.checkpoint import CheckpointManager
from evenscan.data.config import IngestConfig
from evenscan.data.duplicates import compute_perceptual_hash
from evenscan.data.sources.filesystem import FileSource
from evenscan.data.sources.listing import SkippedFile
from evenscan.data.text import casefold_text
from evenscan.errors import is_out_of_memory
from evenscan.imaging.decode import DecodedImage, decode_image
from evenscan.imaging.validation import NoPixelDataError, UnreadableImageError, check_file_size
from evenscan.utils.process_pool import map_in_processes
from evenscan.utils.progress import ProgressCallback

IMAGE_ID_LENGTH = 16  # hexadecimal digits


@dataclass(frozen=True)
class ImageRecord:
    """The metadata of one image file. It is a dataclass because validation would slow ingestion.

    Attributes:
        image_id: A hash of the file's bytes. It identifies the image wherever the path, which may
            name a patient, must not appear.
        fingerprint: The perceptual hash.
        original_size: (width, height) in pixels, before resizing.
        patient: The DICOM tag PatientID, or "".
        study: The DICOM tag StudyInstanceUID, or "".
        site: The DICOM tag InstitutionName, or "".
        date: The DICOM tag StudyDate, or "".
        has_burned_in_annotation: Whether the DICOM tag BurnedInAnnotation is YES.
    """

    image_id: str
    fingerprint: bytes
    original_size: tuple[int, int]
    patient: str
    study: str
    site: str
    date: str
    has_burned_in_annotation: bool


@dataclass(frozen=True)
class DecodedFile:
    """An image's record and its resized pixels, as `ingest.size` squared bytes."""

    record: ImageRecord
    pixels: bytes


def read_files(
    source: FileSource,
    config: IngestConfig,
    names: list[str],
    *,
    pixel_file: BinaryIO | None,
    on_progress: ProgressCallback,
    checkpoint: CheckpointManager,
) -> list[ImageRecord | SkippedFile]:
    """Read the files `names` in worker processes, and return one result for each.

    Args:
        source: Holds the files.
        config: Gives the image size and the DICOM filter.
        names: The files to read.
        pixel_file: Receives the pixels of the decoded images, concatenated in order. To resume, it
            must have the content that the interrupted call wrote.
        on_progress: Called after each file.
        checkpoint: Holds the results of the files that are already read.
    """
    serialized_results = checkpoint.get_persistent_list("file_results")
    results = [_deserialize_result(fields) for fields in serialized_results]
    if pixel_file is not None:
        image_count = sum(isinstance(result, ImageRecord) for result in results)
        pixel_file.seek(image_count * config.size**2)
        # The getter flushes the file before each save, so no saved record lacks its pixels.
        checkpoint.register_state("pixel_file", pixel_file.flush)

    remaining_names = names[len(results) :]
    for output in map_in_processes(partial(read_file, source, config), remaining_names):
        if isinstance(output, DecodedFile):
            results.append(output.record)
            if pixel_file is not None:
                pixel_file.write(output.pixels)
        else:
            results.append(output)
        serialized_results.append(_serialize_result(results[-1]))
        on_progress(len(results), len(names))
        checkpoint.save_if_due()
    return results


def read_file(source: FileSource, config: IngestConfig, name: str) -> DecodedFile | SkippedFile:
    """Decode and hash one file, unless it is unreadable or `config.keep_tags` excludes it."""
    try:
        check_file_size(source.get_size(name))
        file_bytes = source.read_bytes(name)
        image = decode_image(file_bytes, config.size)
    except NoPixelDataError as error:
        return SkippedFile(source.get_display_path(name), str(error))
    except UnreadableImageError as error:
        return SkippedFile(source.get_display_path(name), str(error), is_unreadable=True)
    except OSError as error:
        if is_out_of_memory(error):
            raise
        reason = error.strerror or str(error)
        return SkippedFile(source.get_display_path(name), reason, is_unreadable=True)

    if image.header is not None:
        for keyword, accepted_values in config.keep_tags.items():
            value = _get_dicom_tag(image, keyword)
            if casefold_text(value) not in map(casefold_text, accepted_values):
                reason = f"its {keyword} is {value or 'empty'}"
                return SkippedFile(source.get_display_path(name), reason)

    record = ImageRecord(
        image_id=hashlib.sha256(file_bytes).hexdigest()[:IMAGE_ID_LENGTH],
        fingerprint=compute_perceptual_hash(image.pixels),
        original_size=image.original_size,
        patient=_get_dicom_tag(image, "PatientID"),
        study=_get_study_uid(image),
        site=_get_dicom_tag(image, "InstitutionName"),
        date=_get_dicom_tag(image, "StudyDate"),
        has_burned_in_annotation=_get_dicom_tag(image, "BurnedInAnnotation").upper() == "YES",
    )
    return DecodedFile(record, image.pixels.tobytes())


def _get_dicom_tag(image: DecodedImage, keyword: str) -> str:
    """Return the text of a DICOM tag, or "" if the tag is absent or the image is not DICOM."""
    if image.header is None:
        return ""
    from evenscan.imaging.dicom import get_tag_text  # pydicom is slow to import

    return get_tag_text(image.header, keyword)


def _get_study_uid(image: DecodedImage) -> str:
    """Return StudyInstanceUID, or "". It is not parsed, since pydicom warns of each invalid UID."""
    element = None if image.header is None else image.header.get_item("StudyInstanceUID")
    value = (element and element.value) or ""
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return text.strip("\0 ")


def _serialize_result(result: ImageRecord | SkippedFile) -> dict[str, Any]:
    """Convert a result to the JSON values of a checkpoint."""
    if isinstance(result, SkippedFile):
        return vars(result)
    return vars(result) | {"fingerprint": result.fingerprint.hex()}


def _deserialize_result(fields: dict[str, Any]) -> ImageRecord | SkippedFile:
    if "image_id" not in fields:
        return SkippedFile(**fields)
    decoded_fields: dict[str, Any] = {
        "fingerprint": bytes.fromhex(fields["fingerprint"]),
        "original_size": tuple(fields["original_size"]),
    }
    return ImageRecord(**(fields | decoded_fields))
