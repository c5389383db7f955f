"""`evenscan predict`: classify image files with a model package, and write CSV and HTML."""

import csv
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from evenscan.cli.git_ignore import exclude_from_git
from evenscan.data.sources.class_directories import is_image, is_mask
from evenscan.data.sources.filesystem import DirectorySource
from evenscan.errors import UserError, is_out_of_memory
from evenscan.imaging.types import ImageArray
from evenscan.imaging.validation import check_file_size
from evenscan.pipeline import paths
from evenscan.reporting.gallery import Gallery, GalleryEntry
from evenscan.reporting.table_types import escape_csv_formula
from evenscan.tracking.model_directory import PackagedPredictor, load_packaged_predictor
from evenscan.utils.cpu_count import get_available_cpu_count
from evenscan.utils.progress import track_progress

if TYPE_CHECKING:
    from evenscan.inference.predictor import PredictionRow

logger = logging.getLogger(__name__)

FILES_PER_CHUNK = 64
PROGRESS_DELAY_SECONDS = 1
PATH_COLUMN = "path"


@dataclass(frozen=True)
class _DecodedFile:
    """An input file with its image, or with None and the reason why it is unreadable."""

    path: Path
    image: ImageArray | None
    error_message: str = ""


def predict_files(
    sources: list[Path], model: str, output_path: Path | None, html_path: Path | None
) -> int:
    """Write one CSV row for each image file.

    Args:
        sources: Image files, and directories to search recursively.
        model: A model package directory, or an MLflow model URI.
        output_path: The CSV file, or None for stdout.
        html_path: The gallery with heatmaps, or None for no gallery.

    Returns:
        The exit status: 1 if any file is unreadable, otherwise 0.
    """
    file_paths = [path for source in sources for path in _list_image_files(source)]
    _check_output_path("--out", output_path, suffixes=(".csv",))
    _check_output_path("--html", html_path, suffixes=(".html", ".htm"))
    for path in filter(None, (output_path, html_path)):
        exclude_from_git(path)
    gallery = Gallery() if html_path else None
    with ExitStack() as stack:
        predictor = load_packaged_predictor(stack.enter_context(_open_package(model)))
        csv_file = sys.stdout
        if output_path:
            csv_file = stack.enter_context(output_path.open("w", encoding="utf-8", newline=""))
        unreadable_count = _write_predictions(predictor, file_paths, csv_file, gallery)
    if html_path and gallery is not None:
        page = gallery.render_html(predictor.model_name, len(file_paths))
        html_path.write_text(page, encoding="utf-8")
    if unreadable_count:
        logger.warning(
            "%s of %s files could not be read.", f"{unreadable_count:,}", f"{len(file_paths):,}"
        )
        return 1
    return 0


def _list_image_files(source: Path) -> list[Path]:
    """Return the images under a directory, without masks. Any other path is returned as it is."""
    if not source.is_dir():
        return [source]
    directory = DirectorySource(source)
    image_paths = [
        source / name
        for name in directory.list_files()
        if not is_mask(name) and is_image(directory, name)
    ]
    if not image_paths:
        raise UserError(f"{source} contains no image files.")
    return image_paths


def _check_output_path(flag: str, path: Path | None, suffixes: Sequence[str]) -> None:
    if path and (path.suffix.lower() not in suffixes or not path.parent.is_dir()):
        raise UserError(f"{flag} {path} must be a {suffixes[0]} file in an existing directory.")


@contextmanager
def _open_package(model: str) -> Iterator[Path]:
    """Yield the directory of `model`. A model URI is downloaded to a temporary directory."""
    is_uri = ":/" in model and not Path(model).exists()
    if not is_uri:
        yield Path(model).resolve()
        return
    from evenscan.tracking.client import download_model  # importing MLflow is slow

    with tempfile.TemporaryDirectory() as temporary_directory:
        yield download_model(paths.get_project_root(), model, temporary_directory)


def _write_predictions(
    predictor: PackagedPredictor, file_paths: list[Path], csv_file: TextIO, gallery: Gallery | None
) -> int:
    """Write the CSV table, fill `gallery`, and return the number of unreadable files."""
    columns = [PATH_COLUMN, *predictor.output_columns]
    writer = csv.writer(csv_file, lineterminator="\n")
    writer.writerow(columns)
    unreadable_count = 0
    with (
        ThreadPoolExecutor(get_available_cpu_count()) as executor,
        track_progress("Predicting", delay_seconds=PROGRESS_DELAY_SECONDS) as on_progress,
    ):
        for start in range(0, len(file_paths), FILES_PER_CHUNK):
            chunk = file_paths[start : start + FILES_PER_CHUNK]
            explain = gallery is not None and not gallery.is_full
            for row, image in _predict_chunk(predictor, chunk, executor, explain):
                writer.writerow(escape_csv_formula(row.get(column, "")) for column in columns)
                if gallery is not None:
                    gallery.add_entry(_build_gallery_entry(row), image)
                if image is None:
                    unreadable_count += 1
            on_progress(start + len(chunk), len(file_paths))
    return unreadable_count


def _predict_chunk(
    predictor: PackagedPredictor, file_paths: list[Path], executor: Executor, explain: bool
) -> Iterator[tuple["PredictionRow", ImageArray | None]]:
    """Yield each file's row and image. An unreadable file has only a path and a warning."""
    decoded_files = list(executor.map(partial(_decode_file, predictor), file_paths))
    images = [file.image for file in decoded_files if file.image is not None]
    predicted_rows = iter(predictor.predict(images, explain))
    for file in decoded_files:
        row: PredictionRow = {PATH_COLUMN: _format_path(file.path)}
        if file.image is None:
            row["warning"] = f"unreadable: {file.error_message}"
        else:
            row.update(next(predicted_rows))
        yield row, file.image


def _decode_file(predictor: PackagedPredictor, path: Path) -> _DecodedFile:
    try:
        check_file_size(path.stat().st_size)
        return _DecodedFile(path, predictor.decode_image(path.read_bytes()))
    except (OSError, UserError) as error:
        if is_out_of_memory(error):  # a package of evenscan 0.1 raises `UserError` for that
            raise MemoryError(f"too little memory to decode {path}") from error
        return _DecodedFile(path, None, getattr(error, "strerror", None) or str(error))


def _build_gallery_entry(row: "PredictionRow") -> GalleryEntry:
    return GalleryEntry(
        path=str(row[PATH_COLUMN]),
        warning=str(row["warning"]),
        label=str(row.get("label", "")),
        confidence=float(row.get("confidence", 0)),
        heatmap=str(row.get("heatmap", "")),
    )


def _format_path(path: Path) -> str:
    """Return `path` as text that a spreadsheet cannot take for a formula.

    Such a path gets the prefix `./` in place of the usual escape, so that it still opens.
    """
    text = os.fsencode(path).decode(errors="backslashreplace")
    if escape_csv_formula(text) == text:
        return text
    return os.curdir + os.sep + text
