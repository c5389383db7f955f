"""Bound the memory of concurrent decoding, and tell a lack of memory from a damaged file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from ..utils.cpu_count import get_available_cpu_count
from .validation import UnreadableImageError

LARGE_IMAGE_PIXELS = 20_000_000
"""Larger images are decoded one at a time. A 43 cm detector with 0.1 mm pixels stays below it."""
DECODER_BYTES_PER_PIXEL = 16
"""The working memory of the most demanding decoders, those of WebP and color JPEG 2000."""
PILLOW_BLOCK_BYTES = 128 * 2**20

# Two semaphores, so that an ordinary image never waits for a large one. Decoding is CPU-bound, so
# more threads than CPUs would only use more memory.
_large_image_semaphore = threading.Semaphore(1)
_ordinary_image_semaphore = threading.Semaphore(get_available_cpu_count())


def configure_image_allocator() -> None:
    """Make Pillow return the memory of a large image to the operating system when it is freed.

    glibc keeps freed blocks of up to 32 MiB in an arena per thread. With Pillow's default blocks
    of 16 MiB, each thread of a server would retain the memory of its largest image.
    """
    Image.core.set_block_size(PILLOW_BLOCK_BYTES)  # type: ignore[attr-defined]


@contextmanager
def reserve_decoding_memory(pixel_count: int) -> Iterator[None]:
    """Block until this process may decode another image of `pixel_count` pixels.

    Raises:
        MemoryError: If decoding fails while there is too little memory for such an image.
    """
    is_large = pixel_count > LARGE_IMAGE_PIXELS
    with _large_image_semaphore if is_large else _ordinary_image_semaphore:
        try:
            yield
        except UnreadableImageError:
            raise
        except Exception:
            check_available_memory(pixel_count)
            raise


def check_available_memory(pixel_count: int) -> None:
    """Raise `MemoryError` unless a decoder could allocate its memory for `pixel_count` pixels.

    The C decoders report a failed allocation with the same errors as damaged data. The array is
    never written to, so it takes no physical memory.
    """
    np.empty(pixel_count * DECODER_BYTES_PER_PIXEL, np.uint8)
