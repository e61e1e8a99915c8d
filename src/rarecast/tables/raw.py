"""A table's cells before they are typed, and the limits on its size."""

from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from rarecast.errors import InputError
from rarecast.tables.cells import tidy

__all__ = ["BATCH_ROWS", "Declared", "RawTable", "check_bytes", "check_shape", "distinct_names"]

MAX_BYTES = 2_000_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 300_000_000
BATCH_ROWS = 100_000


@dataclass(frozen=True)
class Declared:
    """What a file itself says about a column."""

    label: str | None = None
    unit: str | None = None
    value_labels: dict[str, str] = field(default_factory=dict)
    levels: tuple[str, ...] = ()
    ordered: bool = False
    category: bool = False
    unnamed: bool = False
    missing_ranges: tuple[tuple[float, float], ...] = ()
    missing_counts: dict[str, int] = field(default_factory=dict)  # codes that the reader has already blanked


@dataclass(frozen=True)
class RawTable:
    """A table before typing. Each column is text as typed, or numbers or dates that the file stored as such."""

    source: str
    columns: dict[str, pl.Series]
    lines: pl.Series  # each row's number as the user sees it; a text file or a sheet counts the header too
    declared: dict[str, Declared] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    header_line: int | None = None
    continued: tuple[int, str] | None = None  # the row at which a second file's rows start, and its name

    @property
    def height(self) -> int:
        return len(self.lines)

    def rows(self, index: pl.Series) -> Self:
        columns = {name: cells.gather(index) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines.gather(index))

    def error(self, column: str, row: int, problem: str, setting: str | None = None) -> InputError:
        """Make the error for one cell. `row` counts the data rows from 0."""
        return InputError(f"{self.place(column, row)}: {problem}", setting=setting, column=column, row=self.lines[row])

    def place(self, column: str, row: int) -> str:
        header = f" (the header is row {self.header_line})" if self.header_line else ""
        source = self.continued[1] if self.continued and row >= self.continued[0] else self.source
        return f'{source}, column "{column}", row {self.lines[row]}{header}'


def check_shape(source: str, rows: int, columns: int) -> None:
    for count, limit, what in [
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise InputError(f"{source} has more than {limit:,} {what}, which is the limit. Export a part of it.")


def check_bytes(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit. Export a part of it.")


def distinct_names(header: list[str]) -> list[str]:
    """Make the column names distinct. A blank one is named for its place, and a repeated one is numbered."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = typed = tidy(cell) or f"column {place}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{typed} ({copy})"
        names[name] = None
    return list(names)
