"""Which cells are one level of a category, and the order of the levels."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import polars as pl

from rarecast.errors import InputError, nearest
from rarecast.recipe.synonyms import merged_keys, place_of
from rarecast.tables.cells import fold, quoted, tidy, value_text
from rarecast.tables.column import TypedColumn
from rarecast.tables.vocabulary import UNEXPOSED

__all__ = ["Level", "are_numbered", "find_level", "level_index", "levels_of"]

_MOST_RESPELLED = 6  # levels; among more, "1" or "m" could be anything


@dataclass(frozen=True)
class Level:
    label: str
    keys: tuple[str, ...]  # the folded cells that mean this level
    rows: int
    spellings: tuple[str, ...] = ()


def levels_of(column: TypedColumn, name: str) -> list[Level]:
    """List the levels that occur: in the declared order, or that of their codes, or with the commonest first."""
    counts = sorted(column.values.drop_nulls().alias("value").value_counts().iter_rows())
    labels = {fold(code): label for code, label in column.value_labels.items()}
    cells = [(value_text(value), fold(value_text(value)), rows) for value, rows in counts]
    merged = merged_keys({fold(labels.get(key, key)) for _, key, _ in cells})
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    keys: dict[str, list[str]] = defaultdict(list)
    for cell, key, rows in cells:
        label = labels.get(key) or tidy(cell)
        level = merged.get(fold(label), fold(label))
        spellings[level][label] += rows
        keys[level] += [key, fold(label)]
    levels = [
        Level(_label_of(seen), tuple(dict.fromkeys(keys[level])), seen.total(), tuple(seen))
        for level, seen in spellings.items()
    ]
    if column.levels:
        return _in_declared_order(levels, column.levels, name)
    return levels if column.is_numbers or len(levels) < 2 else _in_usual_order(levels)


def _label_of(spellings: Counter[str]) -> str:
    """Choose a level's label: its commonest spelling, and a word rather than an initial or a code."""
    return max(spellings, key=lambda label: (len(label) > 1, spellings[label]))


def are_numbered(levels: list[Level]) -> bool:
    """Whether every level starts with a number, as "<5", "5-10" and "2 urgent" do."""
    return all(re.match(r"[<>=≤≥\[( ]*\d", level.label) for level in levels)


def find_level(levels: list[Level], text: str) -> Level | None:
    place = level_index(pl.Series([text]), [level.keys for level in levels]).item()
    return None if place is None else levels[place]


def level_index(values: pl.Series, keys: list[tuple[str, ...]]) -> pl.Series:
    """Give the index of each value's level, or null. `keys` lists each level's spellings, after `fold`."""
    places = {key: place for place, level in enumerate(keys) for key in level}
    distinct = values.unique().drop_nulls()
    folded = [fold(value_text(value)) for value in distinct]
    few = keys if len(keys) <= _MOST_RESPELLED else []
    found = pl.Series([places[key] if key in places else place_of(key, few) for key in folded], dtype=pl.Int64)
    if distinct.is_empty():
        return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    if values.dtype == pl.String:  # several times faster than replacing text
        return found.gather(values.cast(pl.Enum(distinct)).to_physical())
    return values.replace_strict(distinct, found, default=None, return_dtype=pl.Int64)


def _in_declared_order(levels: list[Level], declared: tuple[str, ...], name: str) -> list[Level]:
    places = level_index(pl.Series(declared), [level.keys for level in levels]).drop_nulls()
    ordered = dict.fromkeys(levels[place] for place in places)
    for level in levels:
        if level not in ordered:
            raise InputError(
                f'Column "{name}" has {quoted(level.label)} in {level.rows:,} rows, which is not among its `levels`. '
                f"{nearest(level.label, declared)} Add it there, or to `missing_values`.",
                setting=f"columns.{name}.levels",
                column=name,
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
    unexposed = [level for level in ordered if UNEXPOSED & set(level.keys)]
    if len(levels) == 2 and not unexposed:
        return ordered
    reference = unexposed[0] if len(levels) == 2 else max(ordered, key=lambda level: level.rows)
    return [reference, *(level for level in ordered if level is not reference)]
