"""Parses a CSV or xlsx file into a header and rows of text.

The delimiter, the worksheet and the header row are detected, so title rows and cover sheets are
allowed.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from evenscan.data.sources.filesystem import BYTES_PER_MIB, open_archive
from evenscan.data.text import casefold_text
from evenscan.errors import UserError

MAX_SPREADSHEET_BYTES = 256 * BYTES_PER_MIB
MAX_HEADER_ROW_NUMBER = 50
MAX_QUOTED_ROW_LENGTH = 300  # characters, in an error message
CSV_DELIMITERS = ",;\t|"

RowIterator = Iterator[list[str]]
"""The rows of a worksheet or CSV file, followed by an empty sentinel row."""


@dataclass(frozen=True)
class Spreadsheet:
    """A table of text cells.

    Attributes:
        path: The file that it was read from.
        header: The column names.
        rows: The data rows, keyed by the row number that a spreadsheet program shows. Each has as
            many cells as `header`.
    """

    path: Path
    header: list[str]
    rows: dict[int, list[str]]


def normalize_column_name(name: str) -> str:
    """Return a comparison key that is equal for `Patient ID`, `patient_id` and `PatientID`."""
    return re.sub(r"[\W_]", "", casefold_text(name))


def read_spreadsheet(
    path: Path, is_header: Callable[[set[str]], bool], header_description: str
) -> Spreadsheet:
    """Read the one table in a CSV or xlsx file that has the required header.

    Args:
        path: The file.
        is_header: Tests a row, given as the set of its `normalize_column_name` keys.
        header_description: Completes the error message "... has no header row with".

    Raises:
        UserError: If the file is malformed or too large, or has no such table or several.
    """
    if path.stat().st_size > MAX_SPREADSHEET_BYTES:
        raise UserError(
            f"{path} is larger than the limit of {MAX_SPREADSHEET_BYTES // BYTES_PER_MIB} MiB."
        )
    is_workbook = path.suffix.lower() == ".xlsx"
    candidates = _read_worksheets(path) if is_workbook else _read_with_each_delimiter(path)

    tables: dict[str, Spreadsheet] = {}
    widest_row: list[str] = []
    for candidate_name, rows in candidates.items():
        try:
            for row_number, row in enumerate(islice(rows, MAX_HEADER_ROW_NUMBER), start=1):
                if is_header(set(map(normalize_column_name, row))):
                    data_rows = dict(enumerate(rows, start=row_number + 1))
                    tables[candidate_name] = _build_spreadsheet(path, row, data_rows)
                    break
                filled_cells = [cell.strip() for cell in row if cell.strip()]
                widest_row = max(widest_row, filled_cells, key=len)
        except csv.Error as error:
            raise UserError(f"{path} is not valid CSV ({error}). Check its quotes.") from error

    if len(tables) > 1:
        raise UserError(
            f"{path} has several tables with the required columns: {', '.join(tables)}. Keep one."
        )
    if not tables:
        quoted_row = ", ".join(widest_row)[:MAX_QUOTED_ROW_LENGTH]
        hint = f"Its widest row is: {quoted_row}" if widest_row else "It is empty."
        raise UserError(f"{path} has no header row with {header_description}. {hint}")
    (table,) = tables.values()
    return table


def _build_spreadsheet(
    path: Path, raw_header: list[str], raw_rows: dict[int, list[str]]
) -> Spreadsheet:
    """Strip and pad the cells, and drop empty rows and repeated headers."""
    if raw_rows:
        last_row_number = max(raw_rows)
        if raw_rows[last_row_number]:  # only an unclosed quote can consume the sentinel row
            raise UserError(f"{path}, row {last_row_number}: a quote is opened and never closed.")

    header = [cell.strip() for cell in raw_header]
    column_count = len(header)
    rows = {}
    for row_number, raw_row in raw_rows.items():
        cells = [cell.strip() for cell in raw_row]
        if any(cells[column_count:]):
            raise UserError(
                f"{path}, row {row_number}: more cells than the header's {column_count}. "
                "Put quotes around a value that contains the delimiter."
            )
        row = cells[:column_count] + [""] * (column_count - len(cells))
        if any(row) and row != header:
            rows[row_number] = row
    return Spreadsheet(path, header, rows)


def _read_with_each_delimiter(path: Path) -> dict[str, RowIterator]:
    """Return one lazy CSV reader for each of `CSV_DELIMITERS`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8. Save it as 'CSV UTF-8' or as xlsx.") from None
    text += "\n\n"  # the sentinel row
    return {
        repr(delimiter): csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for delimiter in CSV_DELIMITERS
    }


def _read_worksheets(path: Path) -> dict[str, RowIterator]:
    """Return the rows of each worksheet of an xlsx file, by worksheet name."""
    from python_calamine import CalamineError, CalamineWorkbook

    open_archive(path).close()  # checks the uncompressed size
    try:
        workbook = CalamineWorkbook.from_path(path)
        worksheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=True)
            for name in workbook.sheet_names
        ]
    except CalamineError as error:
        raise UserError(f"{path} is not a readable workbook ({error}). Save it again.") from error

    rows_by_worksheet: dict[str, RowIterator] = {}
    for worksheet in worksheets:
        rows = [list(map(_format_cell, row)) for row in worksheet.to_python(skip_empty_area=False)]
        # A vertically merged cell, such as a patient id, applies to each of its rows.
        for (top, left), (bottom, _) in worksheet.merged_cell_ranges or []:
            merged_column = slice(left, left + 1)  # empty if the column is beyond the data
            for row in rows[top : bottom + 1]:
                row[merged_column] = rows[top][merged_column]
        sentinel_row: list[str] = []
        rows_by_worksheet[worksheet.name] = iter([*rows, sentinel_row])
    return rows_by_worksheet


def _format_cell(cell: object) -> str:
    """Convert a cell to text. xlsx stores integers as floats, so 7.0 becomes "7"."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)
