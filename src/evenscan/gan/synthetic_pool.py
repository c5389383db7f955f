"""The file format of a pool of synthetic images. Reading a pool does not import torch.

A pool is a directory with one packed array, in which the classes follow each other, and a JSON file
with each class's image count and a hash of the array.
"""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import numpy as np

from evenscan.data.datasets import ImageDataset
from evenscan.data.store import IMAGES_FILE_NAME, open_images, write_images
from evenscan.imaging.types import ImageArray
from evenscan.utils.hashing import hash_file
from evenscan.utils.versioned_json import read_versioned_json, write_versioned_json

FORMAT_VERSION = 1
METADATA_FILE_NAME = "pools.json"
COPY_CHUNK_BYTES = 2**24


@dataclass(frozen=True)
class SyntheticPool:
    """The synthetic images of all classes of one scope.

    Attributes:
        version: A hash of the images.
        class_counts: The number of images of each class, in label order. A count may be 0.
        dataset: All images, sorted by label.
    """

    version: str
    class_counts: dict[str, int]
    dataset: ImageDataset

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Open a directory of `write_pool`. The images are memory-mapped."""
        metadata = read_versioned_json(directory / METADATA_FILE_NAME, FORMAT_VERSION)
        class_counts = metadata["counts"]
        counts_by_label = np.array(list(class_counts.values()), dtype=int)
        labels = np.repeat(np.arange(len(class_counts)), counts_by_label)
        images = open_images(directory / IMAGES_FILE_NAME)
        dataset = ImageDataset(images, np.arange(len(labels)), labels)
        return cls(metadata["version"], class_counts, dataset)


def write_pool(
    directory: Path, class_images: Iterable[tuple[str, ImageArray]], image_size: int
) -> None:
    """Write a pool, without holding the images of all classes in memory.

    Args:
        directory: The pool's directory, which is created if necessary.
        class_images: In label order, each class's name and its images, of shape
            (image_count, image_size, image_size).
        image_size: The height and width of the images in pixels.
    """
    directory.mkdir(parents=True, exist_ok=True)
    images_path = directory / IMAGES_FILE_NAME
    class_counts = {}
    # The .npy header holds the total count, which is known only after the last class.
    with tempfile.TemporaryFile(dir=directory) as pixel_file:
        for class_name, images in class_images:
            pixel_file.write(images.tobytes())
            class_counts[class_name] = len(images)
        pixel_file.seek(0)
        write_images(images_path, _read_chunks(pixel_file), sum(class_counts.values()), image_size)
    metadata = {"version": hash_file(images_path), "counts": class_counts}
    write_versioned_json(directory / METADATA_FILE_NAME, metadata, FORMAT_VERSION)


def _read_chunks(pixel_file: IO[bytes]) -> Iterator[ImageArray]:
    while chunk := pixel_file.read(COPY_CHUNK_BYTES):
        yield np.frombuffer(chunk, np.uint8)
