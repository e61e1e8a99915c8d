"""Which cells are one level of a category, and the order of the levels."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import polars as pl

from rarecast.errors import InputError, nearest
from rarecast.tables.column import Column
from rarecast.tables.words import fold, number_text, quoted, tidy

__all__ = ["NO", "YES", "Level", "are_numbered", "find_level", "level_index", "levels_of"]

YES = frozenset({"yes", "y", "true"})
NO = frozenset({"no", "n", "false"})


@dataclass(frozen=True)
class Level:
    label: str
    keys: tuple[str, ...]  # the folded cells that mean this level
    rows: int
    spellings: tuple[str, ...] = ()


def _written(value: float | str) -> str:
    return value if isinstance(value, str) else number_text(value)


def levels_of(column: Column, name: str) -> list[Level]:
    """The levels that occur: in the declared order, or the order of their codes, or with the commonest first."""
    counts = sorted(column.values.drop_nulls().alias("value").value_counts().iter_rows())
    labels = {fold(code): label for code, label in column.value_labels.items()}
    cells = [(_written(value), fold(_written(value)), rows) for value, rows in counts]
    present = {key for _, key, _ in cells}
    answers = YES | NO if present <= YES | NO or {"yes", "no"} <= present else frozenset()  # in which Y is yes
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    keys: dict[str, list[str]] = defaultdict(list)
    for cell, key, rows in cells:
        label, yes_or_no = labels.get(key) or tidy(cell), key in answers
        level = str(key in YES) if yes_or_no else fold(label)
        spellings[level][label] += rows
        keys[level] += [key, fold(label), *(sorted(YES if key in YES else NO) if yes_or_no else [])]
        keys[level] += {"true": ["1"], "false": ["0"]}.get(key, []) if yes_or_no else []
    levels = [
        Level(seen.most_common(1)[0][0], tuple(dict.fromkeys(keys[level])), seen.total(), tuple(seen))
        for level, seen in spellings.items()
    ]
    if column.levels:
        return _in_declared_order(levels, column.levels, name)
    return levels if column.is_numbers or len(levels) < 2 else _in_usual_order(levels)


def are_numbered(levels: list[Level]) -> bool:
    """Such as "<5" and "5-10", or "2 urgent"."""
    return all(re.match(r"[<>=≤≥\[( ]*\d", level.label) for level in levels)


def find_level(levels: list[Level], text: str) -> Level | None:
    key = fold(text)
    return next((level for level in levels if key in level.keys), None)


def level_index(values: pl.Series, keys: list[tuple[str, ...]]) -> pl.Series:
    """Each value's place among the levels, or null."""
    places = {key: place for place, level in enumerate(keys) for key in level}
    distinct = values.unique().drop_nulls()
    found = pl.Series([places.get(fold(_written(value))) for value in distinct], dtype=pl.Int64)
    if distinct.is_empty():
        return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    if values.dtype == pl.String:  # several times faster than replacing text
        return found.gather(values.cast(pl.Enum(distinct)).to_physical())
    return values.replace_strict(distinct, found, default=None, return_dtype=pl.Int64)


def _in_declared_order(levels: list[Level], declared: tuple[str, ...], name: str) -> list[Level]:
    by_key = {key: level for level in levels for key in level.keys}
    ordered = dict.fromkeys(by_key[fold(text)] for text in declared if fold(text) in by_key)
    for level in levels:
        if level not in ordered:
            raise InputError(
                f'Column "{name}" has {quoted(level.label)} in {level.rows:,} rows, which is not among its `levels`. '
                f"{nearest(level.label, declared)} Add it there, or to `missing_values`."
            )
    return list(ordered)


def _in_usual_order(levels: list[Level]) -> list[Level]:
    def as_people_sort(level: Level) -> tuple[bool, bool, list[float | str]]:
        key = level.keys[0]
        parts = re.split(r"(\d+(?:\.\d+)?)", key.lstrip("<>=≤≥[( "))
        return not key.startswith(("<", "≤")), key[:1] in ">≥", [float(p) if i % 2 else p for i, p in enumerate(parts)]

    ordered = sorted(levels, key=as_people_sort)
    if are_numbered(levels):
        return ordered
    unexposed = [level for level in ordered if level.keys[0] in NO | {"negative", "absent"}]
    if len(levels) == 2 and not unexposed:
        return ordered
    reference = unexposed[0] if len(levels) == 2 else max(ordered, key=lambda level: level.rows)
    return [reference, *(level for level in ordered if level is not reference)]
