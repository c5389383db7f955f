"""Labels from a manifest, whose rows refer to files by path or by the value of a DICOM tag."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from evenscan.data.config import ManifestConfig
from evenscan.data.sources.class_directories import is_image, is_mask
from evenscan.data.sources.filesystem import DirectorySource, FileSource
from evenscan.data.sources.listing import SkippedFile, SourceEntry, SourceListing
from evenscan.data.sources.manifest_columns import ManifestRow, read_manifest_rows
from evenscan.data.sources.path_matching import PathResolver
from evenscan.data.text import casefold_text, has_leading_zeros, normalize_id
from evenscan.errors import UserError, is_out_of_memory
from evenscan.imaging.validation import (
    DICOM_FORMAT,
    HEAD_BYTES,
    check_file_size,
    detect_image_format,
)
from evenscan.utils.process_pool import map_in_processes


def get_image_directory(manifest_path: Path, config: ManifestConfig) -> DirectorySource:
    """Return the directory that the manifest's paths are relative to."""
    directory = manifest_path.parent / Path(config.folder).expanduser()
    if not directory.is_dir():
        raise UserError(f"ingest.manifest.folder: {directory} is not a directory.")
    return DirectorySource(directory)


def list_manifest(manifest_path: Path, config: ManifestConfig) -> SourceListing:
    """Match each row of a manifest to its image files."""
    rows = read_manifest_rows(manifest_path, config)
    source = get_image_directory(manifest_path, config)
    listing = SourceListing(source, separators=config.separators)
    matcher: _TagMatcher | _PathMatcher
    if config.join_tag:
        matcher = _TagMatcher(source, config.join_tag, rows)
        listing.skipped_files.extend(matcher.skipped_files)
    else:
        matcher = _PathMatcher(source, rows)

    for row in rows:
        location = f"{manifest_path}, row {row.row_number}"
        if not row.file_reference:
            listing.unmatched_rows.append(f"{location}: no file")
        elif not row.label:
            listing.unmatched_rows.append(f"{location}: no label")
        else:
            matcher.add_row(listing, row, location)
    return listing


def _build_entry(name: str, row: ManifestRow) -> SourceEntry:
    return SourceEntry(
        name=name,
        label=row.label,
        patient=row.patient,
        site=row.site,
        date=row.date,
        mask_name=row.mask_path.replace("\\", "/"),
        audit_values=row.audit_values,
    )


def _add_unresolved_row(listing: SourceListing, name: str, location: str, reason: str) -> None:
    """Record a row whose file is missing or ambiguous, which counts as an unreadable image."""
    listing.unmatched_rows.append(f"{location}: {name}: {reason}")
    display_path = listing.source.get_display_path(name)
    listing.skipped_files.append(
        SkippedFile(display_path, f"{reason} ({location})", is_unreadable=True)
    )


class _PathMatcher:
    """Matches a row to exactly one file by its path."""

    def __init__(self, source: DirectorySource, rows: list[ManifestRow]):
        paths = [row.file_reference for row in rows if row.file_reference and row.label]
        self._resolver = PathResolver(source, paths)

    def add_row(self, listing: SourceListing, row: ManifestRow, location: str) -> None:
        """Add the row's file to `listing`, or record that it is missing or ambiguous."""
        names = self._resolver.find_files(row.file_reference)
        if len(names) == 1:
            listing.entries.append(_build_entry(names[0], row))
            return
        reason = f"could be {' or '.join(names)}" if names else "no such file"
        _add_unresolved_row(listing, row.file_reference, location, reason)


class _TagMatcher:
    """Matches a row to every DICOM file whose tag has the row's value.

    A spreadsheet may have dropped leading zeros, so they are ignored unless some row has them.
    The constructor reads the header of every image in `source`.

    Attributes:
        skipped_files: The images that have no readable tag, or whose value is in no row.
    """

    def __init__(self, source: FileSource, keyword: str, rows: list[ManifestRow]):
        self._keyword = keyword
        keeps_zeros = any(has_leading_zeros(row.file_reference) for row in rows)
        self._get_key = casefold_text if keeps_zeros else normalize_id
        self._names_by_key: dict[str, list[str]] = defaultdict(list)
        self._values_by_key: dict[str, set[str]] = defaultdict(set)
        self.skipped_files: list[SkippedFile] = []

        manifest_keys = {self._get_key(row.file_reference) for row in rows}
        names = [
            name for name in source.list_files() if not is_mask(name) and is_image(source, name)
        ]
        tag_values = map_in_processes(partial(_read_tag, source, keyword), names)
        for name, tag_value in zip(names, tag_values, strict=True):
            if isinstance(tag_value, SkippedFile):
                self.skipped_files.append(tag_value)
            elif tag_value and (key := self._get_key(tag_value)) in manifest_keys:
                self._names_by_key[key].append(name)
                self._values_by_key[key].add(casefold_text(tag_value))
            else:
                reason = f"no row has its {keyword}"
                self.skipped_files.append(SkippedFile(source.get_display_path(name), reason))

    def add_row(self, listing: SourceListing, row: ManifestRow, location: str) -> None:
        """Add the row's files to `listing`, or record that it has none or is ambiguous."""
        key = self._get_key(row.file_reference)
        names = self._names_by_key[key]
        if len(self._values_by_key[key]) > 1:
            reason = (
                f"{self._keyword} {row.file_reference} could be "
                f"{' or '.join(sorted(self._values_by_key[key]))}; export the manifest with that "
                "column as text, and with a row for each"
            )
            _add_unresolved_row(listing, names[0], location, reason)
        elif names:
            listing.entries.extend(_build_entry(name, row) for name in names)
        else:
            listing.unmatched_rows.append(
                f"{location}: no file has {self._keyword} {row.file_reference}"
            )


def _read_tag(source: FileSource, keyword: str, name: str) -> str | SkippedFile:
    from evenscan.imaging.dicom import get_tag_text, read_header  # pydicom is slow to import

    try:
        image_format = detect_image_format(source.read_bytes(name, HEAD_BYTES))
        if image_format not in (DICOM_FORMAT, None):
            return SkippedFile(source.get_display_path(name), f"not DICOM, so it has no {keyword}")
        check_file_size(source.get_size(name))
        return get_tag_text(read_header(source.read_bytes(name)), keyword)
    except Exception as error:  # pydicom raises many exception types for corrupt files
        if is_out_of_memory(error):
            raise
        reason = f"its DICOM header cannot be read ({error})"
        return SkippedFile(source.get_display_path(name), reason, is_unreadable=True)
