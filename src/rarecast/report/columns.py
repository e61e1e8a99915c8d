"""A table of the report as columns of unrounded values, for the workbook and for Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rarecast.report.blocks import Table
from rarecast.report.numbers import Shown

__all__ = ["TableColumn", "columns_of"]


@dataclass(frozen=True)
class TableColumn:
    name: str
    values: Sequence[str | float | None]
    shares: Sequence[bool] = ()  # by row: it is shown as a percentage


def columns_of(table: Table) -> list[TableColumn]:
    """Split a table into uniquely named columns of values: "0.81 (0.77 to 0.85)" becomes three columns."""
    columns: dict[str, TableColumn] = {}
    for place, heading in enumerate(table.header):
        for column in _split(heading, [row[place] for row in table.cells]):
            name = column.name
            while name in columns:
                name += "_"
            columns[name] = TableColumn(name, column.values, column.shares)
    return list(columns.values())


def _split(heading: str, cells: list[str]) -> Iterator[TableColumn]:
    parts = dict.fromkeys(part for cell in cells if isinstance(cell, Shown) for part in cell.parts)
    words = [None if isinstance(cell, Shown) or not cell else str(cell) for cell in cells]
    if any(words) or not parts:
        yield TableColumn(f"{heading}, note" if parts else heading, words)
    stem = heading.replace(" (95% CI)", "").removesuffix(" (SD)") if len(parts) > 1 else heading
    for part in parts:
        values = [cell.parts.get(part) if isinstance(cell, Shown) else None for cell in cells]
        shares = [isinstance(cell, Shown) and (cell.is_share or part == "share") for cell in cells]
        yield TableColumn(f"{stem}, {part}" if part else stem, values, shares)
