"""Find nearest neighbours quickly on the subsets of columns that stepwise selection tries.

A subset's distances are its parent's, plus or minus a few columns' parts. They are kept as whole numbers, so that a
part taken away leaves no rounding behind. Ties go to the earlier row.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Flags, Floats, Integers

__all__ = ["MOST_PAIRS", "SubsetNeighbours"]

MOST_PAIRS = 8_000_000  # of a query and a row, at four bytes each
_FARTHEST = 2**30  # what the greatest possible distance is scaled to
_STRETCH = 32  # rows that are tested together for holding anything nearer

Gaps = NDArray[np.int32]


class SubsetNeighbours:
    """The distances from queries to rows, updated by column. `power` is 1 for city-block and 2 for Euclidean."""

    def __init__(self, queries: Design, rows: Design, power: int) -> None:
        reach = float((np.ptp(np.vstack([queries, rows]), axis=0).astype(np.float64) ** power).sum())
        self._power, self._unit = power, (reach or 1) / _FARTHEST
        self._columns = np.ascontiguousarray(queries.T), np.ascontiguousarray(rows.T)
        self._gaps, self._held = np.zeros((len(queries), len(rows)), np.int32), np.zeros(rows.shape[1], bool)
        self._found = np.empty((len(queries), 0), np.int64)

    def nearest(self, columns: Flags, parent: Flags, k: int) -> tuple[Integers, Floats]:
        """Find each query's `k` nearest rows and distances on `columns`. Quickest if `parent` is similar and stable."""
        if self._found.shape[1] != k:
            self._found = np.tile(np.arange(k), (len(self._gaps), 1))
        best = np.empty(self._found.shape, np.int32)
        scale = np.float32(1 / self._unit)
        _search(self._gaps, *self._columns, self._held, parent, columns, self._power == 2, scale, self._found, best)
        self._held = parent
        return self._found.copy(), (best * self._unit) ** (1 / self._power)


@njit(forceinline=True)
def _change(gaps: Gaps, query: Design, rows: Design, before: Flags, after: Flags, squared: bool, scale: float) -> None:
    for column in range(len(before)):
        if before[column] != after[column]:
            own, signed = query[column], scale if after[column] else -scale
            for row in range(len(gaps)):
                gap = abs(own - rows[column, row])
                gaps[row] += np.int32((gap * gap if squared else gap) * signed)


@njit(cache=True, nogil=True)
def _search(
    gaps: Gaps,
    queries: Design,
    rows: Design,
    held: Flags,
    parent: Flags,
    columns: Flags,
    squared: bool,
    scale: float,
    found: Integers,
    best: Gaps,
) -> None:
    """Update `gaps` from the `held` columns to the parent's, then find each query's nearest rows on `columns`.

    `found` must start with distinct rows, whose distances bound the search.
    """
    count, last = gaps.shape[1], found.shape[1] - 1
    own = np.empty(count, np.int32)
    for query in range(len(gaps)):
        _change(gaps[query], queries[:, query], rows, held, parent, squared, scale)
        for row in range(count):
            own[row] = gaps[query, row]
        _change(own, queries[:, query], rows, parent, columns, squared, scale)
        worst = np.int32(0)
        for place in range(last + 1):
            worst = max(worst, np.int32(own[found[query, place]] + 1))
        for place in range(last + 1):
            best[query, place] = worst
        for start in range(0, count, _STRETCH):
            stretch, nearer = own[start : start + _STRETCH], False
            for row in range(len(stretch)):
                nearer |= stretch[row] < worst
            for row in range(len(stretch) if nearer else 0):
                gap = stretch[row]
                if gap < worst:
                    place = last
                    while place > 0 and best[query, place - 1] > gap:
                        best[query, place], found[query, place] = best[query, place - 1], found[query, place - 1]
                        place -= 1
                    best[query, place], found[query, place] = gap, start + row
                    worst = best[query, last]
