"""Whether a column can be a predictor, and as a number or as a category."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.errors import InputError, nearest
from rarecast.recipe.coding import Coding
from rarecast.recipe.levels import YES, Level, find_level, levels_of
from rarecast.recipe.predictor import Predictor
from rarecast.tables.column import BLANK, Column
from rarecast.tables.dates import LOOKS_LIKE_TIME, dates_from_numbers
from rarecast.tables.words import fold, number_text

__all__ = ["MAX_LEVELS", "codes_note", "coding_for", "merged_spellings", "suspected_missing_codes", "unusable"]

MAX_LEVELS = 10_000
_TICKS = YES | {"1", "x", "checked", "✓", "✔", "present"}
_NEGATIVE_CODES = [-1, -2, -3, -4, -5, -6, -7, -8, -9, -77, -88, -97, -98, -99, -888, -998, -999, -9999, -99999]
_POSITIVE_CODES = [77, 88, 97, 98, 99, 99.9, 777, 888, 997, 998, 999, 999.9, 7777, 8888, 9998, 9999, 99999, 999999]


def unusable(column: Column, name: str, distinct: int) -> tuple[str | None, bool]:
    """Why the column is set aside, if it is, and whether `keep` can overrule that."""
    values = column.values.drop_nulls()
    if values.is_empty():
        return "it has no values", False
    if column.is_dates:
        return "it holds dates; derive an age or a duration to use it", False
    if distinct == 1 and not _is_ticks(column):
        return "it has one value only" + (", besides blanks" if column.values.has_nulls() else ""), True
    if column.is_numbers and column.kind != "category":
        looks_like_dates = not column.kind and distinct > 2 and _are_dates_as_numbers(values, name)
        return "it seems to hold dates as numbers; declare its `kind` to use it" if looks_like_dates else None, True
    if distinct > MAX_LEVELS:
        return f"it has {distinct:,} different values, and a category can have {MAX_LEVELS:,}", False
    if column.is_numbers or column.kind == "text":
        return None if column.is_numbers else "it is declared as text", True
    sample = values.head(1000)
    if sample.str.contains(LOOKS_LIKE_TIME).all():
        return "it holds times of day", True
    is_phrases = not column.kind and sample.unique().str.contains(" ", literal=True).sum() > sample.n_unique() / 3
    most = max(50, min(len(values) / 5, 1000)) if is_phrases else MAX_LEVELS
    if distinct > min(most, max(15, len(values) / 2)):
        return f"it is free text ({distinct:,} different values)", True
    return None, True


def coding_for(column: Column, name: str, distinct: int, reference: str | None) -> tuple[Coding, list[Level]]:
    predictor = Predictor(name, "numeric", column.label or name, column.unit)
    if column.is_numbers and not _is_category(column, distinct):
        return Coding(predictor), []
    levels, ordered = levels_of(column, name), column.ordered
    if reference is not None:
        if not (first := find_level(levels, reference)):
            known = nearest(reference, (level.label for level in levels))
            raise InputError(f'Column "{name}" never has its `reference`, "{reference}". {known}')
        levels, ordered = [first, *(level for level in levels if level is not first)], ordered and first is levels[0]
    is_ticks = distinct == 1 and _is_ticks(column)
    if is_ticks:
        levels = [Level(BLANK, (), column.values.null_count()), *levels]
    predictor = replace(predictor, kind="category", levels=tuple(level.label for level in levels), ordered=ordered)
    return Coding(predictor, tuple(level.keys for level in levels), 0 if is_ticks else None), levels


def codes_note(name: str, values: NDArray[np.float64]) -> str | None:
    if re.search(r"[ _.-](?i:id|code)$|[a-z](ID|Id|Code)$", name) and not np.nansum(values % 1):
        return f'"{name}" is used as a number. If its numbers are codes, give it `kind = "category"`.'
    return None


def merged_spellings(name: str, levels: list[Level]) -> str | None:
    merged = [" / ".join(level.spellings[:4]) for level in levels if len(level.spellings) > 1]
    more = f" and {len(merged) - 5} more" if len(merged) > 5 else ""
    return f'In "{name}", these spellings were read as one level: {"; ".join(merged[:5])}{more}.' if merged else None


def suspected_missing_codes(values: NDArray[np.float64]) -> dict[str, int]:
    """Values such as -9 and 999 that lie well apart from all the others."""
    low, high = np.nanmin(values), np.nanmax(values)
    if low not in _NEGATIVE_CODES and high not in _POSITIVE_CODES:
        return {}
    found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    rest = found[~np.isin(found, _NEGATIVE_CODES + _POSITIVE_CODES)]
    if len(rest) < 2:
        return {}
    rows = dict(zip(found, counts, strict=True))
    # A scale such as base excess runs on through 0 and -1 and thins out.
    is_scale = rows.get(0, 0) >= rows.get(-1, 0) / 2 and -1 in rows and (-2 in rows or rest[-1] <= 2)
    below = np.isin(found, _NEGATIVE_CODES) & (found < 3 * rest[0]) & (found < 0) & (not is_scale)
    above = np.isin(found, _POSITIVE_CODES) & (found > 1.5 * rest[-1]) & (found > np.median(found) * 2)
    return {
        number_text(float(code)): int(n) for code, n in zip(found[below | above], counts[below | above], strict=True)
    }


def _are_dates_as_numbers(values: pl.Series, name: str) -> bool:
    """A spreadsheet's count of days since 1900, or 20210403."""
    numbers = values.to_numpy()
    low, high = numbers.min(), numbers.max()
    if re.search(r"date|dob|birthday", name, re.IGNORECASE) and low >= 2_200 and high <= 60_000:
        return True
    if low >= 19_000_101 and high <= 21_001_231:
        return not dates_from_numbers(values).has_nulls()
    return bool(low >= 36_526 and high <= 50_000 and values.n_unique() >= 20)  # 2000 to 2036


def _is_ticks(column: Column) -> bool:
    """A box that is ticked or left blank."""
    first = column.as_words().drop_nulls()[0]
    return fold(first) in _TICKS and column.values.null_count() >= len(column.values) / 5


def _is_category(column: Column, distinct: int) -> bool:
    if column.kind:
        return column.kind != "numeric"
    if distinct <= 2:
        return distinct == 2 or _is_ticks(column)
    # Labels on a scale's ends only, such as 0 "none" and 10 "worst", do not make it a category.
    labelled = pl.Series(list(column.value_labels), dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    return len(labelled) > distinct / 2 and column.values.unique().is_in(labelled.to_list()).sum() > distinct / 2
