"""Finds the numbers in a column that are not measurements: codes for missing, and absurd values.

Each test asks whether a value stands apart from the column's own distribution, so the column's name is only a hint.
Callers pass the column's values sorted, without blanks.
"""

import math
import re
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from rarecast.tables import vocabulary
from rarecast.tables.cells import name_words, number_text

__all__ = ["missing_codes", "plausible_range", "second_unit"]

Floats = NDArray[np.float64]

_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|7{2,}|8{2,}|6{3,}|9{2,}0)(\.9+|\.8+)?|-?9\.9+")
_MANY_VALUES = 20  # distinct values that a column needs before its distribution is judged
_FEWEST_ROWS = 20
_NARROW = 0.08  # a spread on the log scale, as of temperature, sodium or height
_OLDEST = 130.0
_BELL = 3.5  # a median this many standard deviations above zero: the quantity does not come near zero


def missing_codes(values: Floats, name: str = "") -> list[float]:
    """Find values such as -9, 999, or 9 beside 0 and 1, that are written like codes and stand apart from the rest."""
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    distinct, counts = values[starts], np.diff(starts, append=len(values))
    if len(distinct) < 3 or len(values) < _FEWEST_ROWS / 2:
        return []
    codes = _low_codes(distinct, counts)
    rest = slice(len(codes), None)
    codes += _high_codes(distinct[rest], counts[rest])
    if len(distinct) >= _MANY_VALUES:
        commonest = np.flatnonzero(counts >= max(5, len(values) / 500))
        codes += [each for each in distinct[commonest].tolist() if _is_spike(each, values)]
        measured = values[~np.isin(values, codes)] if codes else values
        codes += [0.0] if _zero_is_code(measured, name) else []
    return sorted(set(codes))


def _is_written_as_code(value: float) -> bool:
    return bool(_CODE.fullmatch(number_text(value)))


def _run_of_codes(distinct: Floats) -> int:
    """Count the values written like codes at the start of `distinct`, leaving two values for the quantity itself."""
    most = min(len(distinct) - 2, 12)
    return next((place for place in range(most) if not _is_written_as_code(float(distinct[place]))), max(most, 0))


def _low_codes(distinct: Floats, counts: NDArray[np.int64]) -> list[float]:
    rows = dict(zip(distinct[:20].tolist(), counts[:20].tolist(), strict=True))
    # A scale such as a sedation score runs on through -1 and 0, and thins out.
    is_scale = -1 in rows and rows.get(0, 0) >= rows[-1] / 2 and (-2 in rows or distinct[-1] <= 4)
    for size in range(_run_of_codes(distinct), 0, -1):
        code, lowest = distinct[size - 1], distinct[size]
        if code >= 0 or (is_scale and lowest - code < 3):
            continue
        is_meant = lowest > 0 or code in (-1, -7, -8, -9) or counts[:size].sum() >= 3
        if code < 3 * min(lowest, -1) or (lowest >= 0 and is_meant):
            return distinct[:size].tolist()
    return []


def _high_codes(distinct: Floats, counts: NDArray[np.int64]) -> list[float]:
    codes: list[float] = []
    for size in range(_run_of_codes(distinct[::-1]), 0, -1):
        code, highest = distinct[-size], distinct[-size - 1]
        if code > 0 and code - highest > max(0.5 * (highest - distinct[0]), 0.25 * highest):
            codes, distinct, counts = distinct[-size:].tolist(), distinct[:-size], counts[:-size]
            break
    # Answers numbered from 0 or 1, then a gap, then 7, 8 or 9. The tail of a count has gaps too, but few rows.
    answers = distinct[distinct < 7]
    if distinct[-1] in (8, 9) and len(answers) >= 2 and answers[0] in (0, 1) and (np.diff(answers) == 1).all():
        beyond = distinct[len(answers) :]
        is_meant = len(answers) == 2 or counts[len(answers) :].sum() >= 3
        if is_meant and beyond[0] - answers[-1] >= 3 and (beyond % 1 == 0).all():
            codes += beyond.tolist()
    return codes


def _is_spike(value: float, values: Floats) -> bool:
    """Whether `value` is written like a missing code, and is too frequent for its neighbours or an assay's limit."""
    if not _is_written_as_code(value):
        return False
    reach = max(1.5, 0.025 * value)
    own, nearby = np.count_nonzero(values == value), np.diff(np.searchsorted(values, [value - reach, value + reach]))[0]
    is_at_an_end = min(np.count_nonzero(values < value), np.count_nonzero(values > value)) < len(values) / 100
    is_cap = value == values[-1] and value > 5 * _median(values) and own < np.count_nonzero(values > value / 3) - own
    if is_cap or (is_at_an_end and own >= 10 and nearby - own <= own / 20):
        return not is_cap  # a long tail piles up at its limit
    if value < 77:
        return False
    further, near, beyond = np.searchsorted(values, [0.81 * value, 0.9 * value, 1.1 * value])
    around = np.count_nonzero(np.abs(values[near:beyond] - value) > 0.003 * value)  # 998 is no neighbour of 999
    decay = min((around + 1) / (near - further + 1), 0.8)
    return bool(own > 3 * (around + 1) * max(1, decay / (1 - decay)))


def _zero_is_code(values: Floats, name: str) -> bool:
    """Whether 0 stands in for a blank, in a quantity that never comes near it. Many zeros may mean "none"."""
    if values[0] != 0 or not _has_many_values(measured := values[np.searchsorted(values, 0, side="right") :]):
        return False
    if vocabulary.NEVER_ZERO.fullmatch(name_words(name)):
        return measured[len(measured) // 100] > _median(measured) / 5
    return len(measured) >= 0.9 * len(values) and _is_bell(measured) and measured[0] > _median(measured) / 3


def _median(values: Floats) -> float:
    return float(values[len(values) // 2])


def _is_bell(positive: Floats) -> bool:
    return _has_many_values(positive) and _median(positive) > _BELL * _spread(positive)


def _spread(values: Floats) -> float:
    """Estimate the standard deviation from the quartiles."""
    return float(values[3 * len(values) // 4] - values[len(values) // 4]) / 1.35


def _has_many_values(values: Floats) -> bool:
    return int(np.count_nonzero(np.diff(values[:: 1 + len(values) // 5000]))) >= _MANY_VALUES - 1


def plausible_range(values: Floats, name: str = "") -> tuple[float, float] | None:
    """Give round limits beyond which a value is absurd, from sorted values. None if they are few or constant."""
    if len(values) < _FEWEST_ROWS or values[0] == values[-1]:
        return None
    negative, zeros = np.searchsorted(values, 0), np.searchsorted(values, 0, side="right")
    is_signed = negative > 0 and not _are_stray_negatives(values, int(negative))
    sizes = np.sort(np.abs(values[values != 0])) if is_signed else values[zeros:]
    if not len(sizes):
        return None
    median = _median(sizes)
    high = _rounded(median * _limit(sizes / median, has_shape=_has_many_values(sizes) or median > 10), math.ceil)
    if is_signed:
        return -high, high
    if vocabulary.AGE_IN_YEARS.fullmatch(name_words(name)) and 15 < sizes[int(0.85 * len(sizes))] <= 100:
        return 0.0, min(high, _OLDEST)
    if zeros > negative or not (_has_many_values(sizes) or median > 20) or sizes[len(sizes) // 100] < median / 4:
        return 0.0, high  # it may come as near to zero as it likes
    return _rounded(median / _limit(median / sizes[::-1], has_shape=True, least=4), math.floor), high


def _limit(ratios: Floats, *, has_shape: bool, least: float = 2) -> float:
    """Give the largest plausible ratio to the median, from sorted ratios, stopping at any leap in their upper tail.

    A leap is a doubling for a narrow quantity, and fivefold for most. For a skewed test it is twentyfold, or more where
    a log-normal tail would make such a leap once in 1,000 columns.
    """
    z = NormalDist().inv_cdf(1 - 1 / (len(ratios) + 10))
    width = math.log(ratios[int(0.9 * len(ratios))]) / 1.28
    few = min(max(3, len(ratios) // 100), (len(ratios) - 1) // 4)
    least = 10 if not has_shape else max(least, 2 if width < _NARROW else 5 if width < 0.3 else 20)
    # Up to a twentieth of the rows may be in another unit. Unlike a tail, they then lie close together.
    for count in (max(few, len(ratios) // 20), few):
        last = np.minimum(ratios[len(ratios) - count - 1 :], 1e15)
        limits = last * np.maximum(last ** (7 / z**2 / np.maximum(np.arange(count, -1, -1), 1)), least)
        place = next(iter(np.flatnonzero(last[1:] > limits[:-1])), count)
        if count - place <= few or _is_other_unit(ratios[: place - count], last[place + 1 :]):
            break
    return float(limits[place])


def _is_other_unit(lower: Floats, upper: Floats) -> bool:
    """Whether two sorted groups could be one quantity in two units: each is narrow compared with their ratio."""
    factor = _median(upper) / _median(lower)
    widest = max(_spread(part) / _median(part) for part in (lower, upper))
    return (factor > 9.5 or widest < _NARROW) and widest < min(0.6, math.log(factor) / 6)


def _are_stray_negatives(values: Floats, negative: int) -> bool:
    """Whether the first `negative` values, those below 0, are few and far from the rest, rather than a tail."""
    if negative > max(3, len(values) // 50):
        return False
    rest = values[negative:]
    return bool(rest[0] - values[negative - 1] > 2 * max(_spread(rest), 1 if (rest[:100] % 1 == 0).all() else 0))


def _rounded(limit: float, to_whole: Callable[[float], int]) -> float:
    """Round to two significant digits, in the direction that `to_whole` takes."""
    if limit <= 0:
        return 0.0
    step = 10.0 ** (math.floor(math.log10(limit)) - 1)
    return float(f"{to_whole(limit / step) * step:.2g}")


def second_unit(values: Floats) -> float | None:
    """Find a round cut-off between two clusters of sorted values that seem to be in different units, or None."""
    sample = values[np.searchsorted(values, 0, side="right") :: 1 + len(values) // 5000]
    edge = len(sample) // 25
    if edge < 2:
        return None
    cut = edge + int(np.argmax(np.diff(np.log(sample[edge - 1 : len(sample) - edge]))))
    lower, upper = sample[:cut], sample[cut:]
    if upper[0] < 2 * lower[-1] or min(len(np.unique(lower)), len(np.unique(upper))) < 8:
        return None
    return _rounded(math.sqrt(lower[-1] * upper[0]), round) if _is_other_unit(lower, upper) else None
