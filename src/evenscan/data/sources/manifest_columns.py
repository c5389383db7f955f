"""Identifies the columns of a manifest, and reads its rows."""

import re
from dataclasses import dataclass
from pathlib import Path

from evenscan.data.config import ManifestConfig
from evenscan.data.sources.spreadsheet import Spreadsheet, normalize_column_name, read_spreadsheet
from evenscan.data.text import casefold_text
from evenscan.errors import UserError

# The normalized header names that are detected for each null column parameter of `ManifestConfig`.
DEFAULT_COLUMN_NAMES = {
    "path": {
        "path",
        "file",
        "filename",
        "filepath",
        "image",
        "imagepath",
        "imagename",
        "imagefile",
        "imageindex",
    },
    "label": {"label", "labels", "class", "finding", "findings", "findinglabels", "diagnosis"},
    "patient": {
        "patient",
        "patientid",
        "patientno",
        "patientnumber",
        "subject",
        "subjectid",
        "mrn",
    },
    "site": {"site", "hospital", "institution"},
    "date": {"date", "studydate"},
    "mask": {"mask", "maskpath"},
}
MAX_LISTED_VALUES = 20  # in an error message

# Spreadsheet programs round long numeric ids to scientific notation, such as 1.23457E+11.
_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class ManifestRow:
    """The cells of one manifest row. A cell is empty if the manifest lacks its column.

    Attributes:
        row_number: The number that a spreadsheet program shows.
        file_reference: The image's path or, with `ingest.manifest.join_tag`, the tag's value.
        audit_values: The cells of the `ingest.manifest.audit_by` columns, in that order.
    """

    row_number: int
    file_reference: str
    label: str
    patient: str
    site: str
    date: str
    mask_path: str
    audit_values: tuple[str, ...]


def read_manifest_rows(path: Path, config: ManifestConfig) -> list[ManifestRow]:
    """Read the rows of the manifest at `path` that pass the filter `config.keep_rows`.

    Raises:
        UserError: If a column is missing or ambiguous, or a cell is malformed.
    """
    column_names = _get_configured_column_names(config)
    spreadsheet = _read_manifest_table(path, column_names, config)
    column_indices = {
        parameter: _find_column(spreadsheet, parameter, column_name)
        for parameter, column_name in column_names.items()
    }
    audit_indices = [_find_column(spreadsheet, "audit_by", name) for name in config.audit_by]

    rows = []
    for row_number, cells in _filter_rows(spreadsheet, config.keep_rows).items():
        row = ManifestRow(
            row_number=row_number,
            file_reference=_get_cell(cells, column_indices["path"]),
            label=_get_cell(cells, column_indices["label"]),
            patient=_get_cell(cells, column_indices["patient"]),
            site=_get_cell(cells, column_indices["site"]),
            date=_get_cell(cells, column_indices["date"]),
            mask_path=_get_cell(cells, column_indices["mask"]),
            audit_values=tuple(_get_cell(cells, index) for index in audit_indices),
        )
        _check_row(path, row)
        rows.append(row)
    return rows


def _get_configured_column_names(config: ManifestConfig) -> dict[str, str | None]:
    """Map each key of `DEFAULT_COLUMN_NAMES` to the column that the user named, or to None."""
    column_names = {parameter: getattr(config, parameter) for parameter in DEFAULT_COLUMN_NAMES}
    if config.join_tag:
        column_names["path"] = config.join_column or config.join_tag
    return column_names


def _get_accepted_names(parameter: str, column_name: str | None) -> set[str]:
    """Return the normalized header names that match `ingest.manifest.<parameter>`."""
    if not column_name and parameter in DEFAULT_COLUMN_NAMES:
        return DEFAULT_COLUMN_NAMES[parameter]
    return {normalize_column_name(column_name or "")}


def _read_manifest_table(
    path: Path, column_names: dict[str, str | None], config: ManifestConfig
) -> Spreadsheet:
    """Read the table whose header has both a path column and a label column."""
    path_names = _get_accepted_names("path", column_names["path"])
    label_names = _get_accepted_names("label", column_names["label"])

    def is_header(normalized_cells: set[str]) -> bool:
        return bool(normalized_cells & path_names and normalized_cells & label_names)

    reference_kind = "tag values" if config.join_tag else "paths"
    path_examples = column_names["path"] or "path, filename, image..."
    label_examples = column_names["label"] or "label, class, finding..."
    header_description = (
        f"a column of {reference_kind} ({path_examples}) and a column of labels "
        f"({label_examples}). Name them in ingest.manifest.path and ingest.manifest.label, or "
        "match rows to DICOM files with ingest.manifest.join_tag"
    )
    return read_spreadsheet(path, is_header, header_description)


def _find_column(spreadsheet: Spreadsheet, parameter: str, column_name: str | None) -> int | None:
    """Return the index of the column that `ingest.manifest.<parameter>` selects.

    Without a `column_name`, the column is detected, and the result is None if there is none.
    """
    header = spreadsheet.header
    accepted_names = _get_accepted_names(parameter, column_name)
    matches = [
        index for index, name in enumerate(header) if normalize_column_name(name) in accepted_names
    ]
    exact_matches = [index for index in matches if header[index] == column_name]
    matches = exact_matches or matches
    if len(matches) > 1:
        raise UserError(
            f"{spreadsheet.path}: the columns {[header[index] for index in matches]} are "
            f"ambiguous. Choose one with ingest.manifest.{parameter}, or rename the others."
        )
    if column_name and not matches:
        raise UserError(
            f"ingest.manifest.{parameter}: {spreadsheet.path} has no column `{column_name}`. "
            f"Its columns are {header}."
        )
    return matches[0] if matches else None


def _filter_rows(spreadsheet: Spreadsheet, keep_rows: dict[str, list[str]]) -> dict[int, list[str]]:
    """Return the rows that have an accepted value in every column of `keep_rows`."""
    rows = spreadsheet.rows
    for column_name, values in keep_rows.items():
        column_index = _find_column(spreadsheet, "keep_rows", column_name)
        assert column_index is not None
        accepted_values = set(map(casefold_text, values))
        rows = {
            row_number: cells
            for row_number, cells in rows.items()
            if casefold_text(cells[column_index]) in accepted_values
        }
        if not rows:
            column_values = sorted({cells[column_index] for cells in spreadsheet.rows.values()})
            raise UserError(
                f"ingest.manifest.keep_rows ({keep_rows}) matches no row of {spreadsheet.path}. "
                f"The column `{column_name}` contains {column_values[:MAX_LISTED_VALUES]}."
            )
    return rows


def _get_cell(cells: list[str], column_index: int | None) -> str:
    return "" if column_index is None else cells[column_index]


def _check_row(path: Path, row: ManifestRow) -> None:
    """Reject the cells that unbalanced quotes or a spreadsheet's rounding have corrupted."""
    id_cells = (row.patient, row.file_reference)
    other_cells = (row.label, row.site, row.date, row.mask_path, *row.audit_values)
    if any("\n" in cell for cell in id_cells + other_cells):
        raise UserError(
            f"{path}, row {row.row_number}: a cell spans several lines. Check its quotes."
        )
    for cell in id_cells:
        if _SCIENTIFIC_NOTATION_PATTERN.fullmatch(cell):
            raise UserError(
                f"{path}, row {row.row_number}: a spreadsheet has rounded an id to {cell}. "
                "Export the manifest again with that column formatted as text."
            )
