"""Choose which counts to hide, so that no small one is shown or can be found by subtraction."""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.small_counts import is_small

__all__ = ["hidden_rows"]


def hidden_rows(table: NDArray[np.int64], below: int, already: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
    """Mark the rows to hide whole, totals included, in a table whose column totals are known.

    A row with a small cell is hidden. Subtraction then gives each column's sum over the hidden rows, so the smallest
    other rows join them until none of those sums is small.
    """
    hidden = np.asarray(is_small(table, below).any(axis=1) | (False if already is None else already))
    while (exposed := is_small(table[hidden].sum(axis=0), below)).any():
        helpful = np.flatnonzero(~hidden & table[:, exposed].any(axis=1))
        if helpful.size == 0:
            return np.ones_like(hidden)
        hidden[helpful[table[helpful].sum(axis=1).argmin()]] = True
    return hidden
