"""Missing values: by column, against the outcome, by pattern, and Little's test."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rarecast.cohort import word_counts
from rarecast.cohort.cohort import Cohort
from rarecast.results.description import Count, LittleTest, Missing, MissingColumn, Pattern, Variable
from rarecast.stats.contingency import association, odds_ratio
from rarecast.stats.correlation import sampled_rows
from rarecast.stats.estimate import UNDEFINED, exponentiated, normal_p, wald
from rarecast.stats.little import little_test, patterns_of
from rarecast.stats.observed_risk import observed_risk, observed_share
from rarecast.stats.outcome import Outcome
from rarecast.stats.small_counts import is_small

__all__ = ["as_sampled", "describe_missing"]

_MOST_PATTERNS = 15
_LITTLE_COLUMNS = 60
_LITTLE_CELLS = 3_000_000
_LITTLE_WORK = 600_000  # an incomplete row costs its columns plus the square of its blanks


def describe_missing(cohort: Cohort, variables: list[Variable], hide_below: int) -> Missing:
    blank, gathered = ~np.isfinite(cohort.x), cohort.recipe.plan.outputs
    for place, predictor in enumerate(cohort.predictors):
        # A patient with no code in another table has none, which is not a missing value.
        if predictor.has_words and not (predictor.name in gathered and gathered[predictor.name].gathers == "code"):
            blank[:, place] = word_counts.blanks(cohort.x[:, place], cohort.data.documents[predictor.name])
    holed = np.flatnonzero(blank.any(axis=0))
    columns = [_column(variables[number]) for number in holed]
    if cohort.outcome.follow_up is not None:
        columns = [_with_risks(each, cohort.outcome, blank[:, n]) for each, n in zip(columns, holed, strict=True)]
    hidden = np.array([column.counts[0].count is None for column in columns], dtype=np.bool_)

    patterns, pattern = patterns_of(blank.take(holed, axis=1))
    sizes = np.bincount(pattern)
    shown = _shown_patterns(patterns, sizes, hidden, hide_below)
    complete = int(sizes[~patterns.any(axis=1)].sum())
    complete_is_safe = not hide_below or complete == 0 or not patterns[shown].any(axis=1).all()
    return Missing(
        columns=sorted(columns, key=lambda column: -(column.counts[0].count or 0)),
        complete_rows=complete if complete_is_safe else None,
        distinct_patterns=len(patterns),
        patterns=[
            Pattern([variables[number].name for number in holed[patterns[each]]], size, size / len(blank))
            for each, size in zip(shown, sizes[shown].tolist(), strict=True)
        ],
        rows_in_other_patterns=len(blank) - int(sizes[shown].sum()),
        little=_little(cohort, blank),
    )


def _column(variable: Variable) -> MissingColumn:
    """Describe one column's blanks. The counts come from Table 1, so what is hidden there is hidden here."""
    known = [
        (s.group, s.observed, s.missing) for s in variable.summaries if s.observed is not None and s.missing is not None
    ]
    if not known:
        return MissingColumn(variable.name, variable.label, [Count(s.group, None, None) for s in variable.summaries])
    counts = [
        Count(group, blanks, blanks / (seen + blanks) if seen + blanks else None) for group, seen, blanks in known
    ]
    table = np.array([(seen, blanks) for _, seen, blanks in known[1:]]).T
    odds, tested = odds_ratio(table[1], table[0]) if table.shape[1] == 2 else UNDEFINED, association(table)
    return MissingColumn(variable.name, variable.label, counts, odds, tested.test, tested.p)


def as_sampled(outcome: Outcome, rows: NDArray[np.bool_]) -> Outcome:
    """Take some rows as a description does: unweighted, as if independent, and with their own censoring."""
    return replace(outcome, patient=None, weights=None).take(rows).simplified()


def _with_risks(column: MissingColumn, outcome: Outcome, blank: NDArray[np.bool_]) -> MissingColumn:
    """Compare the risks by the horizon in the rows with and without the blank, in place of their counts."""
    if column.counts[0].count is None:
        return column
    sides = [as_sampled(outcome, rows) for rows in (blank, ~blank)]
    column = replace(column, risks=[observed_risk(each) for each in sides])
    if not outcome.is_censored and len(column.counts) == 3:  # the counts are then the events and all the others
        return column
    shares = [observed_share(each) for each in sides]
    if not all(0 < share < 1 for share, _ in shares):
        return replace(column, odds_ratio=UNDEFINED, test=None, p=None)
    first, second = (math.log(share / (1 - share)) for share, _ in shares)
    error = math.sqrt(sum(1 / (size * share * (1 - share)) for share, size in shares))
    odds = exponentiated(wald(first - second, error))
    return replace(column, odds_ratio=odds, test="Wald", p=normal_p((first - second) / error))


def _shown_patterns(patterns: NDArray[np.bool_], sizes: NDArray, hidden: NDArray[np.bool_], below: int) -> NDArray:
    """Choose the commonest patterns of blanks to show, omitting any that would reveal a small count by subtraction."""
    order = np.argsort(-sizes, kind="stable")
    if not below:
        return order[:_MOST_PATTERNS]
    shown = order[(sizes[order] >= below) & ~patterns[order][:, hidden].any(axis=1)][:_MOST_PATTERNS]
    known = np.column_stack([np.ones(len(patterns), dtype=np.bool_), patterns[:, ~hidden]])
    totals = np.array([sizes[column].sum() for column in known.T])
    while shown.size:
        left = totals - sizes[shown] @ known[shown]
        if not is_small(np.append(left, left[0] - left[1:]), below).any():
            break
        shown = shown[:-1]
    return shown


def _little(cohort: Cohort, blank: NDArray[np.bool_]) -> LittleTest:
    numeric = np.flatnonzero([predictor.kind == "numeric" for predictor in cohort.predictors])
    blanks = np.count_nonzero(blank, axis=0)[numeric]
    if not blanks.any():
        return LittleTest(note="No numeric predictor has blanks.")
    columns = numeric[np.sort(np.argsort(blanks == 0, kind="stable")[:_LITTLE_COLUMNS])]
    rows = sampled_rows(len(blank), _LITTLE_CELLS // columns.size)
    per_row = blank[np.ix_(rows, columns)].sum(axis=1)
    work = int((per_row**2 + columns.size)[per_row > 0].sum())
    if work > _LITTLE_WORK:
        rows = sampled_rows(len(blank), rows.size * _LITTLE_WORK // work)

    values = np.where(blank[np.ix_(rows, columns)], np.nan, cohort.x[np.ix_(rows, columns)])
    # A column with no more values than there are columns is predicted exactly, and the likelihood has no maximum.
    enough = (~np.isnan(values)).sum(axis=0) > columns.size + 1
    values = values[:, enough & (np.fmax.reduce(values) > np.fmin.reduce(values))]
    with threadpool_limits(1):  # the last digits of a matrix product depend on the number of threads
        found = little_test(values) if values.shape[1] > 1 else None
    if found is None:
        return LittleTest(note="Too few numeric predictors are observed together for the test.")
    notes = []
    if rows.size < len(blank):
        notes.append(f"On a random {rows.size:,} of {len(blank):,} rows.")
    if values.shape[1] < numeric.size:
        limit = f"at most {_LITTLE_COLUMNS}, and none that is constant or nearly empty"
        notes.append(f"On {values.shape[1]} of {numeric.size} numeric predictors: {limit}.")
    if not found.converged:
        notes.append("The estimate of the covariance had not quite settled, so the statistic is approximate.")
    note = " ".join(notes) or None
    return LittleTest(found.statistic, found.df, found.p, rows.size, values.shape[1], found.patterns, note)
