"""Nearest neighbours by exhaustive search. Ties go to the earlier row."""

import numpy as np

from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.compiled import kernel_for

__all__ = ["nearest_rows"]

_QUERY_BLOCK, _ROW_BLOCK = 256, 512  # their product stays in the processor's cache
_SPARE = 3  # kept beyond k by the single-precision pass, so that its rounding cannot lose a true neighbour


def nearest_rows(queries: Design, rows: Design, k: int, *, power: int = 2) -> tuple[Integers, Floats]:
    """For each query, its `k` nearest rows in order and their Minkowski distances (`power` is 1 or 2)."""
    kept = min(k + _SPARE, len(rows))
    keep_smallest = kernel_for(_keep_smallest, steps=len(queries) * len(rows))
    # |row|^2 - 2 query.row orders rows as the distance does, and with a column of ones it is one matrix product.
    extended = np.column_stack([-2 * rows, np.square(rows).sum(axis=1)]) if power == 2 else rows
    blocks = [np.ascontiguousarray(extended[start : start + _ROW_BLOCK].T) for start in range(0, len(rows), _ROW_BLOCK)]
    gaps_to = _squared_gaps if power == 2 else kernel_for(_city_block_gaps, steps=len(queries) * rows.size)
    found, distance = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))
    for start in range(0, len(queries), _QUERY_BLOCK):
        these = queries[start : start + _QUERY_BLOCK]
        with_ones = np.column_stack([these, np.ones(len(these), np.float32)])
        best = np.full((len(these), kept), np.inf, np.float32)
        index = np.zeros((len(these), kept), np.int64)
        for number, block in enumerate(blocks):
            keep_smallest(gaps_to(with_ones, block), number * _ROW_BLOCK, best, index)
        index.sort(axis=1)
        exact = np.linalg.norm(rows[index] - these[:, None].astype(np.float64), ord=power, axis=2)
        order = np.argsort(exact, axis=1, kind="stable")[:, :k]
        found[start : start + len(these)] = np.take_along_axis(index, order, axis=1)
        distance[start : start + len(these)] = np.take_along_axis(exact, order, axis=1)
    return found, distance


def _squared_gaps(queries: Design, columns: Design) -> Design:
    return queries @ columns


def _city_block_gaps(queries: Design, columns: Design) -> Design:
    gaps = np.zeros((len(queries), columns.shape[1]), np.float32)
    for query in range(len(queries)):
        for column in range(len(columns)):
            own = queries[query, column]
            for row in range(columns.shape[1]):
                gaps[query, row] += abs(own - columns[column, row])
    return gaps


def _keep_smallest(gaps: Design, first_row: int, best: Design, index: Integers) -> None:
    """Merge a block of gaps into each query's sorted list."""
    last = best.shape[1] - 1
    for query in range(len(gaps)):
        worst = best[query, last]
        # Most blocks hold nothing nearer, and this test of a whole block is vectorised.
        nearer = False
        for row in range(gaps.shape[1]):
            nearer |= gaps[query, row] < worst
        if not nearer:
            continue
        for row in range(gaps.shape[1]):
            gap = gaps[query, row]
            if gap < worst:
                place = last
                while place > 0 and best[query, place - 1] > gap:
                    best[query, place] = best[query, place - 1]
                    index[query, place] = index[query, place - 1]
                    place -= 1
                best[query, place] = gap
                index[query, place] = first_row + row
                worst = best[query, last]
