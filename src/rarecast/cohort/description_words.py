"""Table 1's entries for text and codes. They hold no word of a note, and only codes that enough patients have."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.description_hiding import hidden_rows
from rarecast.cohort.word_counts import blanks, patients_by_word, rows_with
from rarecast.recipe.codes import decimal_points
from rarecast.recipe.documents import BLANK_WORD, Documents
from rarecast.results.description import Count, LevelRow, Variable
from rarecast.stats.estimate import UNDEFINED
from rarecast.stats.outcome import Outcome
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM
from rarecast.stats.small_counts import is_small
from rarecast.tables.cells import as_text

__all__ = ["commonest_codes", "with_points"]

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_MOST_CODES = 8
_FEWEST_CODES = 3
_PARENT_LENGTHS = (3, 1)


def commonest_codes(keys: Floats, documents: Documents, outcome: Outcome, hide_below: int) -> list[LevelRow]:
    """Count the rows with each of the commonest codes or, if few whole codes are common, with their parents."""
    fewest, filled = max(FEWEST_PATIENTS_A_TERM, hide_below), ~blanks(keys, documents)
    found = dict(_whole_codes(keys, documents, outcome, fewest))
    for length in _PARENT_LENGTHS:
        if len(found) < _FEWEST_CODES:
            found = max(found, dict(_parents(keys, documents, outcome, fewest, length)), key=len)
    if not found:
        return []
    found = dict(sorted(found.items(), key=lambda each: -each[1].sum()))
    rest = filled & ~np.any(list(found.values()), axis=0)
    *table, observed = (
        np.bincount(outcome.y[rows], minlength=len(outcome.classes)) for rows in (*found.values(), rest, filled)
    )
    few_lack_it = np.array([is_small(observed - counts, hide_below).any() for counts in table])
    hidden = hidden_rows(np.array(table), hide_below, few_lack_it)
    groups, totals = [None, *outcome.classes.labels], [int(observed.sum()), *observed.tolist()]
    levels = []
    for label, counts, is_hidden in zip(found, table, hidden, strict=False):
        shown = [None] * len(groups) if is_hidden else [int(counts.sum()), *counts.tolist()]
        cells = [
            Count(group, count, count / total if count is not None and total else None)
            for group, count, total in zip(groups, shown, totals, strict=True)
        ]
        levels.append(LevelRow(label, cells, False, UNDEFINED))
    return levels


def with_points(variable: Variable, cohort: Cohort) -> Variable:
    """Spell a variable's codes, if it has any, with the decimal points that the cohort's table gives them."""
    if variable.kind != "code":
        return variable
    rules = next(each.rules for each in cohort.recipe.codings if each.predictor.name == variable.name)
    points, levels = decimal_points(as_text(cohort.frame[variable.name]), rules), []
    for level in variable.levels:
        point = points.get(level.label.lower())
        levels.append(replace(level, label=f"{level.label[:point]}.{level.label[point:]}") if point else level)
    return replace(variable, levels=levels)


def _whole_codes(keys: Floats, documents: Documents, outcome: Outcome, fewest: int) -> Iterator[tuple[str, Flags]]:
    patients = patients_by_word(keys, documents, outcome.patient)
    for word in np.argsort(-patients, kind="stable")[:_MOST_CODES]:
        if patients[word] >= fewest:
            yield documents.label(word), rows_with(keys, documents, np.arange(len(patients)) == word)


def _parents(
    keys: Floats, documents: Documents, outcome: Outcome, fewest: int, length: int
) -> Iterator[tuple[str, Flags]]:
    starts = [word[:length] if word != BLANK_WORD else "" for word in documents.words]
    parents, parent = np.unique(starts, return_inverse=True)
    at_most = np.bincount(parent, patients_by_word(keys, documents, outcome.patient))
    for place in np.argsort(-at_most, kind="stable")[:_MOST_CODES]:
        rows = rows_with(keys, documents, parent == place)
        patients = rows.sum() if outcome.patient is None else len(np.unique(outcome.patient[rows]))
        if parents[place] and patients >= fewest:
            yield f"{parents[place].upper()}…", rows
