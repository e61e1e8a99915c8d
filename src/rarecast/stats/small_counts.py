"""Ways to give counts of patients so that none from 1 to under `below` is shown, or follows by subtraction."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["is_small", "merged_runs", "rounded_counts", "shown_totals"]

_SLACK = 1e-6  # a count that was worked back from a share is not exactly whole


def is_small(counts: ArrayLike, below: int) -> NDArray[np.bool_]:
    """Mark the counts that must be hidden. They may be means over repeats."""
    return (np.asarray(counts) > _SLACK) & (np.asarray(counts) < below - _SLACK) & (below > 1)


def merged_runs(table: NDArray, below: int) -> list[slice]:
    """Group adjacent rows of `table` into slices whose sums are not small. Small overall totals give one slice."""
    ends, held, left = [0], np.zeros(table.shape[1]), table.sum(axis=0, dtype=np.float64)
    for number, row in enumerate(table, 1):
        held, left = held + row, left - row
        if number == len(table) or not is_small([held, left], below).any():
            ends.append(number)
            held = np.zeros_like(held)
    return [slice(*pair) for pair in pairwise(ends)]


def shown_totals(totals: NDArray, below: int) -> NDArray[np.bool_]:
    """Mark the rows of running totals to show, starting with the first, so that no two differ by a small count."""
    shown, last = np.zeros(len(totals), np.bool_), totals[0]
    for number, row in enumerate(totals):
        if not is_small(np.abs(row - last), below).any():
            shown[number], last = True, row
    return shown


def rounded_counts(counts: NDArray, below: int) -> NDArray[np.float64]:
    """Round counts to multiples of `below`, but never down to 0. The largest absorbs the change in their total."""
    if below <= 1:
        return counts.astype(np.float64)
    parts = below * np.maximum(np.round(counts / below), counts > 0)
    largest = counts.argmax()
    parts[largest] = max(parts[largest] + counts.sum() - parts.sum(), below)
    return parts
