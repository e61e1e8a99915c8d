"""A workbook's merged cells. The file holds each one's value once, in its first row."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

__all__ = ["Merged", "fill_down"]


class Merged(NamedTuple):
    """A range of merged cells, counted from 0, with both ends included."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int


def fill_down(grid: pl.DataFrame, merged: Sequence[Merged], first_row: int, notes: list[str]) -> pl.DataFrame:
    """Copy each merged cell from `first_row` on into the rows that it covers, and say so in `notes`.

    An empty row stays empty. Otherwise a patient whose every cell is two rows high would count twice.
    """
    by_column = defaultdict(list)
    for each in merged:
        if first_row <= each.first_row < min(each.last_row, grid.height):
            by_column[grid.columns[each.first_column]].append(each)
    if not by_column:
        return grid
    own = np.arange(grid.height)
    is_empty = grid.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    is_changed = np.zeros(grid.height, bool)
    for name, ranges in by_column.items():
        source = own.copy()
        for each in ranges:
            source[each.first_row : each.last_row + 1] = each.first_row
        cells = grid[name].gather(np.where(is_empty, own, source))
        is_changed |= cells.ne_missing(grid[name]).to_numpy()
        grid = grid.with_columns(cells)
    if is_changed.any():
        notes.append(
            f"merged cells were copied into the rows that they cover ({is_changed.sum():,}). "
            "`fill_merged = false` undoes this."
        )
    return grid
