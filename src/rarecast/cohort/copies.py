"""Finds rows that are copies or near-copies of one another, for tables in which no column names the patient.

A model that has seen one copy recognises the next, so copies must stay in one fold.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.matching import Matcher
from rarecast.cohort.recodings import without_recodings

__all__ = ["NearCopies", "as_one", "copies_of_rows", "near_copies", "patient_codes"]

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]

_LARGEST_GROUP = 0.1  # of the rows; with more, folds cannot be even


@dataclass(frozen=True)
class NearCopies:
    constant: list[int]  # the predictors in which near-copies agree
    groups: Codes | None  # None if those predictors do not tell the patients apart


def patient_codes(keys: pl.Series) -> Codes:
    """Number the patients from 0, in order of first appearance. A row without a key is a patient of its own."""
    rows = keys.to_frame("key").with_row_index("row")
    first = rows.select(pl.when(pl.col("key").is_null()).then("row").otherwise(pl.col("row").min().over("key")))
    return first.to_series().rank("dense").to_numpy().astype(np.int64) - 1


def near_copies(values: list[Floats], y: Codes, known: Codes | None) -> NearCopies | None:
    """Find near-copies with the same outcome that the `known` groups do not keep together, or give None.

    The rows that agree in every predictor that is constant among near-copies make a group. That may put strangers
    together, which does no harm.
    """
    matcher = Matcher(values, y)
    if (constant := matcher.constant_among_copies(known)) is None:
        return None
    if constant:
        groups = patient_codes(_hashes([values[place] for place in constant]))
        groups = groups if known is None else _joined(groups, known)
        if np.bincount(groups).max() <= _LARGEST_GROUP * len(y) and matcher.constant_among_copies(groups) is None:
            return NearCopies(constant, groups)
    return NearCopies(constant, None)


def _joined(first: Codes, second: Codes) -> Codes:
    """Merge two groupings, so that rows that are linked through either are in one group."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    return patient_codes(pl.Series(connected_components(links, directed=False)[1][first]))


def as_one(values: list[Floats]) -> Floats:
    """Number the combinations of these columns' values."""
    return patient_codes(_hashes(values)).astype(np.float64)


def _hashes(values: list[Floats]) -> pl.Series:
    return pl.DataFrame({str(place): column for place, column in enumerate(values)}).hash_rows()


def copies_of_rows(
    values: list[Floats], y: Codes, own_words: NDArray[np.bool_] | None = None
) -> tuple[int, Codes | None]:
    """Count duplicate rows. Also give codes that group identical rows, or None if chance explains the count.

    `own_words` flags the rows with a note so long and rare that no two patients would have it by chance.
    """
    hashes = _hashes(values)
    if hashes.n_unique() == len(y):
        return 0, None
    repeats = (
        ~pl.DataFrame({"x": hashes, "y": y}).select(pl.struct("x", "y").is_first_distinct()).to_series().to_numpy()
    )
    count = int(repeats.sum())
    rare = y == np.bincount(y).argmin()
    if count < 3 or (repeats.mean() < 0.005 and repeats[rare].mean() < 0.02):
        return count, None
    # Shuffling each column on its own shows how many copies the columns' variety gives by itself.
    times = min(1 + 20_000 // len(y), 20)  # one shuffle of a small table is too noisy
    free = without_recodings(values)
    apart = [] if own_words is None else [np.where(own_words, np.arange(len(y)), -1.0)]
    shuffled = [_hashes([*_shuffled(free, seed), *apart]) for seed in range(times)]
    for rows in (np.ones_like(rare), rare):
        seen, *by_chance = (int(rows.sum()) - each.filter(rows).n_unique() for each in (hashes, *shuffled))
        if seen > 5 * np.mean(by_chance) + 2:
            return count, patient_codes(hashes)
    return count, None


def _shuffled(values: list[Floats], seed: int) -> list[Floats]:
    """Shuffle each column on its own. Blanks stay put, since mostly blank rows are alike without being copies."""
    random, columns = np.random.default_rng(seed), [column.copy() for column in values]
    for column in columns:
        known = ~np.isnan(column)
        column[known] = random.permutation(column[known])
    return columns
