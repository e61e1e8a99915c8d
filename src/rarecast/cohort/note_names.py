"""Finds the words of a column of notes that are people's names. No outcome is used.

A sure name is left out of the model. A doubtful one, such as Parkinson, is used but never shown. Only words that are
common enough to enter a model are judged, since the hash of a rare name could be guessed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.text_columns import is_personal, is_written
from rarecast.recipe import hashing
from rarecast.recipe.columns import Columns
from rarecast.recipe.documents import BLANK_WORD, Documents, documents_of
from rarecast.recipe.shown_words import patients_with
from rarecast.recipe.words import MOST_CHARACTERS, NEGATED, TEXT_RULES
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM
from rarecast.tables import words_names as lists
from rarecast.tables.cells import name_words

__all__ = ["Names", "find_names", "name_columns"]

Floats = NDArray[np.float64]

_MOSTLY, _OFTEN, _NEARLY_ALWAYS = 0.5, 0.2, 0.9  # shares of a word's uses
_GERMAN_SHARE = 0.03  # of all the words, for its commonest ones
_CELLS_AT_A_TIME = 30_000

_WORD = r"[\p{L}\p{M}]+"
_CAPITALISED = r"\p{Lu}\p{Ll}[\p{L}\p{M}]*"
_CUE = "|".join(sorted([*lists.TITLES, *lists.CUES], key=len, reverse=True))
_CUES = rf"(?i:(?:^|\P{{L}})(?:(?:{_CUE})(?:[.:]? +|[.:]))+)"
_CUED = rf"{_CUES}(?:\p{{L}}\. *)*({_WORD})(?:(?: \p{{L}}\.)?[ '’-]({_WORD}))?"  # initials may stand between


@dataclass(frozen=True)
class Names:
    """The hashes of the words that are names, and of those that may be."""

    sure: frozenset[int] = frozenset()
    doubtful: frozenset[int] = frozenset()


def name_columns(columns: Columns) -> list[str]:
    """List the table's columns that hold the names of patients, relatives or staff."""
    found = []
    for name in columns.table.columns:
        column, words = columns.unchecked(name), name_words(name)
        if column.values.dtype != pl.String or lists.NAME_OF_A_THING.search(words):
            continue
        is_named = lists.NAME_COLUMN.fullmatch(words)
        if is_named or (is_written(column, name, column.values.n_unique()) and is_personal(column, name)):
            found.append(name)
    return found


def find_names(
    notes: pl.Series, keys: Floats, documents: Documents, patient: NDArray[np.int64] | None, people: Sequence[pl.Series]
) -> Names:
    """Find the names among the words of `notes`. `people` has the same rows of each column of names."""
    patients = patients_with(documents, keys, patient)
    plain = [word.removeprefix(NEGATED) for word in documents.words]
    common = pl.DataFrame({"word": plain, "patients": patients[: len(plain)]}).group_by("word").sum()
    common = common.filter(pl.col("patients") >= FEWEST_PATIENTS_A_TERM, pl.col("word") != BLANK_WORD)
    uses = _uses(notes)
    words = common.join(uses, "word", "left").fill_null(0)
    words = words.with_columns(hash=hashing.of_words(words["word"].to_list()))

    total, first, lower = pl.col("uses").clip(1), pl.col("first"), pl.col("lower")
    is_mixed_case = uses["lower"].sum() > uses["capitalised"].sum() > 0
    is_ordinary = pl.lit(is_mixed_case) & (lower > _MOSTLY * total)
    may_follow = ~pl.col("word").is_in([*lists.NOT_NAMES, *lists.TITLES, *lists.CUES])
    is_sure = may_follow & (first >= _MOSTLY * total) & ~is_ordinary
    is_doubtful = may_follow & (first >= _OFTEN * total)
    is_doubtful |= may_follow & (first + pl.col("second") >= _MOSTLY * total) & ~is_ordinary
    is_doubtful |= pl.col("word").is_in(lists.COMMON_NAMES)
    if is_mixed_case and not _is_german(uses):
        is_doubtful |= (pl.col("mid_sentence") >= _OFTEN * total) & (lower <= (1 - _NEARLY_ALWAYS) * total)
    sure, doubtful = set(words.filter(is_sure)["hash"]), set(words.filter(is_doubtful)["hash"])

    ordinary = set(words.filter(is_ordinary)["hash"])
    for cells in people:
        own, others = _from_column(cells, keys, documents, patients >= FEWEST_PATIENTS_A_TERM)
        sure |= own
        doubtful |= others - ordinary
    return Names(frozenset(sure), frozenset(doubtful - sure))


def _uses(notes: pl.Series) -> pl.DataFrame:
    """Count each word's uses: in all, by letter case, and as the first or the second word after a title or a cue."""
    distinct = notes.drop_nulls().unique().str.slice(0, MOST_CHARACTERS).str.normalize("NFKC")
    counts = []
    for start in range(0, max(len(distinct), 1), _CELLS_AT_A_TIME):
        cells = distinct.slice(start, _CELLS_AT_A_TIME)
        cued = _found(cells, _CUED)
        found = {
            "uses": _found(cells, _WORD),
            "mid_sentence": _found(_found(cells, rf"\p{{Ll}},?(?: \(?{_CAPITALISED})+"), _CAPITALISED),
            "first": cued.str.extract(_CUED, 1),
            "second": cued.str.extract(_CUED, 2),
        }
        counts += [each.drop_nulls().alias("word").value_counts(name=way) for way, each in found.items()]
    word, uses = pl.col("word"), pl.col("uses")
    return (
        pl.concat(counts, how="diagonal")
        .fill_null(0)
        .with_columns(
            lower=uses * word.str.contains(r"^\p{Ll}"), capitalised=uses * word.str.contains(r"^\p{Lu}\p{Ll}")
        )
        .with_columns(word.str.to_lowercase().str.replace_all("\u0307", ""))
        .group_by("word")
        .sum()
    )


def _found(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.extract_all(pattern).explode().drop_nulls()


def _is_german(uses: pl.DataFrame) -> bool:
    counts = uses["uses"].to_numpy()
    return bool(counts[uses["word"].is_in(lists.GERMAN).to_numpy()].sum() > _GERMAN_SHARE * counts.sum())


def _from_column(
    people: pl.Series, keys: Floats, documents: Documents, is_common: NDArray[np.bool_]
) -> tuple[set[int], set[int]]:
    """Find the common words of the notes that a column of names has too.

    First come those that are often in the note of a row with that name, far beyond chance. Then come those that are
    about as common among the names as in the notes, which a surname like Head or Fall is not.
    """
    own_keys, names = documents_of(people, "text", TEXT_RULES)
    is_shared = is_common & np.isin(documents.hashes, names.hashes)
    is_shared[[place for place, word in enumerate(documents.words) if word in (BLANK_WORD, *lists.NOT_NAMES)]] = False
    in_notes = _rows_with(documents, keys, is_shared)
    in_names = _rows_with(names, own_keys, np.isin(names.hashes, documents.hashes[is_shared]))
    counts = (
        in_notes.join(in_names.with_columns(is_own=True), ["row", "hash"], "left")
        .group_by("hash")
        .agg(notes=pl.len(), own=pl.col("is_own").sum())
        .join(in_names.group_by("hash").len("names"), "hash")
    )
    by_chance = pl.col("names") / len(keys)
    is_own = pl.col("own") / pl.col("notes") >= by_chance + _OFTEN * (1 - by_chance)
    is_as_common = pl.col("names") >= _MOSTLY * pl.col("notes")
    return set(counts.filter(is_own)["hash"]), set(counts.filter(is_as_common)["hash"])


def _rows_with(documents: Documents, keys: Floats, wanted: NDArray[np.bool_]) -> pl.DataFrame:
    """List each `row` with the `hash` of each wanted word or pair that it has."""
    has = wanted[documents.entries]
    found = pl.DataFrame({"place": documents.owners[has], "hash": documents.hashes[documents.entries[has]]})
    return pl.DataFrame({"place": documents.places(keys)}).with_row_index("row").join(found, "place").drop("place")
