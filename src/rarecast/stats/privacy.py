"""Numbers that stand for a column's values in a shared file, and are no one patient's own."""

import math

import numpy as np
from numpy.typing import NDArray

__all__ = ["FEWEST_PATIENTS", "shown_range"]

FEWEST_PATIENTS = 5
"""A word or an exact value that fewer patients have is never shown."""


def shown_range(values: NDArray[np.float64]) -> tuple[float, float]:
    """The range of the values, widened to round numbers. NaN is a blank, and no values give (NaN, NaN).

    An end stays where it is only if it is a round number that several rows have. No end crosses zero.
    """
    known = values[np.isfinite(values)]
    if known.size == 0:
        return math.nan, math.nan
    return 0.0 - _round_top(-known), _round_top(known)


def _round_top(known: NDArray[np.float64]) -> float:
    top = float(known.max())
    step = _round_step((top - float(known.mean()) or abs(top) or 1.0) / 4)
    below = _tidy(math.floor(_tidy(top / step)) * step)
    # Being shared is not enough, since the rows may be the visits of one patient.
    is_round = top in (below, float(f"{top:.2g}"))
    if top == 0 or (is_round and np.count_nonzero(known == top) >= FEWEST_PATIENTS):
        return top
    return _tidy(below + step)


def _round_step(most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is at most the size of `most`."""
    power = 10.0 ** math.floor(math.log10(abs(most)))
    return power * max((each for each in (2, 5) if each * power <= abs(most)), default=1)


def _tidy(value: float) -> float:
    """Without the stray last digits of binary arithmetic."""
    return float(f"{value:.14g}")
