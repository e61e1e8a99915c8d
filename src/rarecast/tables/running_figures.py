"""Whether a row's cells are the sums, means or other summary statistics of the rows above it, beyond chance."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = ["SUMS_AND_MEANS", "UNLIKELY", "Agreement", "Floats", "RunningFigures", "agreement", "numbers_in"]

Floats = NDArray[np.float64]

# The first number of a cell such as "60.2 ± 14.1", "n = 300" or "37 (12%)".
_LEADING_NUMBER = re.compile(r"(?:[^\d=:]{1,12}[=:]\s*)?(-?\d[\d.,]*(?:[ \xa0']\d{3}[\d.,]*)*)\s*(%|$|[(±+])", re.ASCII)
UNLIKELY = 1e-6  # the chance below which a row is not a patient
_ROWS_FOR_SHARES = 20_000
_COMMON = 0.2  # a value that this share of the patients have is no sign of anything
# One row may sum one column and average the next. Other statistics each have a row to themselves.
SUMS_AND_MEANS = ("sum", "mean", "count")
_KINDS_OF_ROW = (SUMS_AND_MEANS, ("sd", "population_sd"), ("median", "sum", "count"), ("min",), ("max",))


def numbers_in(cells: pl.Series) -> Floats:
    """Convert cells to numbers as a spreadsheet would add them up, with NaN for all that are not plain numbers."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return np.full(len(cells), np.nan)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = cells.str.strip_chars(" %").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    return np.where(np.abs(values) < 1e100, values, np.nan)


@dataclass(frozen=True)
class RunningFigures:
    """A column's count, sum, sum of squares and range so far, with its most recent values."""

    values: Floats  # without blanks
    filled: int  # non-empty cells, including text
    count: int
    total: float
    squares: float
    low: float
    high: float

    @classmethod
    def of(cls, numbers: Floats, filled: int) -> Self:
        values = numbers[~np.isnan(numbers)]
        low, high = values.min(initial=math.inf), values.max(initial=-math.inf)
        return cls(values, filled, len(values), values.sum(), np.square(values).sum(), low, high)

    def followed_by(self, later: Self) -> Self:
        return type(self)(
            np.concatenate([self.values, later.values])[-_ROWS_FOR_SHARES:],
            self.filled + later.filled,
            self.count + later.count,
            self.total + later.total,
            self.squares + later.squares,
            min(self.low, later.low),
            max(self.high, later.high),
        )

    @cached_property
    def figures(self) -> dict[str, float]:
        if not self.count:
            return {"count": self.filled}
        mean = self.total / self.count
        spread = max(self.squares - self.total * mean, 0)
        figures = {"sum": self.total, "mean": mean, "count": self.count, "min": self.low, "max": self.high}
        figures |= {"sd": math.sqrt(spread / max(self.count - 1, 1)), "population_sd": math.sqrt(spread / self.count)}
        if len(self.values) == self.count:
            figures["median"] = float(np.median(self.values))
        return figures

    def chance_of(self, value: float, tolerance: float) -> float:
        """Roughly how likely a patient is to have this value."""
        values = self.values[-_ROWS_FOR_SHARES:]
        unseen = 1 / (min(self.filled, _ROWS_FOR_SHARES) + 1)
        if value > self.high + tolerance and value > 1.5 * self.high:
            return unseen**2
        return unseen * (1 + np.count_nonzero(np.abs(values - value) <= tolerance))


@dataclass(frozen=True)
class Agreement:
    matches: int = 0  # cells that equal their column's statistic, at a value that few patients have
    misses: int = 0
    chance: float = 1.0  # that a patient would match as well
    is_possible: bool = False  # the cells equal their columns' statistics, even if only by chance

    @property
    def holds(self) -> bool:
        """Whether enough cells agree. A few may hold a percentage, or a total that was not brought up to date."""
        return self.matches > 0 and self.matches >= 2 * self.misses


def agreement(
    row: Mapping[str, str],
    group: Mapping[str, RunningFigures],
    patients: Mapping[str, RunningFigures],
    *,
    kinds: Sequence[Sequence[str]] = _KINDS_OF_ROW,
) -> Agreement:
    """Measure how well the row's cells match the sums or means of `group`. Chance is judged from `patients`."""
    readings = {name: _readings(cell) for name, cell in row.items() if name in group}
    best, is_possible = Agreement(), False
    for kind in kinds:
        equals, matches, misses, chance = 0, 0, 0, 1.0
        for name, ways in readings.items():
            tally = group[name]
            figures = [tally.figures[each] for each in kind if each in tally.figures]
            equal = [way for way in ways if any(abs(way[0] - figure) <= way[1] for figure in figures)]
            if not equal:
                if ways and tally.count and not _continues_a_serial(ways[0][0], tally):
                    misses += 1
            elif not _continues_a_serial(equal[0][0], tally):
                equals += 1
                own = patients[name].chance_of(*equal[0])
                if own <= _COMMON:
                    matches, chance = matches + 1, chance * own
        found = Agreement(matches, misses, chance)
        is_possible = is_possible or (equals >= 2 and not misses)
        if found.holds and found.chance < best.chance:
            best = found
    return replace(best, is_possible=is_possible or best.holds)


def _continues_a_serial(value: float, tally: RunningFigures) -> bool:
    """Whether the value is the next serial number, which may well equal the count of the rows above."""
    return len(tally.values) > 1 and value - 1 == tally.values[-1] == tally.values[-2] + 1


def _readings(cell: str) -> list[tuple[float, float]]:
    """List the numbers that the cell could mean, each with how far it may have been rounded."""
    if not (found := _LEADING_NUMBER.match(cell[:60])):
        return []
    digits, readings = re.sub(r"[ \xa0']", "", found[1]), []
    for decimal, thousands in (".,", ",."):
        whole, _, fraction = digits.partition(decimal)
        if not re.fullmatch(rf"-?\d+|-?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+", whole) or fraction.strip("0123456789"):
            continue
        value = float(f"{whole.replace(thousands, '')}.{fraction}")
        tolerance = 0.5 / 10 ** min(len(fraction), 6) + 1e-9 * abs(value)
        readings.append((value, tolerance))
        if found[2] == "%":
            readings.append((value / 100, tolerance / 100))
    return readings
