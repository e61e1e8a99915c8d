"""Which rows are one patient, and so stay in one fold."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.copies import as_one, copies_of_rows, near_copies, patient_codes
from rarecast.cohort.identifiers import Identifier, keys_of, patient_key
from rarecast.cohort.predictors import ChosenPredictors
from rarecast.cohort.word_counts import own_notes
from rarecast.recipe.columns import Columns
from rarecast.review import Question, choice

__all__ = ["INDEPENDENT", "Grouping", "PatientKey", "find_patient_key", "group_rows"]

INDEPENDENT = choice("Every row is another patient", "independent_rows", True)
_MOST_WITHOUT_KEY = 0.1  # of the rows; past this, they are searched for near-copies


@dataclass(frozen=True)
class PatientKey:
    name: str
    keys: pl.Series  # for every row read
    evidence: str | None  # None if the user named it

    def codes(self, rows: pl.Series) -> NDArray[np.int64] | None:
        """Number these rows' patients from 0, or give None if no patient has two of the rows."""
        codes = patient_codes(self.keys.filter(rows))
        return codes if codes.max() + 1 < len(codes) else None

    def shared_with(self, rows: pl.Series) -> pl.Series:
        """Flag every row read whose patient has one of these rows. A row without a key is never flagged."""
        return self.keys.is_in(self.keys.filter(rows).drop_nulls().implode()).fill_null(False)


@dataclass(frozen=True)
class Grouping:
    codes: NDArray[np.int64] | None  # rows that share one stay in one fold
    patients: int
    statement: str | None = None
    duplicates: int = 0
    question: Question | None = None


def find_patient_key(columns: Columns, named: str | None, identifiers: dict[str, Identifier]) -> PatientKey | None:
    """Take the column that the user named as the patient's key, or else an identifier that repeats, or give None."""
    if named:
        has_suffix = named in identifiers and identifiers[named].has_suffix
        return PatientKey(named, keys_of(columns, named, has_suffix=has_suffix), None)
    if (found := patient_key(identifiers)) is None:
        return None
    evidence = (
        "rows that share it are far more alike than others" if found.shared else "it is an identifier that repeats"
    )
    if found.shared and found.shared.constant:
        evidence = f"rows that share it{' but for its suffix' if found.has_suffix else ''} agree in "
        evidence += _listed(found.shared.constant)
    return PatientKey(found.name, keys_of(columns, found.name, has_suffix=found.has_suffix), evidence)


def group_rows(
    key: PatientKey | None,
    rows: pl.Series,
    chosen: ChosenPredictors,
    y: NDArray[np.int64],
    time: NDArray[np.float64] | None,
    *,
    find_copies: bool,
) -> Grouping:
    """Group the rows by the patient's key. With `find_copies`, also group the copies that no key accounts for.

    Rows are identical only if their follow-up `time`, where there is one, is the same too.
    """
    codes = key.codes(rows) if key else None
    patients, sentences = len(y) if codes is None else int(codes.max()) + 1, []
    if key and codes is not None:
        sentences.append(
            f'{len(y):,} rows come from {patients:,} patients ("{key.name}"); each one\'s rows stay in one fold.'
        )
    # A key has no neighbours, so text and codes say nothing of how near two rows are.
    measured = [place for place, coding in enumerate(chosen.codings) if not coding.predictor.has_words]
    values = [chosen.values[place] for place in measured]
    duplicates, copies = _copies(chosen, values if time is None else [*values, time], y) if find_copies else (0, None)
    if codes is None and copies is not None:
        codes = copies
        sentences.append("More rows are identical than the columns' variety explains, so copies stay in one fold.")
    is_keyed = key and patients < len(y) and key.keys.filter(rows).null_count() <= _MOST_WITHOUT_KEY * len(y)
    question = None
    if find_copies and values and not is_keyed and (near := near_copies(values, y, codes)):
        alike = _listed([chosen.codings[measured[place]].predictor.name for place in near.constant], most=8)
        if near.groups is None:
            question = _who_is_who()
        else:
            codes = near.groups
            sentences.append(
                f"Many rows are near-copies, as one patient's visits are. Rows that agree in {alike} stay in one fold; "
                "--group names the patient's key, if the table has one."
            )
    return Grouping(codes, patients, " ".join(sentences) or None, duplicates, question)


def _copies(
    chosen: ChosenPredictors, measured: list[NDArray[np.float64]], y: NDArray[np.int64]
) -> tuple[int, NDArray[np.int64] | None]:
    """Do as `copies_of_rows`. A complaint goes with its diagnosis, so text and codes count as one column."""
    names = [coding.predictor.name for coding in chosen.codings]
    if not (keys := {name: chosen.values[names.index(name)] for name in names if name in chosen.documents}):
        return copies_of_rows(measured, y)
    own_words = np.any([own_notes(each, chosen.documents[name]) for name, each in keys.items()], axis=0)
    duplicates, copies = copies_of_rows([*measured, as_one(list(keys.values()))], y, own_words)
    # One visit may be listed again with another diagnosis, or with its note reworded.
    but_for_words = copies_of_rows(measured, y)[1] if measured else None
    return duplicates, copies if but_for_words is None else but_for_words


def _who_is_who() -> Question:
    text = (
        "Many rows are near-copies of others with the same outcome, as one patient's visits are, but no column says "
        "who is who. A model would recognise the patients and look far better than it is. Add a column that names "
        "the patient, or keep one row of each."
    )
    return Question(None, text, [choice("This column names the patient", "group", "COLUMN"), INDEPENDENT])


def _listed(names: list[str], most: int = 3) -> str:
    quoted = [f'"{name}"' for name in names[:most]] + ([f"{len(names) - most} more"] if len(names) > most else [])
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
