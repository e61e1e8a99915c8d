"""A typed column as numbers in the predictor matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.recipe.levels import level_index
from rarecast.recipe.predictor import Predictor
from rarecast.tables.column import Column
from rarecast.tables.words import as_text, map_distinct, tidy

__all__ = ["Coding", "UnseenLevel", "code_column", "stack"]


@dataclass(frozen=True)
class Coding:
    predictor: Predictor
    keys: tuple[tuple[str, ...], ...] = ()  # for each level, the folded cells that mean it
    blank_level: int | None = None  # in a column of ticks, a blank is a level


@dataclass(frozen=True)
class UnseenLevel:
    """A level that the study never saw. It is treated as missing."""

    column: str
    value: str
    count: int


def code_column(column: Column, coding: Coding) -> tuple[NDArray[np.float64], list[UnseenLevel]]:
    if coding.predictor.kind == "numeric":
        return column.values.to_numpy(), []
    index = level_index(column.values, list(coding.keys))
    unseen = []
    if index.null_count() > column.values.null_count():
        values = map_distinct(as_text(column.values.filter(index.is_null())), tidy).drop_nulls().alias("value")
        unseen = [UnseenLevel(coding.predictor.name, *found) for found in sorted(values.value_counts().iter_rows())]
    if coding.blank_level is not None:
        index = index.set(column.values.is_null(), coding.blank_level)
    return index.cast(float).to_numpy(), unseen


def stack(columns: list[NDArray[np.float64]], rows: int) -> NDArray[np.float64]:
    """Rows by predictors, each row contiguous. Copying in blocks keeps the work inside the processor's cache."""
    x = np.empty((rows, len(columns)))
    for start in range(0, rows, 8192):
        for place, column in enumerate(columns):
            x[start : start + 8192, place] = column[start : start + 8192]
    return x
