"""Finds the columns that name a row or a patient. The values decide, and a column's name is a hint."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarecast.cohort import numbering
from rarecast.cohort.likeness import Likeness, SharedKey, is_demographic
from rarecast.cohort.word_kinds import find_codes, find_text
from rarecast.recipe.columns import Columns
from rarecast.tables import vocabulary
from rarecast.tables.cells import name_words

__all__ = ["Identifier", "find_identifiers", "is_named_as_key", "keys_of", "patient_key"]

_FEWEST_PATIENTS = 15  # of a key that is found by its values alone
_MOST_ROWS_EACH = 500
_FEW_ROWS_EACH = 4  # with at most this many rows a value, a key is not a ward or hospital
_SUFFIX = r"(?:[._/ -]\w{1,3}|[a-z])$"


@dataclass(frozen=True)
class Identifier:
    name: str
    distinct: int
    repeats: bool  # some values occur in several rows, which belong together
    names_patient: bool  # the column's name suggests a patient key
    counts_rows: bool = False
    shared: SharedKey | None = None  # how alike the rows of one key are
    has_suffix: bool = False  # the patient is the 17 of 17.1


def is_named_as_key(name: str) -> bool:
    words = name_words(name)
    is_any_key = vocabulary.ANY_KEY.fullmatch(words) and not vocabulary.PLACE.fullmatch(words)
    return bool(vocabulary.PATIENT_KEY.fullmatch(words) or is_any_key)


def find_identifiers(columns: Columns, first_rows: int, outcomes: Collection[str]) -> dict[str, Identifier]:
    """Find the identifiers, from all rows read, since criteria leave gaps in a run of numbers.

    `outcomes` are the columns that the outcome is read from.
    """
    names = [*columns.table.columns, *filter(is_named_as_key, columns.plan.outputs)]
    likeness = Likeness({name: columns.unchecked(name).values for name in names}, outcomes)
    judged = (_identifier(columns, name, first_rows, likeness) for name in names if name not in outcomes)
    found = {each.name: each for each in judged if each and not _holds_words(columns, each)}
    # Rows that share a rare diagnosis are alike too, but it has fewer values than the patient key, so is a predictor.
    patients = key.distinct if (key := patient_key(found)) else 0
    return {name: each for name, each in found.items() if each.distinct >= 0.95 * patients or is_named_as_key(name)}


def _holds_words(columns: Columns, found: Identifier) -> bool:
    """Whether it is text or codes. Patients who share a complaint or a diagnosis are alike, but are not of one age."""
    constant = found.shared.constant if found.shared else []
    if find_codes(columns, found.name):
        return not any(vocabulary.AGE.fullmatch(name_words(each)) for each in constant)
    text = find_text(columns, found.name, columns.unchecked(found.name), found.distinct)
    return text is not None and text.kind is not None and not is_named_as_key(found.name)


def patient_key(identifiers: dict[str, Identifier]) -> Identifier | None:
    """Choose, of the identifiers whose values repeat, the likeliest to name the patient. None if none repeats."""

    def rank(found: Identifier) -> tuple[bool, bool, bool, bool, int]:
        shared = found.shared or SharedKey(None, [])
        return not shared.is_patient, not found.names_patient, not shared.is_exact, found.distinct < 20, found.distinct

    return min((found for found in identifiers.values() if found.repeats), key=rank, default=None)


def keys_of(columns: Columns, name: str, *, has_suffix: bool = False) -> pl.Series:
    """Give each row's key from this column, or null. With `has_suffix`, a visit's suffix is cut: 17.1 becomes 17."""
    return columns.key(name).str.replace(_SUFFIX, "") if has_suffix else columns.key(name)


def _identifier(columns: Columns, name: str, first_rows: int, likeness: Likeness) -> Identifier | None:
    words, column = name_words(name), columns.unchecked(name)
    is_patient, is_named = bool(vocabulary.PATIENT_KEY.fullmatch(words)), is_named_as_key(name)
    is_declared = name in columns.plan.rules and columns.plan.rules[name].kind and not is_patient
    values = column.values.drop_nulls()
    if is_declared or column.is_dates or len(values) < 5:
        return None
    sample = values.gather_every(1 + len(values) // 1000)
    if column.is_numbers and not numbering.are_whole(sample.to_numpy()):
        return None
    if not is_named and sample.n_unique() < min(10, len(sample)):
        return None
    keys = columns.key(name) if is_named else column.values
    rows, distinct = keys.count(), keys.drop_nulls().n_unique()
    may_count = column.is_numbers and (not is_patient or distinct == rows)  # two files may each count from 1
    if may_count and _is_row_number(column.values.to_numpy(), first_rows, is_named):
        return Identifier(name, distinct, False, is_patient, counts_rows=not is_named)
    found = Identifier(name, distinct, distinct < rows, is_patient)
    is_place = bool(vocabulary.PLACE.fullmatch(words)) and not is_patient
    if distinct < min(10, rows) or (rows > _MOST_ROWS_EACH * distinct and not is_patient):
        return None
    is_key = _looks_like_key(values, sample, distinct, words, is_named) and not (is_place and distinct < 0.9 * rows)
    if is_key and not found.repeats:
        return _with_suffix(columns, found, likeness)
    if not is_key and (is_demographic(name) or not found.repeats or not _may_be_key(values, distinct)):
        return None
    shared = likeness.of(name, keys)
    if shared.is_patient and (is_key or not is_place or any(map(is_demographic, shared.constant))):
        return replace(found, shared=shared)
    is_vague = vocabulary.BARE_KEY.fullmatch(words) or (not is_named and sample.cast(str).str.len_chars().median() == 4)
    most_each = 5 * _FEW_ROWS_EACH if is_patient else 1.25 if is_vague else _FEW_ROWS_EACH  # NO is a gas, I251 a code
    if shared.is_patient is False and rows > most_each * distinct:
        return None  # many strangers share each value
    return found if is_key else None


def _is_row_number(numbers: np.ndarray, first_rows: int, is_named: bool) -> bool:
    in_one_run = all(len(run) < 2 or (np.diff(run) == 1).all() for run in np.split(numbers, [first_rows]))
    return in_one_run or (not is_named and numbering.counts_on(numbers))


def _looks_like_key(values: pl.Series, sample: pl.Series, distinct: int, words: str, is_named: bool) -> bool:
    """Whether a column looks like an identifier from its own name and values, whatever the other columns hold."""
    rows = len(values)
    if is_named:
        is_patient = bool(vocabulary.PATIENT_KEY.fullmatch(words))
        return is_patient or distinct == rows or distinct >= max(20, rows / (200 if words == "id" else 10))
    if values.dtype == pl.String:
        is_serial = numbering.is_serial(sample) and distinct >= max(50, rows / _FEW_ROWS_EACH)
        return is_serial or (distinct >= max(20, 0.9 * rows) and not sample.str.contains(r"\p{L} ").any())
    if distinct == rows >= 30 and vocabulary.COUNTER.fullmatch(words):
        return True
    is_amount = bool(vocabulary.AMOUNT.search(words))
    return distinct >= rows / 2 and not is_amount and numbering.numbers_each_row(values.to_numpy())


def _may_be_key(values: pl.Series, distinct: int) -> bool:
    if distinct < _FEWEST_PATIENTS:
        return False
    return values.dtype == pl.String or numbering.may_number_patients(values.to_numpy())


def _with_suffix(columns: Columns, found: Identifier, likeness: Likeness) -> Identifier:
    """Check whether an identifier that never repeats holds the patient before a suffix: 17.1 and 17.2, or P17-a."""
    values = columns.unchecked(found.name).values
    if values.dtype == pl.Float64 and (values % 1 == 0).all():
        return found
    if values.dtype == pl.String and not values.head(5000).str.to_lowercase().str.contains(_SUFFIX).any():
        return found
    stems = keys_of(columns, found.name, has_suffix=True)
    patients = stems.drop_nulls().n_unique()
    if not _FEWEST_PATIENTS <= patients < found.distinct:
        return found
    shared = likeness.of(found.name, stems)
    if shared.is_patient or (shared.is_patient is None and patients > 0.8 * found.distinct):
        return replace(found, distinct=patients, repeats=True, shared=shared, has_suffix=True)
    return found
