"""Recognises a column that only recodes another, as a spline's term, a logarithm or a band does.

Such columns add no variety to the rows, so an estimate of how many rows match by chance must not vary them apart.
"""

import numpy as np
from numpy.typing import NDArray

__all__ = ["recodings_of", "without_recodings"]

Floats = NDArray[np.float64]

_MOST_ROWS = 2000


def recodings_of(place: int, x: Floats) -> NDArray[np.bool_]:
    """Mark the columns of `x` that vary, and are a rising or a falling function of the column at `place`."""
    sample = x[:: 1 + len(x) // _MOST_ROWS]
    sample = sample[~np.isnan(sample[:, place])]
    steps = np.diff(sample[np.argsort(sample[:, place])], axis=0)
    is_one_way = (steps >= 0).all(axis=0) ^ (steps <= 0).all(axis=0)
    return is_one_way & (steps[steps[:, place] == 0] == 0).all(axis=0)


def without_recodings(columns: list[Floats]) -> list[Floats]:
    x = np.column_stack([each[:: 1 + len(each) // _MOST_ROWS] for each in columns])
    kept = np.ones(len(columns), bool)
    for place in range(len(columns)):
        if kept[place]:
            kept &= ~recodings_of(place, x)
            kept[place] = True
    return [each for each, is_kept in zip(columns, kept, strict=True) if is_kept]
