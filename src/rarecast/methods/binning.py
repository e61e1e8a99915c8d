"""A design's columns as one byte a value, which is what the tree grower reads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Integers

__all__ = ["BLANK", "Bins", "bin_columns"]

BLANK = 255  # also the most bins that a column's values get


@dataclass(frozen=True)
class Bins:
    codes: NDArray[np.uint8]  # columns by rows
    lowest: Design  # columns by bins: the least value in each
    highest: Design

    def take(self, columns: Integers) -> "Bins":
        return Bins(self.codes[columns], self.lowest[columns], self.highest[columns])


def bin_columns(design: Design) -> Bins:
    """A bin for each value where there are at most 255, so that splits are exact, and otherwise quantile bins."""
    rows, width = design.shape
    codes = np.empty((width, rows), np.uint8)
    lowest, highest = np.zeros((2, width, BLANK), np.float32)
    for column in range(width):
        values = np.ascontiguousarray(design[:, column])
        blank = np.isnan(values)
        ordered = np.sort(values)[: rows - np.count_nonzero(blank)]
        distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
        tops = distinct
        if len(distinct) > BLANK:
            tops = np.unique(ordered[np.arange(1, BLANK + 1) * len(ordered) // BLANK - 1])
        codes[column] = values > tops[0] if len(tops) == 2 else np.searchsorted(tops, values)
        codes[column, blank] = BLANK
        highest[column, : len(tops)] = tops
        lowest[column, : len(tops)] = distinct[np.searchsorted(distinct, np.r_[-np.inf, tops][:-1], side="right")]
    return Bins(codes, lowest, highest)
