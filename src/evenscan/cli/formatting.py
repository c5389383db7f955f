"""Terminal tables."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a table to stdout, with all columns but the first aligned to the right.

    Cells may hold user data such as class names, so Rich markup in them is not interpreted.
    """
    table = Table(*header, box=None, padding=(0, 2))
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*[_format_cell(cell) for cell in row])
    Console(markup=False, emoji=False, highlight=False).print("", table, "")


def _format_cell(cell: object) -> str:
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
