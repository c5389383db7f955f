"""Table and cell types that render both as HTML and as CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

if TYPE_CHECKING:  # `evenscan predict` imports this module, and does not need pydantic
    from evenscan.evaluation.records import Estimate, Interval

CellT = TypeVar("CellT")

FORMULA_PREFIXES = ("=", "+", "-", "@")
# The attributes of `Proportion` that get a CSV column each, and the suffixes of their headers.
CSV_COLUMN_SUFFIXES = {"low": "low", "high": "high", "std": "std", "image_count": "images"}


@dataclass(frozen=True)
class Proportion:
    """A fraction with an optional measure of uncertainty, displayed in percent.

    Attributes:
        low: The lower bound of a 95% confidence interval.
        high: Its upper bound.
        std: The standard deviation over training runs.
        image_count: The number of images that `value` is a fraction of.
        is_difference: Whether `value` is a difference, which is displayed with a sign.
    """

    value: float
    low: float | None = None
    high: float | None = None
    std: float | None = None
    image_count: int | None = None
    is_difference: bool = False

    @classmethod
    def from_estimate(cls, estimate: "Estimate", *, is_difference: bool = False) -> Self:
        """Create a proportion with the value and the confidence interval of `estimate`."""
        return cls(estimate.value, estimate.low, estimate.high, is_difference=is_difference)

    @classmethod
    def from_interval(cls, value: float, interval: "Interval") -> Self:
        """Create a proportion from a value and its confidence interval."""
        return cls(value, interval.low, interval.high)

    @property
    def has_interval(self) -> bool:
        """Whether a confidence interval is given."""
        return self.low is not None and self.high is not None

    def format_value(self) -> str:
        """Format the value in percent, without a percent sign."""
        return self._format_percent(self.value)

    def format_uncertainty(self) -> str:
        """Format the interval with any image count, or else the standard deviation."""
        if self.low is not None and self.high is not None:
            interval = f"{self._format_percent(self.low)} to {self._format_percent(self.high)}"
            return f"{interval}, n = {self.image_count:,}" if self.image_count else interval
        if self.std is not None:
            return f"± {self._format_percent(self.std)}"
        return ""

    def format_with_interval(self) -> str:
        """Format the value for use in a sentence: "92.9% (95% CI 90.7 to 94.5)"."""
        return f"{self.format_value()}% (95% CI {self.format_uncertainty()})"

    def _format_percent(self, fraction: float) -> str:
        sign_option = "+" if self.is_difference else ""
        return f"{100 * fraction:{sign_option}z.1f}".replace("-", "\N{MINUS SIGN}")


Cell = Proportion | str | int | float | None


@dataclass(frozen=True)
class Row:
    """A table row: its label in the first column, and the cells of the other columns."""

    label: str
    cells: Sequence[Cell]
    is_highlighted: bool = False


@dataclass(frozen=True)
class Table:
    """A table of the report.

    Attributes:
        name: The stem of its CSV file name, and the suffix of its HTML id.
        header: The column titles, starting with that of the row labels.
    """

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Row]

    def encode_csv(self) -> bytes:
        """Encode the table as CSV, with text escaped against formula injection.

        A `Proportion` is written as an unrounded fraction, followed by one column for each of its
        optional attributes that some row of the column has.
        """
        cell_rows = [[row.label, *row.cells] for row in self.rows]
        columns: list[list[Cell]] = []
        for title, *cells in zip(self.header, *cell_rows, strict=True):
            columns.extend(_expand_column(str(title), cells))
        buffer = io.StringIO()
        writer = csv.writer(buffer)
        for csv_row in zip(*columns, strict=True):
            writer.writerow(escape_csv_formula(cell) for cell in csv_row)
        # Without a byte order mark, Excel misreads non-ASCII text.
        return buffer.getvalue().encode("utf-8-sig")


def _expand_column(title: str, cells: Sequence[Cell]) -> list[list[Cell]]:
    """Convert a table column to CSV columns, each of which starts with its header."""
    values = [cell.value if isinstance(cell, Proportion) else cell for cell in cells]
    columns: list[list[Cell]] = [[title, *values]]
    for attribute, suffix in CSV_COLUMN_SUFFIXES.items():
        attribute_values = [getattr(cell, attribute, None) for cell in cells]
        if any(value is not None for value in attribute_values):
            columns.append([f"{title} {suffix}", *attribute_values])
    return columns


def escape_csv_formula(cell: CellT) -> CellT | str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_PREFIXES):
        return f"'{cell}"
    return cell
