"""The prediction gallery."""

import subprocess
import sys

import numpy as np

from evenscan.reporting import gallery as gallery_module
from evenscan.reporting.gallery import Gallery, GalleryEntry

IMAGE = np.zeros((8, 8), np.uint8)
ENTRY = GalleryEntry(path="<a>.png", warning="", label="<b>", confidence=0.875, heatmap="AAAA")


def test_gallery_escapes_text_and_shows_an_image_only_for_readable_files():
    gallery = Gallery()
    gallery.add_entry(ENTRY, IMAGE)
    gallery.add_entry(GalleryEntry(path="empty.png", warning="unreadable: empty file"), None)
    html = gallery.render_html("chest/abc123", file_count=2)
    assert "<b>&lt;b&gt;</b> 87.5%" in html
    assert "&lt;a&gt;.png" in html
    assert "unreadable: empty file" in html
    assert html.count("data:image/jpeg") == 1
    assert "It shows the first" not in html


def test_full_gallery_ignores_further_entries(monkeypatch):
    monkeypatch.setattr(gallery_module, "MAX_GALLERY_ENTRIES", 2)
    gallery = Gallery()
    for _ in range(3):
        gallery.add_entry(ENTRY, IMAGE)
    assert gallery.is_full
    assert "It shows the first 2 of 3 files." in gallery.render_html("chest/abc123", file_count=3)


def test_modules_of_the_predict_command_import_no_slow_library():
    script = (
        "import sys, evenscan.reporting.gallery, evenscan.reporting.table_types; "
        "print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"matplotlib", "pandas", "pydantic", "torch"} & set(module_names)
