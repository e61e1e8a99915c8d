"""Nearest neighbours by exhaustive search. Ties go to the earlier row."""

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.compiled import kernel_for

__all__ = ["distance_factors", "nearest_rows"]

_BLOCK = 320  # rows a side; a block of distances stays in the processor's cache
_SPARE = 3  # kept beyond k by the single-precision pass, so that its rounding cannot lose a true neighbour


def nearest_rows(queries: Design, rows: Design, k: int, *, power: int = 2) -> tuple[Integers, Floats]:
    """Find each query's `k` nearest rows in order, and their Minkowski distances (`power` is 1 or 2).

    When `queries` is `rows`, each pair is measured once.
    """
    kept = min(k + _SPARE, len(rows))
    best, index = np.full((len(queries), kept), np.inf, np.float32), np.zeros((len(queries), kept), np.int64)
    keep_smallest = kernel_for(_keep_smallest, steps=len(queries) * len(rows))
    if power == 2:
        left, right = distance_factors(queries, rows)
        gaps_between = np.matmul
    else:
        left, right = np.ascontiguousarray(queries), rows
        gaps_between = kernel_for(_city_block_gaps, steps=len(queries) * rows.size)  # type: ignore[assignment]
    blocks = {start: np.ascontiguousarray(right[start : start + _BLOCK].T) for start in range(0, len(rows), _BLOCK)}
    for first in range(0, len(queries), _BLOCK):
        for start, block in blocks.items():
            if queries is not rows or start >= first:
                gaps = gaps_between(left[first : first + _BLOCK], block)
                keep_smallest(gaps, first, start, queries is rows and start > first, best, index)
    return _in_exact_order(queries, rows, index, k, power)


def distance_factors(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    """Add two columns to each matrix, so that `left @ right.T` holds the squared distances between their rows."""
    left = np.column_stack([first, np.ones(len(first), first.dtype), np.square(first).sum(axis=1)])
    right = np.column_stack([-2 * second, np.square(second).sum(axis=1), np.ones(len(second), second.dtype)])
    return left, right


def _in_exact_order(queries: Design, rows: Design, index: Integers, k: int, power: int) -> tuple[Integers, Floats]:
    index.sort(axis=1)
    exact = np.empty(index.shape)
    kernel_for(_exact_gaps, steps=index.size * rows.shape[1])(
        *map(np.ascontiguousarray, (queries, rows)), index, power, exact
    )
    order = np.argsort(exact, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(index, order, axis=1), np.take_along_axis(exact, order, axis=1) ** (1 / power)


def _exact_gaps(queries: Design, rows: Design, index: Integers, power: int, exact: Floats) -> None:
    for query in range(len(index)):
        for place in range(index.shape[1]):
            total = 0.0
            for column in range(rows.shape[1]):
                gap = abs(np.float64(queries[query, column]) - np.float64(rows[index[query, place], column]))
                total += gap * gap if power == 2 else gap
            exact[query, place] = total


def _city_block_gaps(queries: Design, columns: Design) -> Design:
    gaps = np.zeros((len(queries), columns.shape[1]), np.float32)
    for query in range(len(queries)):
        for column in range(len(columns)):
            own = queries[query, column]
            for row in range(columns.shape[1]):
                gaps[query, row] += abs(own - columns[column, row])
    return gaps


def _keep_smallest(gaps: Design, first_query: int, first_row: int, mirror: bool, best: Design, index: Integers) -> None:
    """Merge a block of distances into each query's nearest in `best` and `index`; with `mirror`, each row's too."""
    last, width = best.shape[1] - 1, gaps.shape[1]
    worst_of_row = np.full(width, -np.inf, np.float32)
    for row in range(width if mirror else 0):
        worst_of_row[row] = best[first_row + row, last]

    def insert(owner: int, other: int, gap: float) -> float:
        place = last
        while place > 0 and best[owner, place - 1] > gap:
            best[owner, place], index[owner, place] = best[owner, place - 1], index[owner, place - 1]
            place -= 1
        best[owner, place], index[owner, place] = gap, other
        return best[owner, last]

    for query in range(len(gaps)):
        own, worst = gaps[query], best[first_query + query, last]
        # Most stretches hold nothing nearer, and this test of a whole one is vectorised.
        nearer = False
        for row in range(width):
            nearer |= (own[row] < worst) | (own[row] < worst_of_row[row])
        for row in range(width if nearer else 0):
            if own[row] < worst:
                worst = insert(first_query + query, first_row + row, own[row])
            if own[row] < worst_of_row[row]:
                worst_of_row[row] = insert(first_row + row, first_query + query, own[row])
