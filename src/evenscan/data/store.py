"""The image store: one memory-mapped array of images, and a table with a row for each."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from evenscan.data.datasets import ImageDataset, Indices, LabelMatrix
from evenscan.imaging.types import ImageArray
from evenscan.utils.records import Record
from evenscan.utils.versioned_json import read_versioned_json, write_versioned_json

FORMAT_VERSION = 1
METADATA_FILE_NAME = "store.json"
IMAGES_FILE_NAME = "images.npy"
INDEX_FILE_NAME = "index.parquet"


class StoreMetadata(Record):
    """The content of store.json.

    Attributes:
        data_hash: A hash of the ids, labels and groups of the stored images.
        is_phantom: Whether the images are procedurally generated phantoms.
        is_multi_label: Whether an image may have several labels, or none.
        source_counts: The image count of each class, before `ingest.max_per_class` is applied.
        notes: Warnings about the data, for the report. They name no file and no patient.
    """

    data_hash: str = Field(alias="hash")
    is_phantom: bool = Field(alias="phantom")
    is_multi_label: bool = Field(alias="multi_label")
    source_counts: dict[str, int]
    notes: list[str]

    @classmethod
    def load(cls, store_directory: Path) -> Self:
        """Read the metadata of the store in `store_directory`."""
        fields = read_versioned_json(store_directory / METADATA_FILE_NAME, FORMAT_VERSION)
        return cls.model_validate(fields)

    def save(self, store_directory: Path) -> None:
        """Write the metadata of the store in `store_directory`."""
        path = store_directory / METADATA_FILE_NAME
        write_versioned_json(path, self.model_dump(), FORMAT_VERSION)


class ImageStore:
    """Read-only access to an image store. It also has the attributes of `StoreMetadata`.

    Args:
        directory: A directory that `write_store` has written.
        class_names: A model's classes, some of which the store may lack. The default is the
            store's own classes, in alphabetical order.

    Attributes:
        images: Memory-mapped uint8 array of shape (image_count, size, size), sorted by content
            hash.
        index: One row for every readable image of the source, stored or not. The stored images
            come first. `store_writer.INDEX_COLUMNS` describes the columns.
        table: The rows of `index` that correspond to `images`.
        labels: The class index of each image, shape (image_count,). For multi-label data it is
            the image's rarest label, or -1 if the image has none.
        label_matrix: Boolean array of shape (image_count, class_count).
    """

    def __init__(self, directory: Path, class_names: list[str] | None = None):
        metadata = StoreMetadata.load(directory)
        self.data_hash = metadata.data_hash
        self.is_phantom = metadata.is_phantom
        self.is_multi_label = metadata.is_multi_label
        self.source_counts = metadata.source_counts
        self.notes = metadata.notes
        self.class_names = class_names or list(metadata.source_counts)

        self.images = open_images(directory / IMAGES_FILE_NAME)
        self.index = pd.read_parquet(directory / INDEX_FILE_NAME)
        self.table = self.index.iloc[: len(self.images)]
        self.labels: Indices = pd.Index(self.class_names).get_indexer(pd.Index(self.table["label"]))
        self.label_matrix = _build_label_matrix(self.table, self.class_names)

    @property
    def rare_class(self) -> str:
        """The class with the fewest images in the source."""
        return min(self.source_counts, key=lambda class_name: self.source_counts[class_name])

    def get_dataset(self, indices: Indices) -> ImageDataset:
        """Return the images at `indices` with their labels."""
        labels = self.label_matrix if self.is_multi_label else self.labels
        return ImageDataset(self.images, indices, labels[indices])

    def get_group_indices(self, indices: Indices) -> Indices:
        """Return the group of each image at `indices`, numbered from 0 in order of appearance."""
        group_indices, _ = pd.factorize(self.table["group"].iloc[indices])
        return group_indices

    def count_classes(self, indices: Indices) -> dict[str, int]:
        """Count the images of each class among `indices`."""
        counts = self.label_matrix[indices].sum(axis=0).tolist()
        return dict(zip(self.class_names, counts, strict=True))


def open_images(path: Path) -> ImageArray:
    """Memory-map a .npy file as a plain `ndarray`, which Ray shares among a node's workers."""
    return np.asarray(np.load(path, mmap_mode="r"))


def write_images(
    path: Path, chunks: Iterable[ImageArray], image_count: int, image_size: int
) -> None:
    """Stream uint8 images into a .npy file, holding one chunk in memory at a time.

    The file's shape is (image_count, image_size, image_size), which `chunks` must fill exactly.
    """
    shape = (image_count, image_size, image_size)
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(chunk.tobytes() for chunk in chunks)


def _build_label_matrix(table: pd.DataFrame, class_names: list[str]) -> LabelMatrix:
    label_names = table["labels"].explode()  # one row per label, indexed by image
    label_matrix = np.zeros((len(table), len(class_names)), bool)
    for class_index, class_name in enumerate(class_names):
        label_matrix[label_names.index[label_names == class_name], class_index] = True
    return label_matrix
