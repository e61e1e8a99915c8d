"""Cut a design's columns into at most 255 bins each, which is what the tree grower reads."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Integers
from rarecast.model.compiled import compiled

__all__ = ["BLANK", "Bins", "Places", "bin_columns"]

BLANK = 0  # a column's first bin
_MOST_BINS = 255  # for its values

Places = NDArray[np.uint32]


@dataclass(frozen=True)
class Bins:
    codes: NDArray[np.uint8]  # columns by rows
    lowest: Design  # columns by bins: the least value in each
    highest: Design
    sizes: Integers  # each column's number of bins
    commonest: Integers  # each column's fullest bin
    uncommon: Integers  # and how many rows are not in it

    def take(self, columns: Integers) -> "Bins":
        return Bins(*(getattr(self, each.name)[columns] for each in fields(self)))

    @cached_property
    def starts(self) -> Places:
        """Find each column's offset when all the columns' bins are laid end to end. The last entry is the total."""
        return np.append(0, self.sizes).cumsum().astype(np.uint32)

    @cached_property
    def by_row(self) -> tuple[Integers, Places]:
        """List each row's bins, leaving out each column's commonest. Return the rows' starts, and the list."""
        bounds, bins = np.zeros(self.codes.shape[1] + 1, np.int64), np.empty(self.uncommon.sum() + 1, np.uint32)
        compiled(_list_by_row)(self.codes, self.commonest, self.starts, bounds, bins)
        return bounds, bins


def bin_columns(design: Design) -> Bins:
    """Bin each column: by value where there are at most 255, so that splits are exact, and otherwise by quantile."""
    rows, width = design.shape
    codes = np.empty((width, rows), np.uint8)
    lowest, highest = np.zeros((2, width, 1 + _MOST_BINS), np.float32)
    sizes, commonest, uncommon = np.empty((3, width), np.int64)
    for column in range(width):
        values = np.ascontiguousarray(design[:, column])
        blank = np.isnan(values)
        ordered = np.sort(values)[: rows - np.count_nonzero(blank)]
        tops = ordered[np.diff(ordered, prepend=-np.inf) > 0]
        if len(tops) > _MOST_BINS:
            tops = np.unique(ordered[np.arange(1, _MOST_BINS + 1) * len(ordered) // _MOST_BINS - 1])
        codes[column] = values > tops[0] if len(tops) == 2 else np.searchsorted(tops, values)
        codes[column] += 1
        codes[column, blank] = BLANK
        edges = np.r_[0, np.searchsorted(ordered, tops, side="right")]
        counts = np.r_[rows - len(ordered), np.diff(edges)]
        lowest[column, 1 : len(counts)], highest[column, 1 : len(counts)] = ordered[edges[:-1]], tops
        sizes[column], commonest[column], uncommon[column] = len(counts), counts.argmax(), rows - counts.max()
    return Bins(codes, lowest, highest, sizes, commonest, uncommon)


def _list_by_row(codes: NDArray[np.uint8], commonest: Integers, starts: Places, bounds: Integers, bins: Places) -> None:
    used = 0
    for row in range(codes.shape[1]):
        for column in range(len(codes)):
            bins[used] = starts[column] + codes[column, row]
            used += codes[column, row] != commonest[column]
        bounds[row + 1] = used
