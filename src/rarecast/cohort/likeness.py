"""Tests whether the rows that share a key are one patient, from how alike they are in the other columns.

Rows that share a key are compared with rows of neighbouring keys. A column in which even those are alike follows the
key's order, as an age group follows age or as any column does in a sorted file, and gives no evidence.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.tables import vocabulary
from rarecast.tables.cells import name_words

__all__ = ["Likeness", "SharedKey", "is_demographic"]

_MOST_COLUMNS = 40
_MOST_PAIRS = 2000
_CONSTANT, _VARIES = 0.8, 0.4  # on a scale from 0, as different as strangers, to 1, the same
_STANDARD_ERRORS = 4
_MOST_ROWS_EACH = 50  # rows a patient, unless constant age or sex confirms the key


@dataclass(frozen=True)
class SharedKey:
    is_patient: bool | None  # None if the columns do not show
    constant: list[str]  # the columns that hardly differ within a key, the most constant first
    is_exact: bool = False  # the most constant ones do not differ at all, so no two patients share a key


def is_demographic(name: str) -> bool:
    return any(pattern.fullmatch(name_words(name)) for pattern in (vocabulary.AGE, vocabulary.SEX))


class Likeness:
    def __init__(self, columns: Mapping[str, pl.Series], outcomes: Collection[str]) -> None:
        """`outcomes` are the columns that the outcome is read from."""
        self._columns, self._outcomes = columns, outcomes

    def of(self, name: str, keys: pl.Series) -> SharedKey:
        """Test whether rows with equal `keys` are one patient. The keys come from the column `name`."""
        same, neighbours = _pairs(keys)
        strangers = np.stack([neighbours[0], np.random.default_rng(0).permutation(neighbours[1])])
        scores, sure, constant = {}, {}, []
        for other, (values, is_measure) in self._compared.items():
            within, between, apart = (_distances(values, pairs, is_measure) for pairs in (same, neighbours, strangers))
            if other == name or len(within) < 2 or len(between) < 5 or not between.std():
                continue
            if len(apart) and between.mean() < 0.6 * apart.mean():
                scores[other] = 0.0
                continue
            error = between.std() * np.sqrt(1 / len(within) + 1 / len(between)) / between.mean()
            score = 1 - within.mean() / between.mean()
            if score >= _CONSTANT and score >= _STANDARD_ERRORS * error:
                constant.append(other)
            scores[other] = float(score)
            if other in constant or error < 0.2:
                sure[other] = float(score)
        constant.sort(key=lambda each: -scores[each])
        rows_each = keys.count() / max(keys.drop_nulls().n_unique(), 1)
        is_exact = bool(constant) and min(scores[each] for each in constant[:2]) > 0.97
        return SharedKey(self._is_patient(sure, constant, len(scores), rows_each), constant, is_exact)

    def _is_patient(
        self, scores: dict[str, float], constant: list[str], compared: int, rows_each: float
    ) -> bool | None:
        """Decide from the likeness `scores` whether the key names patients, or give None if they do not show."""
        ages, sexes = (
            [name for name in scores if pattern.fullmatch(name_words(name))]
            for pattern in (vocabulary.AGE, vocabulary.SEX)
        )
        if set(ages) & set(constant):
            return True
        if sexes and max(scores[name] for name in sexes) < _VARIES:
            return False
        if rows_each <= _MOST_ROWS_EACH and set(self._outcomes) & set(constant):
            return True
        if ages and max(scores[name] for name in ages) < _VARIES:
            return False
        # A hospital or a district fixes a few columns too, but leaves most of them as different as ever.
        is_alike = max(len(constant), sum(score > 0.3 for score in scores.values()) / 1.5) >= max(2, compared / 3)
        return True if set(sexes) & set(constant) or (is_alike and rows_each <= _MOST_ROWS_EACH) else None

    @cached_property
    def _compared(self) -> dict[str, tuple[NDArray[np.float64], bool]]:
        """The columns to compare, as numbers, each with whether it is a quantity. Age, sex and outcome come first."""
        compared = {}
        for name in sorted(self._columns, key=lambda name: not (name in self._outcomes or is_demographic(name))):
            cells = self._columns[name]
            numbers = cells.to_physical().cast(pl.Float64, strict=False)
            if numbers.count() < 0.9 * cells.count():
                words = (cells.hash() % 2**52).cast(pl.Float64).set(cells.is_null(), None)
                compared[name] = words.to_numpy(), False
            elif len(sample := numbers.drop_nans().drop_nulls().gather_every(1 + numbers.count() // 2000)):
                low, high = np.quantile(sample.to_numpy(), [0.01, 0.99])
                if low < high:
                    compared[name] = np.clip(numbers.to_numpy(), low, high), True
            if len(compared) == _MOST_COLUMNS:
                break
        return compared


def _pairs(keys: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Draw pairs of rows that share a key, and pairs whose keys are next to each other in order."""
    rows = np.random.default_rng(0).permutation(keys.is_not_null().arg_true().to_numpy().astype(np.int64))
    rows = rows[keys.gather(rows).to_frame("key").select(pl.arg_sort_by("key", maintain_order=True)).to_series()]
    ordered = keys.gather(rows)
    is_same = (ordered.head(-1) == ordered.tail(-1)).to_numpy()
    same, neighbours = (
        np.stack([rows[chosen], rows[chosen + 1]])
        for places in (np.flatnonzero(is_same), np.flatnonzero(~is_same))
        for chosen in [places[:: 1 + len(places) // _MOST_PAIRS]]
    )
    return same, neighbours


def _distances(values: NDArray[np.float64], pairs: NDArray[np.int64], is_measure: bool) -> NDArray[np.float64]:
    gaps = np.abs(values[pairs[0]] - values[pairs[1]])
    gaps = gaps[~np.isnan(gaps)]
    return gaps if is_measure else np.sign(gaps)
