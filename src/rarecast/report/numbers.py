"""Formats numbers and lists for the reader. A formatted number keeps its unrounded values, for the workbook."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Self

from rarecast.stats.estimate import Estimate

__all__ = [
    "HIDDEN",
    "UNDEFINED_MARK",
    "Shown",
    "count",
    "count_or_hidden",
    "counted",
    "decimal",
    "estimate",
    "exact_percent",
    "listed",
    "metric",
    "metric_cells",
    "odds_ratio",
    "p_is",
    "p_value",
    "percent",
    "point_cells",
    "significant",
    "with_ci",
    "with_level",
]

HIDDEN = "hidden"
UNDEFINED_MARK = "–"
_SHARES = frozenset({"sensitivity", "specificity", "ppv", "npv", "accuracy"})
_PLACES = {"brier": 4, "log_loss": 4, "auroc": 3, "auprc": 3, "scaled_brier": 3, "f1": 3, "harrell_c": 3, "uno_c": 3}


class Shown(str):
    """A formatted number. `parts` has its unrounded values, keyed by workbook column suffix, such as "low"."""

    parts: Mapping[str, float | None]
    is_share: bool

    def __new__(cls, text: str, parts: Mapping[str, float | None], *, is_share: bool = False) -> Self:
        shown = super().__new__(cls, text)
        shown.parts, shown.is_share = parts, is_share
        return shown


Format = Callable[[float | None], Shown]


def decimal(value: float | None, places: int = 2) -> Shown:
    if value is None:
        return Shown(UNDEFINED_MARK, {"": None})
    text = f"{value:.2e}" if abs(value) >= 1e12 else f"{value:z,.{places}f}"
    return Shown(text.replace("-", "−"), {"": value})


def count(value: float | None) -> Shown:
    return decimal(value, 0)


def count_or_hidden(value: float | None) -> str:
    """Format a count, or say "hidden" where `hide_below` has made it None."""
    return HIDDEN if value is None else count(value)


def significant(value: float | None, digits: int = 3) -> Shown:
    """Round to significant digits, for a value of any size such as a measurement or an odds ratio."""
    if not value:
        return decimal(value, 0)
    size = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if not -6 <= size < 9:
        return Shown(f"{value:.{digits - 1}e}".replace("-", "−"), {"": value})
    return decimal(value, max(digits - 1 - size, 0))


def percent(share: float | None, places: int = 1) -> Shown:
    """Format a share, with more places where fewer would round it to 0% or 100%."""
    if share is None:
        return decimal(None)
    while share < 1 - 1e-6 and round(100 * share, places) == 100:
        places += 1
    text = significant(100 * share, 2) if 1e-6 < abs(share) < 0.01 and places else decimal(100 * share, places)
    return Shown(f"{text}%", {"": share}, is_share=True)


def exact_percent(share: float) -> str:
    """Format a share that the user gave as a percentage, without rounding it."""
    return f"{100 * share:g}%"


def p_value(p: float | None) -> Shown:
    if p is not None and p < 0.001:
        return Shown("<0.001", {"": p})
    return decimal(p, 3 if p is not None and p < 0.1 else 2)


def p_is(p: float | None) -> str:
    """Format a p-value for prose, as "p = 0.03"."""
    return "p undefined" if p is None else "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def estimate(found: Estimate, show: Format = decimal) -> Shown:
    """Format an estimate with its interval, as "0.81 (0.77 to 0.85)"."""
    point = show(found.estimate)
    has_interval = None not in (found.estimate, found.low, found.high)
    text = f"{point} ({show(found.low)} to {show(found.high)})" if has_interval else point
    return Shown(text, {"": found.estimate, "low": found.low, "high": found.high}, is_share=point.is_share)


def odds_ratio(found: Estimate) -> Shown:
    """Format an odds ratio with enough digits to tell it from its limits, and not as 1.00 (1.00 to 1.00)."""
    values = {found.estimate, found.low, found.high}
    digits = next((n for n in range(3, 6) if len({significant(each, n) for each in values}) == len(values)), 6)
    return estimate(found, partial(significant, digits=digits))


def metric(name: str, found: Estimate | float | None) -> Shown:
    """Format a metric by its name in results.json, so that it is rounded the same way wherever it appears."""
    show: Format = percent if name in _SHARES else partial(decimal, places=_PLACES.get(name, 2))
    return estimate(found, show) if isinstance(found, Estimate) else show(found)


def metric_cells(metrics: Mapping[str, Estimate], names: Iterable[str]) -> list[Shown]:
    """Format the named metrics, each with its interval."""
    return [metric(name, metrics[name]) for name in names]


def point_cells(metrics: Mapping[str, Estimate], names: Iterable[str]) -> list[Shown]:
    """Format the named metrics without their intervals."""
    return [metric(name, metrics[name].estimate) for name in names]


def with_level(label: str, level: str | None) -> str:
    return f"{label}: {level}" if level else label


def with_ci(shown: str) -> str:
    """Add "95% CI" to a formatted estimate's brackets, for use in prose."""
    return "undefined" if shown == UNDEFINED_MARK else shown.replace(" (", " (95% CI ", 1)


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{count(number)} {noun if count(number) == '1' else plural or noun + 's'}"


def listed(items: Iterable[str], most: int = 12) -> str:
    """Join names as "a, b and c", or past `most` as "a, b and 9 more". Names with commas get semicolons."""
    names = list(items)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) > 2 and any(", " in name for name in names):
        return f"{'; '.join(names[:-1])}; and {names[-1]}"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
