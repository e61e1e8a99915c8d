"""Any column as a few labelled groups of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.errors import InputError, nearest
from rarecast.tables.column import BLANK

__all__ = ["BLANK", "Groups", "column_of", "group_codes", "group_column", "value_label"]

MOST_LEVELS = 20
_MOST_UNCUT = 10  # a number with more distinct values is cut at its quartiles


@dataclass(frozen=True)
class Groups:
    codes: NDArray[np.int64]  # each row's index in `labels`
    labels: list[str]  # the last is always `BLANK`, which may have no rows
    note: str | None = None


def column_of(frame: pl.DataFrame, name: str, setting: str) -> pl.Series:
    if name not in frame.columns:
        raise InputError(f'{setting}: there is no column "{name}". {nearest(name, frame.columns)}')
    return frame[name]


def group_column(column: pl.Series) -> Groups:
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return _group_ordered(column.fill_nan(None) if column.dtype.is_float() else column)
    if not isinstance(column.dtype, pl.Enum):
        column = column.cast(pl.String)
        column = column.cast(pl.Enum(column.drop_nulls().unique().sort()))
    assert isinstance(column.dtype, pl.Enum)
    return group_codes(column.to_physical().cast(pl.Float64).to_numpy(), column.dtype.categories.to_list())


def group_codes(codes: NDArray[np.float64], levels: Sequence[str], *, keep_first: bool = False) -> Groups:
    """The levels that have rows, in their order. Past `MOST_LEVELS`, the rarest become one. NaN is a blank."""
    index = np.where(np.isnan(codes), len(levels), codes).astype(np.int64)
    sizes = np.bincount(index, minlength=len(levels) + 1)[:-1]
    kept, merged, note = np.flatnonzero(sizes), [], None
    if kept.size > MOST_LEVELS:
        if keep_first:
            sizes[kept[0]] = index.size
        others = kept.size - MOST_LEVELS + 1
        merged, note = (
            [f"({others:,} other levels)"],
            f"The {others:,} rarest of {kept.size:,} levels are shown as one.",
        )
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_LEVELS - 1])
    labels = [*(levels[level] for level in kept.tolist()), *merged, BLANK]
    recode = np.full(len(levels) + 1, kept.size)
    recode[kept], recode[-1] = np.arange(kept.size), len(labels) - 1
    return Groups(recode[index], labels, note)


def value_label(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _group_ordered(column: pl.Series) -> Groups:
    values = column.drop_nulls().sort()
    starts = values.unique(maintain_order=True)
    if len(starts) <= _MOST_UNCUT:
        labels, note = [value_label(value) for value in starts], None
    else:
        quartiles = values.gather([len(values) * quarter // 4 for quarter in range(4)]).unique(maintain_order=True)
        starts = quartiles if len(quartiles) > 1 else starts[:2]  # mostly one value: that, and the rest
        cuts = _cut_labels(starts[1:].to_list())
        between = [f"{low} to < {high}" for low, high in pairwise(cuts)]
        labels, note = [f"< {cuts[0]}", *between, f"≥ {cuts[-1]}"], "Cut at its quartiles; equal values stay together."
    codes = starts.search_sorted(column, side="right").cast(pl.Int64).to_numpy() - 1
    return Groups(np.where(column.is_null().to_numpy(), len(labels), codes), [*labels, BLANK], note)


def _cut_labels(cuts: list) -> list[str]:
    """Six digits, unless it takes more to tell the cuts apart."""
    short = [value_label(float(f"{cut:.6g}") if isinstance(cut, float) and abs(cut) < 1e6 else cut) for cut in cuts]
    return short if len(set(short)) == len(short) else [str(cut) for cut in cuts]
