"""Some rows and columns of a table, as text and as numbers, for telling patients from totals."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from rarecast.tables.cells import as_text
from rarecast.tables.row_likeness import is_blank, is_number
from rarecast.tables.running_figures import Floats, RunningFigures, numbers_in

__all__ = ["SAMPLE_ROWS", "RowBlock"]

SAMPLE_ROWS = 5_000  # checked at each end of a long table, before all its rows are added up


class _Column:
    """A column whose cells are converted to text or numbers only when they are needed."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells

    @cached_property
    def numbers(self) -> Floats:
        return numbers_in(self.cells)

    @cached_property
    def text(self) -> pl.Series:
        return as_text(self.cells).str.strip_chars().fill_null("")

    @cached_property
    def is_filled(self) -> np.ndarray:
        return (self.text != "" if self.cells.dtype == pl.String else self.cells.is_not_null()).to_numpy()

    @cached_property
    def has_digit(self) -> np.ndarray:
        return self.text.str.contains(r"\d").to_numpy()

    def tally(self, start: int, end: int) -> RunningFigures:
        return RunningFigures.of(self.numbers[start:end], int(self.is_filled[start:end].sum()))


class RowBlock:
    """Consecutive rows of a table. The frame's first column holds their numbers in the file."""

    def __init__(self, rows: pl.DataFrame, names: list[str]) -> None:
        self.lines = rows.to_series()
        self.height = rows.height
        self.columns = {name: _Column(rows[name]) for name in names}

    def row(self, place: int) -> dict[str, str]:
        """Give the row's non-empty cells, by column."""
        return {name: cell for name, column in self.columns.items() if (cell := column.text[place])}

    def first_cell(self, place: int) -> tuple[str, str]:
        """The first column that is not empty in this row, and its text."""
        filled = ((name, column.text[place]) for name, column in self.columns.items() if column.is_filled[place])
        return next(filled, ("", ""))

    def tallies(self, start: int, end: int) -> dict[str, RunningFigures]:
        return {name: column.tally(start, end) for name, column in self.columns.items()}

    def label(self, place: int, end: int) -> str | None:
        """Give the row's first filled cell if it is new text where rows before `end` hold numbers or codes, or None."""
        name, cell = self.first_cell(place)
        if is_blank(cell) or is_number(cell):
            return None
        column = self.columns[name]
        filled = column.is_filled[:end].sum()
        among_numbers = np.isfinite(column.numbers[:end]).sum() >= 0.9 * filled
        among_codes = column.has_digit[:end].sum() == filled and not re.search(r"\d", cell)
        return cell if (among_numbers or among_codes) and not (column.text[:end] == cell).any() else None

    def gaps(self, place: int, start: int, end: int) -> list[str]:
        """List the columns that are empty in row `place` but filled in every row from `start` to before `end`."""
        return [
            name
            for name, column in self.columns.items()
            if not column.is_filled[place] and column.is_filled[start:end].all()
        ]
