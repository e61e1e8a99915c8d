"""Table 1: each predictor overall and by class, with its test, standardised difference and crude odds ratio.

A count of None has been hidden as small, or to protect a small one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rarecast.cohort.description_groups import group_codes
from rarecast.cohort.description_hiding import hidden_rows
from rarecast.cohort.description_words import commonest_codes
from rarecast.cohort.word_counts import lengths
from rarecast.recipe.documents import Documents
from rarecast.recipe.predictor import Predictor
from rarecast.results.description import Count, LevelRow, Summary, Variable
from rarecast.stats import contingency, samples
from rarecast.stats.estimate import UNDEFINED, Estimate
from rarecast.stats.outcome import Classes, Outcome
from rarecast.stats.privacy import FEWEST_PATIENTS, is_scant, rounded
from rarecast.stats.small_counts import is_small

__all__ = ["cross_counts", "describe_variables"]

_HIDDEN_NOTE = "Small counts, and figures that would give them away, are hidden."
_SCANT_NOTE = f"Figures that rest on the values of fewer than {FEWEST_PATIENTS} rows are rounded or left out."
_ROWS_FOR_EXACT_QUARTILES = 4 * FEWEST_PATIENTS


def describe_variables(
    x: NDArray[np.float64],
    predictors: Sequence[Predictor],
    y: NDArray[np.int64],
    groups: Sequence[str],
    hide_below: int,
    *,
    documents: Mapping[str, Documents] | None = None,
    patient: NDArray[np.int64] | None = None,
) -> list[Variable]:
    """Make Table 1's entry for each predictor, comparing the `groups`. `y` is each row's index in `groups`.

    Text and codes need their `documents`, and each row's `patient` where patients repeat.
    """
    outcome = Outcome(Classes(tuple(groups)), y, patient=patient)
    members = [np.flatnonzero(outcome.y == number) for number in range(len(outcome.classes))]
    variables = []
    for predictor, column in zip(predictors, map(np.ascontiguousarray, x.T), strict=True):
        if predictor.has_words:
            variables.append(_words(predictor, column, (documents or {})[predictor.name], members, outcome, hide_below))
        elif predictor.kind == "numeric":
            variables.append(_numeric(predictor, column, members, outcome.classes, hide_below))
        else:
            variables.append(_category(predictor, column, outcome, hide_below))
    return variables


def cross_counts(codes: NDArray, levels: int, outcome: Outcome) -> NDArray[np.int64]:
    classes = len(outcome.classes)
    return np.bincount(codes * classes + outcome.y, minlength=levels * classes).reshape(levels, classes)


def _numeric(
    predictor: Predictor, column: NDArray[np.float64], members: list[NDArray], classes: Classes, hide_below: int
) -> Variable:
    by_class = [_sorted(column[rows]) for rows in members]
    pooled = np.sort(np.concatenate(by_class), kind="stable")  # a merge, which is quicker than sorting afresh
    sizes = [column.size, *(rows.size for rows in members)]
    summaries = [
        Summary(group, each.size, size - each.size, *samples.mean_of(each), *_quartiles(each))
        for group, each, size in zip([None, *classes.labels], [pooled, *by_class], sizes, strict=True)
    ]
    found = Variable(predictor.name, predictor.label, predictor.unit, "numeric", summaries)
    observed = np.array([each.size for each in by_class])
    if is_small(observed, hide_below).any():
        return replace(found, summaries=[Summary(each.group, None, None) for each in summaries], note=_HIDDEN_NOTE)

    test, p = samples.rank_test(by_class)
    found = replace(found, test=test, p=p, smd=samples.standardised_difference(by_class))
    if classes.is_binary:
        gap, welch_p = samples.welch(*by_class)
        found = replace(found, odds_ratio=samples.odds_ratio_per_unit(*by_class), mean_difference=gap, welch_p=welch_p)
        if samples.separates(*by_class):
            found = replace(found, separation=True, note="One group's values are all at or above the other's.")
    if any(map(is_scant, by_class)):
        found = _without_scant_figures(found, [pooled, *by_class])
    if is_small(sizes[1:] - observed, hide_below).any():
        # An interval beside a standard deviation gives the count away.
        bare = [
            replace(s, observed=None, missing=None, mean=Estimate(s.mean.estimate, None, None)) for s in found.summaries
        ]
        gap = Estimate(found.mean_difference.estimate, None, None)
        return replace(found, summaries=bare, mean_difference=gap, welch_p=None, note=_join(found.note, _HIDDEN_NOTE))
    return found


def _words(
    predictor: Predictor,
    keys: NDArray[np.float64],
    documents: Documents,
    members: list[NDArray],
    outcome: Outcome,
    hide_below: int,
) -> Variable:
    """Describe text or codes by how many of them a cell has, and codes also by the commonest."""
    counted = _numeric(predictor, lengths(keys, documents), members, outcome.classes, hide_below)
    found = Variable(predictor.name, predictor.label, None, predictor.kind, counted.summaries)
    is_hidden = counted.summaries[0].observed is None
    if predictor.kind == "text":
        found = replace(found, test=counted.test, p=counted.p, smd=counted.smd)
    elif not is_hidden:
        found = replace(found, levels=commonest_codes(keys, documents, outcome, hide_below))
        is_hidden = any(each.counts[0].count is None for each in found.levels)
    return replace(found, note=_HIDDEN_NOTE if is_hidden else None)


def _quartiles(sample: NDArray[np.float64]) -> list[float | None]:
    """Give a sample's quartiles, rounded since each can be one patient's value. A tiny sample gets three Nones."""
    if sample.size < FEWEST_PATIENTS:
        return [None] * 3
    exact = np.quantile(sample, [0.25, 0.5, 0.75])
    return rounded(exact, exact[2] - exact[0], digits=4 if sample.size >= _ROWS_FOR_EXACT_QUARTILES else 2).tolist()


def _without_scant_figures(found: Variable, by_group: list[NDArray[np.float64]]) -> Variable:
    """Drop the summaries of tiny groups, and round the others' means so that subtraction cannot recover them."""
    summaries = []
    for summary, sample in zip(found.summaries, by_group, strict=True):
        if sample.size < FEWEST_PATIENTS:
            summaries.append(Summary(summary.group, summary.observed, summary.missing))
        else:
            mean, sd = rounded([sample.mean(), sample.std(ddof=1)], sample.std(), digits=2).tolist()
            summaries.append(replace(summary, mean=Estimate(mean, None, None), sd=sd))
    smd = None if found.smd is None else round(found.smd, 1)
    bare = replace(found, smd=smd, odds_ratio=UNDEFINED, mean_difference=UNDEFINED, welch_p=None)
    return replace(bare, summaries=summaries, note=_join(found.note, _SCANT_NOTE))


def _sorted(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sort(values[np.isfinite(values)])


def _category(predictor: Predictor, column: NDArray[np.float64], outcome: Outcome, hide_below: int) -> Variable:
    groups, classes = group_codes(column, predictor.levels, keep_first=True), outcome.classes
    with_blanks = cross_counts(groups.codes, len(groups.labels), outcome)
    table, hidden, names = with_blanks[:-1], hidden_rows(with_blanks, hide_below), [None, *classes.labels]
    cells = np.column_stack([with_blanks.sum(axis=1), with_blanks])
    observed = [None] * len(names) if hidden[-1] else cells[:-1].sum(axis=0).tolist()
    missing = [None] * len(names) if hidden[-1] else cells[-1].tolist()

    levels = []
    for number, label in enumerate(groups.labels[:-1]):
        shown = [None] * len(names) if hidden[number] else cells[number].tolist()
        counts = [
            Count(name, count, count / total if count is not None and total else None)
            for name, count, total in zip(names, shown, observed, strict=True)
        ]
        has_odds = classes.is_binary and number > 0 and not hidden[[0, number]].any()
        odds = contingency.odds_ratio(table[number], table[0]) if has_odds else UNDEFINED
        levels.append(LevelRow(label, counts, number == 0, odds))

    summaries = [Summary(*each) for each in zip(names, observed, missing, strict=True)]
    found = Variable(predictor.name, predictor.label, predictor.unit, "category", summaries, levels, note=groups.note)
    if classes.is_binary and len(table) > 1 and table.any(axis=0).all():
        found = _with_separation(found, table, hidden[:-1], classes.labels)
    if hidden.any():
        return replace(found, note=_join(found.note, _HIDDEN_NOTE))
    tested = contingency.association(table)
    found = replace(found, test=tested.test, p=tested.p, chi_square_p=tested.chi_square_p, fisher_p=tested.fisher_p)
    return replace(found, smd=contingency.standardised_difference(table))


def _with_separation(found: Variable, table: NDArray, hidden: NDArray[np.bool_], classes: Sequence[str]) -> Variable:
    notes = []
    for absent, opening in ((0, "Separation: every"), (1, "Every")):
        if levels := [f'"{found.levels[level].label}"' for level in np.flatnonzero((table[:, absent] == 0) & ~hidden)]:
            notes.append(f'{opening} row with {" or ".join(levels)} is "{classes[1 - absent]}".')
    if not notes:
        return found
    note = _join(found.note, *notes)
    return replace(found, separation=bool(((table[:, 0] == 0) & ~hidden).any()), note=note)


def _join(*notes: str | None) -> str:
    return " ".join(filter(None, notes))
