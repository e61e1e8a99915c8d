"""A typed column as numbers in the predictor matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.recipe.documents import Documents, documents_of
from rarecast.recipe.levels import level_index
from rarecast.recipe.predictor import Predictor
from rarecast.recipe.words import MOST_CHARACTERS, Rules
from rarecast.tables.cells import as_text, map_distinct, quoted, tidy
from rarecast.tables.column import TypedColumn

__all__ = ["Coding", "UnseenLevel", "code_column", "code_words", "stack", "too_long", "unseen_levels"]


@dataclass(frozen=True)
class Coding:
    predictor: Predictor
    keys: tuple[tuple[str, ...], ...] = ()  # for each level, the folded cells that mean it
    blank_level: int | None = None  # in a column of ticks, a blank is a level
    other_level: int | None = None  # the pool of rare levels, which takes every value that `keys` does not have
    starts: tuple[float, ...] = ()  # where the levels are whole numbers, the lowest number in each level
    rules: Rules = ()  # for text and codes, how a cell is split into words
    ignored: tuple[int, ...] = ()  # the hashes of words that no model may use: names, and those that state the outcome
    unshown: tuple[int, ...] = ()  # the hashes of words that may be names, which a model uses but nothing shows


@dataclass(frozen=True)
class UnseenLevel:
    """A value that is not among the model's levels."""

    column: str
    value: str
    count: int
    counts_as: str | None = None  # a level; None if it is treated as missing

    def warning(self, rows: str) -> str:
        """Tell the user of this level. `rows` says how many have it, such as "3 rows"."""
        treatment = "is treated as missing" if self.counts_as is None else f'counts as "{self.counts_as}"'
        return f'"{self.column}" is {quoted(self.value)} in {rows}. That level is new, so it {treatment}.'


def code_column(column: TypedColumn, coding: Coding) -> tuple[NDArray[np.float64], pl.Series | None]:
    """Code a column for the predictor matrix. Also give the indices of the rows with an unseen level, or None."""
    if coding.predictor.kind == "numeric":
        return column.values.to_numpy(), None
    index, unseen = level_index(column.values, list(coding.keys)), None
    if index.null_count() > column.values.null_count():
        unseen = (index.is_null() & column.values.is_not_null()).arg_true()
        if coding.starts:
            nearest = np.searchsorted(coding.starts, column.values.gather(unseen).to_numpy(), side="right") - 1
            index = index.scatter(unseen, np.maximum(nearest, 0))
        elif coding.other_level is not None:
            index = index.scatter(unseen, coding.other_level)
    if coding.blank_level is not None:
        index = index.set(column.values.is_null(), coding.blank_level)
    return index.cast(float).to_numpy(), unseen


def code_words(column: TypedColumn, coding: Coding) -> tuple[NDArray[np.float64], Documents]:
    """Code a column of text or codes for the predictor matrix. Also give the documents that its values stand for."""
    kind: Literal["text", "code"] = "text" if coding.predictor.kind == "text" else "code"
    keys, documents = documents_of(as_text(column.values), kind, coding.rules)
    return keys, documents.ignoring(coding.ignored)


def too_long(column: TypedColumn) -> pl.Series:
    """Flag the cells of text or codes whose ends are not read."""
    return (as_text(column.values).str.len_chars() > MOST_CHARACTERS).fill_null(False)


def unseen_levels(cells: pl.Series, coded: NDArray[np.float64], predictor: Predictor) -> list[UnseenLevel]:
    """Count each unseen value in `cells`, and record the level that it was given, from its code in `coded`."""
    found = pl.DataFrame({"value": map_distinct(as_text(cells), tidy), "code": pl.Series(coded, nan_to_null=True)})
    counts = found.group_by("value").agg(pl.len(), pl.col("code").first()).sort("value")
    return [
        UnseenLevel(predictor.name, value, count, None if code is None else predictor.levels[int(code)])
        for value, count, code in counts.iter_rows()
    ]


def stack(columns: list[NDArray[np.float64]], rows: int) -> NDArray[np.float64]:
    """Stack columns into a matrix of rows by predictors. Copying in blocks keeps the work in the processor's cache."""
    x = np.empty((rows, len(columns)))
    for start in range(0, rows, 8192):
        for place, column in enumerate(columns):
            x[start : start + 8192, place] = column[start : start + 8192]
    return x
