"""Tests whether a column's values were assigned, as serial and record numbers are, rather than measured."""

import math
import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = ["are_whole", "counts_on", "is_serial", "may_number_patients", "numbers_each_row"]

Floats = NDArray[np.float64]


def are_whole(sample: Floats) -> bool:
    """Whether these are whole numbers, perhaps with a suffix that counts visits, as in 17.1 and 17.2."""
    suffixes = np.sort(np.unique((sample % 1).round(4), return_counts=True)[1])
    return bool(suffixes[-6:].sum() >= 0.85 * len(sample) and (np.abs(sample) >= 1).mean() > 0.9)


def counts_on(numbers: Floats) -> bool:
    """Whether the numbers rise by 1 a row, with at most three breaks, as row numbers do and days of stay do not."""
    return len(numbers) >= 50 and int(np.count_nonzero(np.diff(numbers) != 1)) <= 3


def is_serial(sample: pl.Series) -> bool:
    """Whether the values are serial numbers with one prefix, like P0012, or hexadecimal hashes."""
    if not re.fullmatch(r"\D{1,10}\d{3,}|[0-9a-fA-F-]{16,}", sample[0]):
        return False
    letters = sample.str.extract(r"^(\D{1,10})\d+$")
    return (not letters.has_nulls() and letters.n_unique() == 1) or sample.str.contains(r"^[0-9a-fA-F-]{16,}$").all()


def numbers_each_row(numbers: Floats) -> bool:
    """Whether these integers look like record numbers, not measurements."""
    distinct = np.unique(numbers)
    rows, repeats = len(numbers), len(numbers) - len(distinct)
    if rows < 10 or repeats > rows / 4:
        return False
    if _are_long(distinct) or (
        rows >= 30 and (np.diff(numbers) > 0).mean() >= (0.85 if np.median(distinct) >= 1e5 else 1)
    ):
        return True
    # Measurements this close together would have coincided more often.
    room = rows * max(_usual_gap(distinct), 1) / math.log(2)
    by_chance = rows + room * math.expm1(-rows / room)
    return by_chance > 12 and repeats < min(by_chance / 2, by_chance - 3 * math.sqrt(by_chance))


def may_number_patients(numbers: Floats) -> bool:
    """Whether repeating integers could be patient numbers, rather than a baseline measurement repeated each visit."""
    distinct = np.unique(numbers)
    is_sorted = bool((np.diff(numbers) >= 0).all())
    return is_sorted or _usual_gap(distinct) <= 3 or _is_flat(distinct) or bool(np.median(distinct) >= 1e5)


def _usual_gap(distinct: Floats) -> float:
    return float(np.median(np.diff(distinct)))


def _is_flat(distinct: Floats) -> bool:
    """Whether the values are evenly spread between their ends, where a measurement would thin out."""
    lowest, low, high, highest = np.quantile(distinct, [0.01, 0.25, 0.75, 0.99])
    return bool(high - low > 0.41 * (highest - lowest))


def _are_long(distinct: Floats) -> bool:
    """Whether sorted unique values look like national, phone or record numbers, rather than large counts or costs."""
    low, middle, high = np.quantile(distinct, [0.1, 0.5, 0.9])
    if middle < 1e4 or (distinct % 10 == 0).mean() > 0.5:
        return False
    is_bell = 0.75 < (high - middle) / (middle - low) < 1.33 and not _is_flat(distinct) and high > 1.1 * low
    has_one_length = low >= 1e5 and int(math.log10(low)) == int(math.log10(high))
    return (len(distinct) >= 30 and _is_flat(distinct)) or middle >= 1e9 or (has_one_length and not is_bell)
