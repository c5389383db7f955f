"""Factories for synthetic image files, image stores and predictions."""

import io
import string
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ComputedRadiographyImageStorage, ExplicitVRLittleEndian

from evenscan.data.config import IngestConfig
from evenscan.data.scan import scan_source
from evenscan.data.sources.phantom import generate_phantom
from evenscan.data.sources.resolve import list_source
from evenscan.data.store import ImageStore
from evenscan.data.store_writer import write_store

RARE_CLASS_PERIOD = 4


def make_phantom_image(seed, label="Clear"):
    """Return a uint8 chest phantom of shape (128, 128)."""
    return generate_phantom(label, seed)


def encode_image(image, image_format="PNG", **save_options):
    """Encode an array or a PIL image as the bytes of an image file."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    buffer = io.BytesIO()
    image.save(buffer, image_format, **save_options)
    return buffer.getvalue()


def make_dicom_dataset(pixels=None, photometric="MONOCHROME2", bits=None, **tags):
    """Build a pydicom dataset with `tags`, and with pixel data unless `pixels` is None."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID = ComputedRadiographyImageStorage
    dataset.SOPInstanceUID = "1.2.3"
    if pixels is not None:
        bits_stored = bits or 8 * pixels.itemsize
        dataset.set_pixel_data(pixels, photometric, bits_stored, generate_instance_uid=False)
    dataset.update(tags)
    return dataset


def serialize_dicom(dataset):
    """Return a pydicom dataset as the bytes of a DICOM file."""
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def make_dicom_bytes(*args, **tags):
    """Return the bytes of a DICOM file. The arguments are those of `make_dicom_dataset`."""
    return serialize_dicom(make_dicom_dataset(*args, **tags))


def write_files(directory, files):
    """Write files under `directory`, and return `directory`.

    `files` maps each relative path to bytes, or to the integer seed of a phantom PNG.
    """
    for relative_path, content in files.items():
        if isinstance(content, int):
            content = encode_image(make_phantom_image(seed=content))
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return directory


def scan_test_source(source, pixel_file=None, **config_values):
    """Scan `source`. `config_values` are fields of `IngestConfig`; `size` defaults to 64."""
    config = IngestConfig(source=str(source), **{"size": 64, **config_values})
    return scan_source(list_source(config, Path.cwd()), config, pixel_file)


def get_labels_by_file(scan):
    """Map the file name of each labeled image to its labels, joined by `+`."""
    return {
        Path(image.path).name: "+".join(image.labels) for image in scan.labeled_images.itertuples()
    }


def make_image_store(source, directory, **config_values):
    """Ingest `source` into `directory`. `config_values` are fields of `IngestConfig`."""
    with tempfile.TemporaryFile() as pixel_file:
        scan = scan_test_source(source, pixel_file, **config_values)
        write_store(directory, scan, pixel_file)
    return ImageStore(directory)


def make_store_index(count, start=0, patients=None, **columns):
    """Build a store index of `count` rows, whose ids are numbered from `start`.

    Every fourth image is of the class `rare`, and the others of `common`. Each patient is a group,
    and so is each image without a patient. `columns` add or replace columns.
    """
    numbers = range(start, start + count)
    image_ids = [f"{number:016x}" for number in numbers]
    labels = ["rare" if number % RARE_CLASS_PERIOD == 0 else "common" for number in numbers]
    patients = patients or [""] * count
    groups = [patient or image_id for patient, image_id in zip(patients, image_ids, strict=True)]
    table = pd.DataFrame(
        {
            "id": image_ids,
            "label": labels,
            "group": groups,
            "patient": patients,
            "site": "",
            "date": "",
            "test": False,
            "taken": True,
            **columns,
        }
    )
    return table.assign(labels=[(label,) for label in table["label"]])


def make_predictions(y_true, logits, groups=None):
    """Build `Predictions` on a store without images, whose classes are named a, b, c and so on.

    Args:
        y_true: Class indices of shape (image_count,), or a boolean multi-label matrix.
        logits: Shape (image_count, class_count).
        groups: The group of each image. By default each image is its own group.
    """
    # Imported here because it loads scikit-learn, which the other factories do not need.
    from evenscan.evaluation.evaluator import Predictions

    y_true = np.asarray(y_true)
    indices = np.arange(len(y_true))
    class_count = logits.shape[1]
    store = ImageStore.__new__(ImageStore)
    store.class_names = list(string.ascii_lowercase[:class_count])
    store.is_multi_label = y_true.ndim > 1
    store.label_matrix = y_true if store.is_multi_label else np.eye(class_count, dtype=bool)[y_true]
    store.table = pd.DataFrame({"group": indices if groups is None else groups})
    return Predictions.from_logits(store, indices, logits)
