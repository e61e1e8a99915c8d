"""Round the numbers that describe a column in a shared file, so that none is one patient's own value.

NaN is a blank. Being shared by several rows never excuses a value from rounding, since the rows may be the visits of
one patient.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "FEWEST_PATIENTS",
    "FEWEST_PATIENTS_A_TERM",
    "inner_range",
    "is_scant",
    "round_between",
    "rounded",
    "shown_quantiles",
    "shown_range",
]

Floats = NDArray[np.float64]

FEWEST_PATIENTS_A_TERM = 10  # for a word, a part of one or a code to enter a model
FEWEST_PATIENTS = 5
"""A word or an exact value that fewer patients have is never shown."""

_ROWS_FOR_A_CENTRE = 2000


def shown_range(values: Floats) -> tuple[float, float]:
    """Widen the range of the values to round numbers. No values give (NaN, NaN).

    An end stays where it is only if it is a round number that several rows have. No end crosses zero.
    """
    known = values[np.isfinite(values)]
    if known.size == 0:
        return math.nan, math.nan
    return 0.0 - _around_the_top(-known)[1], _around_the_top(known)[1]


def inner_range(values: Floats) -> tuple[float, float]:
    """Find a round range within that of the values, with several rows at or beyond each end.

    Too few values give one rough number for both ends, and none give (NaN, NaN).
    """
    known = values[np.isfinite(values)]
    if known.size == 0:
        return math.nan, math.nan
    if known.size >= 2 * FEWEST_PATIENTS - 1:
        low, high = 0.0 - _inner_top(-known), _inner_top(known)
        if low <= high:
            return low, high
    middle = float(rounded(np.median(known), np.ptp(known), digits=2))
    return middle, middle


def shown_quantiles(values: Floats, quantiles: ArrayLike) -> Floats:
    """Round quantiles of these values for showing, and hold them within `inner_range`."""
    known = values[np.isfinite(values)]
    return np.clip(rounded(quantiles, known.std()), *inner_range(known))


def rounded(values: ArrayLike, spread: ArrayLike, *, digits: int = 3) -> Floats:
    """Round each value to `digits` digits of the spread, or of its own size where that is the smaller."""
    size = np.abs(np.asarray(values, np.float64))
    scale = np.where(np.asarray(spread) > 0, np.minimum(size, spread), size)
    return _at_place(values, _first_place(scale) - digits + 1)


def round_between(low: ArrayLike, high: ArrayLike) -> Floats:
    """Find a round number in the middle half of each gap from `low` to `high`, so that it reveals neither end."""
    start = np.asarray(low, np.float64)
    half = (np.asarray(high, np.float64) - start) / 2
    return _at_place(start + half, _first_place(half))


def is_scant(known: Floats) -> bool:
    """Say whether the mean and standard deviation of `known`, which has no blanks, would reveal individual values.

    They would if there are few values, or if all but a few are the same.
    """
    if known.size < FEWEST_PATIENTS:
        return known.size > 0
    usual = np.median(known[: 2 * FEWEST_PATIENTS - 1])  # if all but a few are the same, most of these are
    return bool(0 < np.count_nonzero(known != usual) < FEWEST_PATIENTS)


def _around_the_top(known: Floats) -> tuple[float, float]:
    """Find round numbers just below and just above the maximum. If the maximum is safe to show, return it twice."""
    top = float(known.max())
    centre = float(np.median(known[:: 1 + known.size // _ROWS_FOR_A_CENTRE]))
    step = _round_step((top - centre or abs(top) or 1.0) / 4)
    steps = _tidy(top / step)
    is_round = steps.is_integer() or top == float(f"{top:.2g}")
    if top == 0 or (is_round and np.count_nonzero(known == top) >= FEWEST_PATIENTS):
        return top, top
    return _tidy((math.ceil(steps) - 1) * step), _tidy((math.floor(steps) + 1) * step)


def _inner_top(known: Floats) -> float:
    top, several = known.max(), np.partition(known, -FEWEST_PATIENTS)[-FEWEST_PATIENTS]
    near = float(rounded(several, known.std()))
    return near if max(several, near) < top else _around_the_top(known)[0]


def _round_step(most: float) -> float:
    """Find the largest of 1, 2 or 5 times a power of ten that is at most `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return power * max((each for each in (2, 5) if each * power <= most), default=1)


def _first_place(size: Floats) -> Floats:
    """Find the power of ten of each number's leading digit: 2 for 345."""
    return np.floor(np.log10(np.where(size > 0, size, 1.0))).clip(-290, 290)


def _at_place(values: ArrayLike, place: Floats) -> Floats:
    """Round to multiples of 10 ** `place`. Negative powers of ten are inexact, so only positive ones are used."""
    up, down = 10.0 ** np.maximum(-place, 0), 10.0 ** np.maximum(place, 0)
    return np.round(np.asarray(values, np.float64) * up / down) * down / up + 0.0


def _tidy(value: float) -> float:
    """Drop the stray last digits of binary arithmetic."""
    return float(f"{value:.14g}") + 0.0
