"""Whether a column is text or codes, and how it then enters the predictor matrix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.code_columns import why_codes
from rarecast.cohort.kinds import PERSONAL_DETAILS, Kind, unusable
from rarecast.cohort.leaks import Screen, Screening
from rarecast.cohort.text_columns import is_personal, is_written
from rarecast.cohort.word_counts import blanks, lengths, patients_by_word, rows_with, some_term_is_shared
from rarecast.recipe.codes import code_rules
from rarecast.recipe.coding import Coding, too_long
from rarecast.recipe.columns import Columns
from rarecast.recipe.documents import Documents
from rarecast.recipe.predictor import Predictor
from rarecast.recipe.words import MOST_CHARACTERS, TEXT_RULES
from rarecast.review import Action, choice, column_choice
from rarecast.spec.columns import ColumnSpec
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM
from rarecast.tables.cells import as_text, share
from rarecast.tables.column import TypedColumn

__all__ = ["Found", "cut_cells", "find_codes", "find_text", "judge_cells", "too_little_shared", "word_kind"]

_LEAST_FILLED = 0.2  # of the rows, for text that nobody declared
_WHOLE_PHRASE = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"  # in these scripts only runs of letters are shared
_SHAPING = {"kind", "levels", "merge", "reference", "value_labels", "min", "max", "unit", "decimal", "date_format"}


@dataclass(frozen=True)
class Found:
    kind: str | None  # "text" or "code"; None for names and addresses
    evidence: str
    unfit: str | None = None  # why it is set aside, unless the user keeps it


def find_codes(columns: Columns, name: str) -> Found | None:
    """Judge from all the rows read whether a column holds codes, unless the user has said what it is."""
    if name not in columns.why_codes:
        column, cells = columns.unchecked(name), columns.table.columns.get(name)
        output = columns.plan.outputs.get(name)
        is_computed = cells is None and column.is_numbers and not (output and output.summary in (None, "first", "last"))
        is_open = _is_undeclared(columns, name) and not is_computed
        cells = column.values if cells is None else cells
        columns.why_codes[name] = why_codes(cells, column, name, _siblings(columns, name)) if is_open else None
    return Found("code", evidence) if (evidence := columns.why_codes[name]) else None


def find_text(columns: Columns, name: str, column: TypedColumn, distinct: int) -> Found | None:
    """Judge from the rows in `column` whether it holds free text, unless the user has said what it is."""
    if not _is_undeclared(columns, name) or not is_written(column, name, distinct):
        return None
    if is_personal(column, name):
        return Found(None, "", PERSONAL_DETAILS)
    evidence = "it holds phrases that were not picked from a list"
    if column.values.count() >= _LEAST_FILLED * len(column.values):
        return Found("text", evidence)
    if not unusable(column, name, distinct)[0]:
        return None  # its few values will do as a category
    return Found("text", evidence, f"it is a comment that under {_LEAST_FILLED:.0%} of the rows have")


def _is_undeclared(columns: Columns, name: str) -> bool:
    """Whether neither the settings nor the file say what the column is. A file may store any words as a category."""
    rule, column = columns.plan.rules.get(name, ColumnSpec()), columns.unchecked(name)
    is_stored = column.kind == "category" and not column.ordered and not column.is_numbers
    return not rule.model_dump(include=_SHAPING, exclude_defaults=True) and (is_stored or not column.kind)


def _siblings(columns: Columns, name: str) -> Iterator[pl.Series]:
    stem = re.sub(r"\d+", "", name)
    for other, cells in columns.table.columns.items():
        if other != name and re.sub(r"\d+", "", other) == stem:
            yield cells


def word_kind(
    column: TypedColumn, name: str, found: Found | None, patient: NDArray[np.int64] | None, hide_below: int
) -> Kind:
    """Choose how a column of text or codes is split. `found` is None if it was declared."""
    predictor = Predictor(name, "text" if column.kind == "text" else "code", column.label or name)
    if predictor.kind == "text":
        coding, what = Coding(predictor, rules=TEXT_RULES), "text"
        action = Action("Took free text as a predictor", name, undo=choice("Leave it out", "drop", [name]))
    else:
        coding, what = Coding(predictor, rules=code_rules(as_text(column.values), patient, hide_below)), "codes"
        undo = column_choice("It is a category", name, "kind", "category")
        action = Action("Read values as codes whose first characters are their parents", name, undo=undo)
    if found is None:
        return Kind(coding, f"it is declared as {what}", cut_cells(column, name))
    return Kind(coding, found.evidence, [action, *cut_cells(column, name)])


def cut_cells(column: TypedColumn, name: str) -> list[Action]:
    count = int(too_long(column).sum())
    return [Action(f"Read only the first {MOST_CHARACTERS:,} characters of a cell", name, count=count)] if count else []


def judge_cells(screen: Screen, keys: NDArray[np.float64], documents: Documents) -> Screening:
    """Screen the column as a whole: by whether it is filled in and, if each cell is one code, as a category."""
    filled = np.where(blanks(keys, documents), np.nan, 0)
    by_cell = screen.judge(filled + documents.places(keys), category=True)
    is_one_code = documents.kind == "code" and not (lengths(keys, documents) > 1).any()
    leak = by_cell.leak if is_one_code and by_cell.tells_all else screen.judge(filled, category=True).leak
    return Screening(leak, by_cell.auroc)


def too_little_shared(
    keys: NDArray[np.float64], documents: Documents, patient: NDArray[np.int64] | None, *, is_found: bool
) -> str | None:
    """Say why too few patients share a column's words or codes for a model to use them, or give None."""
    filled = ~blanks(keys, documents)
    is_common = patients_by_word(keys, documents, patient) >= FEWEST_PATIENTS_A_TERM
    if not is_common.any() and not some_term_is_shared(keys, documents, patient):
        what = "word" if documents.kind == "text" else "code"
        return f"no {what}, or part of one, is shared by {FEWEST_PATIENTS_A_TERM} patients"
    has_spaces = documents.kind == "text" and share(pl.Series(documents.words), _WHOLE_PHRASE) < 0.5
    if is_found and has_spaces and rows_with(keys, documents, is_common).sum() < filled.sum() / 3:
        return f"most of its cells have no word that {FEWEST_PATIENTS_A_TERM} patients share, as with names or comments"
    return None
