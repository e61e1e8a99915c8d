"""Finds the columns that name a row or a patient, and the rows that must stay in one fold."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.recipe.columns import Columns
from rarecast.tables.words import fold

__all__ = ["Identifier", "copies_of_rows", "find_identifiers", "patient_codes"]

_ID = "(id|ids|identifier|key|nbr|nr|no|num|number|code|ref|#)"
_PERSON = "(patient|subject|subj|person|participant|individual|mother|child|member|paciente|study|nhs|medical ?record)"
_PATIENT = re.compile(
    rf"(unique |anon\w* )?({_PERSON} ?{_ID}|(id|nr|no) ?{_PERSON}|(pat|pt) ?(id|no|nr|nbr|num)|(pat )?mrn|pid|u?subjid)"
    r"|unique ?pid|eid|ssn|patienten ?(nummer|nr|id)|ipp|prontu[aá]rio|nhc"
    r"|patient|subject|participant|person|paciente|(patient|full|last|sur) ?name|hospital (no|number)"
)
_ROW = "(record|case|visit|encounter|admission|stay|episode|chart|sample|accession|row|serial|file|obs|seq)"
_ANY = re.compile(
    rf"(.* )?(id|uid|uuid|guid|identifier|nbr|key)|id .*|(.* )?{_ROW} ?{_ID}"
    r"|\w+(stay|visit|admission|encounter)id|fall ?(nummer|nr)|nr|no|num|number|ref|#|name|row|index|obs|seqn"
)
_NOT_A_PERSON = re.compile(
    r"(.* )?(site|hospital|cent(er|re)|clinic|ward|unit|region|type|source|disposition|diagnosis) id"
)
_COUNTER = re.compile(r"column 1|unnamed: 0|x|n|\.+1")


@dataclass(frozen=True)
class Identifier:
    name: str
    distinct: int
    repeats: bool
    names_patient: bool
    counts_rows: bool = False


def find_identifiers(columns: Columns, first_rows: int) -> dict[str, Identifier]:
    """Judged on every row read, since criteria leave gaps in a run of numbers."""
    joined = [name for name, output in columns.plan.outputs.items() if _is_named_as_id(_words(name))]
    found = (_identifier(columns, name, first_rows) for name in [*columns.table.columns, *joined])
    return {each.name: each for each in found if each}


def _words(name: str) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[_.-]+", " ", name))


def _is_named_as_id(words: str) -> bool:
    return bool(_PATIENT.fullmatch(words) or (_ANY.fullmatch(words) and not _NOT_A_PERSON.fullmatch(words)))


def _identifier(columns: Columns, name: str, first_rows: int) -> Identifier | None:
    words = _words(name)
    is_patient, is_named = bool(_PATIENT.fullmatch(words)), _is_named_as_id(words)
    column = columns.unchecked(name)
    values = column.values.drop_nulls()
    top = values.head(1000)
    is_declared = name in columns.plan.rules and columns.plan.rules[name].kind and not is_patient
    if is_declared or column.is_dates or len(values) < 5 or (column.is_numbers and (top % 1 != 0).any()):
        return None
    may_count = column.is_numbers and _counts_on(top.to_numpy())
    if not is_named and not may_count and not _is_serial(top) and top.n_unique() < len(top):
        return None
    values = columns.key(name).drop_nulls() if is_named else values
    rows, distinct = len(values), values.n_unique()
    numbers = column.values.to_numpy() if column.is_numbers else None
    if numbers is not None and all(
        len(run) < 2 or (np.diff(run) == 1).all() for run in np.split(numbers, [first_rows])
    ):
        is_generic = not is_patient or distinct == rows  # two files may each count their rows from 1
        if is_generic:
            return Identifier(name, distinct, False, is_patient, counts_rows=not is_named)
    if numbers is not None and not is_named and _counts_on(numbers):
        return Identifier(name, distinct, False, False, counts_rows=True)
    if is_patient:
        is_id = distinct >= min(10, rows)
    elif is_named:
        is_id = distinct == rows or distinct >= max(20, rows / (200 if words == "id" else 10))
    elif numbers is None:
        is_id = (distinct == rows and rows >= 20 and not top.str.contains(" ").any()) or (
            _is_serial(top) and distinct >= max(50, rows / 10)
        )
    else:
        is_id = distinct == rows == len(numbers) and rows >= 30 and _is_numbering(numbers, words)
    return Identifier(name, distinct, distinct < rows, is_patient) if is_id else None


def _counts_on(numbers: NDArray[np.float64]) -> bool:
    """A row number that starts again for cases and controls. The day of a stay starts again far more often."""
    return len(numbers) >= 50 and int(np.count_nonzero(np.diff(numbers) != 1)) <= 3


def _is_serial(values: pl.Series) -> bool:
    """Such as P0012: the same letters before a number, or a hash."""
    if values.dtype != pl.String or not re.fullmatch(r"\D{1,10}\d{3,}|[0-9a-fA-F-]{16,}", values[0]):
        return False
    letters = values.str.extract(r"^(\D{1,10})\d+$")
    return (not letters.has_nulls() and letters.n_unique() == 1) or values.str.contains(r"^[0-9a-fA-F-]{16,}$").all()


def _is_numbering(numbers: NDArray[np.float64], words: str) -> bool:
    """Whether whole numbers that never repeat were handed out rather than measured."""
    rows, low, high = len(numbers), numbers.min(), numbers.max()
    # Measurements would have collided by now: the expected number of equal pairs is at least rows² / (2 × range).
    too_dense = rows**2 / (2 * (high - low + 1)) > 12
    return bool(too_dense or (np.diff(numbers) > 0).all() or _COUNTER.fullmatch(words) or 1e6 <= high / 10 < low)


def patient_codes(keys: pl.Series) -> NDArray[np.int64]:
    """Codes from 0 in order of first appearance. A row without a key is a patient of its own."""
    rows = keys.to_frame("key").with_row_index("row")
    first = rows.select(pl.when(pl.col("key").is_null()).then("row").otherwise(pl.col("row").min().over("key")))
    return first.to_series().rank("dense").to_numpy().astype(np.int64) - 1


def copies_of_rows(values: list[NDArray[np.float64]], y: NDArray[np.int64]) -> tuple[int, NDArray[np.int64] | None]:
    """How many rows repeat another, and codes that keep them together if chance cannot explain so many."""
    table = pl.DataFrame({str(place): column for place, column in enumerate(values)})
    hashes = table.hash_rows()
    if hashes.n_unique() == len(y):
        return 0, None
    repeats = (
        ~pl.DataFrame({"x": hashes, "y": y}).select(pl.struct("x", "y").is_first_distinct()).to_series().to_numpy()
    )
    count = int(repeats.sum())
    rare = y == np.bincount(y).argmin()
    if count < 3 or (repeats.mean() < 0.005 and repeats[rare].mean() < 0.02):
        return count, None
    # Shuffling each column on its own shows how many copies the columns' variety gives by itself.
    times = min(1 + 20_000 // len(y), 20)  # one shuffle of a small table is too noisy
    shuffled = [_shuffled(values, seed).hash_rows() for seed in range(times)]
    for rows in (np.ones_like(rare), rare):
        seen, *by_chance = (int(rows.sum()) - each.filter(rows).n_unique() for each in (hashes, *shuffled))
        if seen > 5 * np.mean(by_chance) + 2:
            return count, patient_codes(hashes)
    return count, None


def _shuffled(values: list[NDArray[np.float64]], seed: int) -> pl.DataFrame:
    """Blanks stay where they are: they come in blocks, and mostly blank rows are alike without being copies."""
    random, columns = np.random.default_rng(seed), {}
    for place, column in enumerate(values):
        columns[str(place)], known = column.copy(), ~np.isnan(column)
        columns[str(place)][known] = random.permutation(column[known])
    return pl.DataFrame(columns)
