"""Finds the numbers in a column that are not measurements: codes for missing, and absurd values.

Each test asks whether a value stands apart from the column's own distribution, so none needs to know what is measured.
Callers pass the column's values sorted, without blanks.
"""

import math
import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rarecast.tables.cells import number_text

__all__ = ["missing_codes", "plausible_range", "second_unit"]

Floats = NDArray[np.float64]

_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|7{2,}|8{2,}|6{3,})(\.9+|\.8+)?|-?9\.9+")
_MANY_VALUES = 20  # different ones, from which a column has a shape to judge by
_FEWEST_ROWS = 20
_BELL = 3.5  # a median this many standard deviations above zero: the quantity does not come near zero


def missing_codes(values: Floats) -> list[float]:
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
        codes += [0.0] if _zero_is_code(measured) else []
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
    """Whether far more rows have this code than the values around it explain, even were it an instrument's limit."""
    if value < 77 or not _is_written_as_code(value):
        return False
    further, near, at, beyond = np.searchsorted(values, [0.81 * value, 0.9 * value, value, 1.1 * value])
    own = np.searchsorted(values, value, side="right") - at
    around = np.count_nonzero(np.abs(values[near:beyond] - value) > 0.003 * value)  # 998 is no neighbour of 999
    if value == values[-1] and value > 5 * _median(values) and own < at - np.searchsorted(values, value / 3):
        return False  # a long tail piles up at its limit
    decay = min((around + 1) / (near - further + 1), 0.8)
    return bool(own > 3 * (around + 1) * max(1, decay / (1 - decay)))


def _zero_is_code(values: Floats) -> bool:
    """Whether 0 stands in for a blank, in a quantity such as a body mass index that never comes near it."""
    if values[0] != 0:
        return False
    measured = values[np.searchsorted(values, 0, side="right") :]
    return len(measured) >= 0.7 * len(values) and _is_bell(measured) and measured[0] > _median(measured) / 4


def _median(values: Floats) -> float:
    return float(values[len(values) // 2])


def _is_bell(positive: Floats) -> bool:
    return _has_many_values(positive) and _median(positive) > _BELL * _spread(positive)


def _spread(values: Floats) -> float:
    """Estimate the standard deviation from the quartiles."""
    return float(values[3 * len(values) // 4] - values[len(values) // 4]) / 1.35


def _has_many_values(values: Floats) -> bool:
    return int(np.count_nonzero(np.diff(values[:: 1 + len(values) // 5000]))) >= _MANY_VALUES - 1


def plausible_range(values: Floats) -> tuple[float, float] | None:
    """Give round limits beyond which a value is absurd. A few of `values` may themselves lie beyond them.

    The upper limit is the highest value times the square of its ratio to the median, and at least twice that value. So
    troponin, whose tail spans powers of ten, has practically none. An age, which has no tail, gets just twice.
    """
    if len(values) < _FEWEST_ROWS or values[0] == values[-1]:
        return None
    negative, zeros = np.searchsorted(values, 0), np.searchsorted(values, 0, side="right")
    is_signed = negative > 0 and not _are_stray_negatives(values, int(negative))
    sizes = np.sort(np.abs(values[values != 0])) if is_signed else values[zeros:]
    if not len(sizes):
        return None
    few = min(max(3, len(sizes) // 100), (len(sizes) - 1) // 4)
    if is_signed:
        return -(high := _highest(sizes, few, at_most=np.inf)), high
    high = _highest(sizes, few, at_most=2 if _has_no_tail(sizes, few) else np.inf)
    if not _is_bell(sizes):
        return 0.0, high
    # Beside a bell, up to a twentieth of the rows can be in another unit. They lie close together, as a tail does not.
    more = max(few, len(sizes) // 20)
    wider = _highest(sizes, more, at_most=2 if _has_no_tail(sizes, more) else np.inf)
    if len(beyond := sizes[sizes > wider]) and _spread(beyond) < _median(beyond) / 2:
        high = wider
    median = _median(sizes)
    low = _rounded(median / _limit(median / sizes[more::-1], least=4, at_most=20), math.floor)
    return 0.0 if zeros > negative else low, high


def _highest(sizes: Floats, few: int, *, at_most: float) -> float:
    """Find the upper limit of the plausible, beyond which no more than `few` of the values lie."""
    median, least = _median(sizes), 2 if _has_many_values(sizes) else 10
    limit = _limit(sizes[len(sizes) - few - 1 :] / median, least=least, at_most=max(least, at_most))
    return _rounded(median * limit, math.ceil)


def _has_no_tail(positive: Floats, few: int) -> bool:
    """Whether the values lie evenly about a median that is well above zero, as ages do. A `few` at each end may not."""
    median, spread = _median(positive), _spread(positive)
    return bool(median > 1.8 * spread and positive[-1 - few] - median < 1.3 * (median - positive[few]))


def _limit(ratios: Floats, *, least: float, at_most: float = np.inf) -> float:
    """Find the first leap among rising ratios to the median, and give the limit that the ratio before it sets."""
    with np.errstate(over="ignore"):
        limits = np.minimum(ratios * np.clip(ratios**2, least, at_most), 1e100)
    leaps = np.flatnonzero(ratios[1:] > limits[:-1])
    return float(limits[leaps[0] if len(leaps) else -1])


def _are_stray_negatives(values: Floats, negative: int) -> bool:
    """Whether the few negative values are cut off from the rest, rather than being its tail."""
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
    """Find a round number between two separate bells of values, such as heights in metres and in centimetres."""
    sample = values[np.searchsorted(values, 0, side="right") :: 1 + len(values) // 5000]
    edge = len(sample) // 25
    if edge < 2:
        return None
    cut = edge + int(np.argmax(sample[edge : len(sample) - edge] / sample[edge - 1 : len(sample) - edge - 1]))
    lower, upper = sample[:cut], sample[cut:]
    if upper[0] < 2 * lower[-1] or min(len(np.unique(lower)), len(np.unique(upper))) < 8:
        return None
    # The same quantity in two units has two narrow spreads, far narrower than the gap between them.
    spreads = [math.log(part[3 * len(part) // 4] / part[len(part) // 4]) for part in (lower, upper)]
    if max(spreads) > min(0.8, math.log(_median(upper) / _median(lower)) / 5):
        return None
    return _rounded(math.sqrt(lower[-1] * upper[0]), round)
