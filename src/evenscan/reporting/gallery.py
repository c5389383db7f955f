"""The HTML gallery of `evenscan predict --html`.

This module imports neither matplotlib nor pandas, so that the command starts quickly.
"""

import io
from dataclasses import dataclass

from PIL import Image

from evenscan.imaging.types import ImageArray
from evenscan.reporting.render import render_template

MAX_GALLERY_ENTRIES = 2000
THUMBNAIL_SIZE = (224, 224)
JPEG_QUALITY = 85


@dataclass(frozen=True)
class GalleryEntry:
    """One input file. An unreadable file has only `path` and `warning`.

    Attributes:
        warning: The model's warning or the decoding error. Empty if there is none.
        confidence: The probability of `label`, in [0, 1].
        heatmap: A base64-encoded PNG that is drawn over the image.
    """

    path: str
    warning: str
    label: str = ""
    confidence: float = 0.0
    heatmap: str = ""


class Gallery:
    """Collects predictions, and renders them as a self-contained page with heatmaps."""

    def __init__(self) -> None:
        self._entries: list[tuple[GalleryEntry, bytes | None]] = []

    @property
    def is_full(self) -> bool:
        """Whether the gallery holds `MAX_GALLERY_ENTRIES` entries."""
        return len(self._entries) >= MAX_GALLERY_ENTRIES

    def add_entry(self, entry: GalleryEntry, image: ImageArray | None) -> None:
        """Add `entry` with a thumbnail of `image`, unless the gallery is full.

        Args:
            image: An array of shape (height, width), or None if the file is unreadable.
        """
        if self.is_full:
            return
        thumbnail = None if image is None else _encode_thumbnail(image)
        self._entries.append((entry, thumbnail))

    def render_html(self, model_name: str, file_count: int) -> str:
        """Render the page. `file_count` includes the files that did not fit in the gallery."""
        return render_template(
            "gallery.html", entries=self._entries, model_name=model_name, file_count=file_count
        )


def _encode_thumbnail(image: ImageArray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).resize(THUMBNAIL_SIZE).save(buffer, "JPEG", quality=JPEG_QUALITY)
    return buffer.getvalue()
