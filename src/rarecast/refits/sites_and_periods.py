"""The final candidate in other places and at later times.

For each site or period, the candidate is fitted, calibrated and given its threshold without any row from there.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from rarecast.cohort.description_groups import cut_evenly, named_values, shared_values, value_label
from rarecast.engine.splits import cross_validation, set_apart
from rarecast.engine.study_splits import Splits
from rarecast.errors import InputError
from rarecast.evidence.pooling import pool
from rarecast.methods.seeds import seed_for
from rarecast.model.arrays import Flags, Integers
from rarecast.results.refits import Transport
from rarecast.selection.contest import Contest
from rarecast.selection.crossfit import Risks
from rarecast.selection.fitted import run_candidates

__all__ = ["across_sites", "over_time"]

_INNER_FOLDS = 3
_MOST_REFITS = 20  # beyond this, several sites are left out together
_MOST_PERIODS, _PERIODS_OF_A_SCALE = 8, 5


def across_sites(contest: Contest, column: str) -> Transport:
    # Rows are counted, since the groups that stay in one fold are often the sites themselves, or parts of them.
    site, labels = named_values(contest.cohort.frame[column], None)
    batch = np.where(site < 0, -1, site % _MOST_REFITS)
    notes = [f"The {len(labels)} sites were left out in {_MOST_REFITS} batches."] * (len(labels) > _MOST_REFITS)
    parts = ((batch != each, batch == each) for each in range(min(len(labels), _MOST_REFITS)))
    return _transport(contest, column, site, labels, parts, notes)


def over_time(contest: Contest, column: str) -> Transport:
    period, labels = _periods(contest.cohort.frame[column], contest.cohort.outcome.patient)
    notes = (
        [f"The first period, {labels[0]}, was only trained on. Each later one was tested after all before it."]
        if labels
        else []
    )
    parts = (((period >= 0) & (period < each), period == each) for each in range(1, len(labels)))
    return _transport(contest, column, period, labels, parts, notes)


def _periods(values: pl.Series, patient: Integers | None) -> tuple[Integers, list[str]]:
    """A period for each value where there are few, and otherwise periods of about equally many rows."""
    values = values.fill_nan(None) if values.dtype.is_float() else values
    has_many = values.drop_nulls().n_unique() > _MOST_PERIODS
    if has_many and (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return cut_evenly(values, _PERIODS_OF_A_SCALE)
    rank = values.rank("min" if has_many else "dense").cast(pl.Int64) - 1
    if has_many:
        rank = (rank * _PERIODS_OF_A_SCALE // values.count()).rank("dense").cast(pl.Int64) - 1
    period, shared, labels = rank.fill_null(-1).to_numpy(), set(shared_values(values, patient)), []
    for each in range(period.max() + 1):
        span = values.filter(pl.Series(period == each)).sort()
        ends = dict.fromkeys([span[0], span[-1]])
        labels.append(" to ".join(map(value_label, ends)) if shared.issuperset(ends) else f"Period {each + 1}")
    return period, labels


def _transport(
    contest: Contest,
    column: str,
    group: Integers,
    labels: list[str],
    parts: Iterator[tuple[Flags, Flags]],
    notes: list[str],
) -> Transport:
    shape = (1, *contest.corrector.event.shape)
    risk, flagged = np.full(shape, np.nan, np.float32), np.zeros(shape, bool)
    for number, (train, test) in enumerate(parts):
        found = _refit(
            contest,
            train,
            test,
            seed_for(contest.spec.seed, column, number),
            f"Leaving out {column}, part {number + 1}",
        )
        if isinstance(found, str):
            notes.append(f"{', '.join(labels[each] for each in np.unique(group[test]))} could not be tested. {found}")
        else:
            risk[0, test], flagged[0, test] = found.risk[0, test], found.flagged[0, test]
    if blanks := int((group < 0).sum()):
        notes.append(f"{blanks:,} rows have no {column} and were not tested.")
    if len(labels) < 2:
        notes = [f"{column} has fewer than two values in the cohort, so nothing could be left out."]
    judged = contest.predictions(*contest.as_one_event(risk, flagged))
    return Transport(column, pool(judged, np.array([*labels, ""])[group], order=labels), judged.estimates(), notes)


def _refit(contest: Contest, train: Flags, test: Flags, seed: int, stage: str) -> Risks | str:
    """The risks of the test rows, or why there are none."""
    data, winner = contest.queue.data, contest.winner
    split = set_apart(data, train, test, seed)
    try:
        layout = Splits(cross_validation(data, split.train, _INNER_FOLDS, 1, seed), split)
    except InputError:
        return "The rows left to train on have too few patients of one class."
    candidates = [each.candidate for each in winner.weighted_members()]
    if len(candidates) > 1:
        candidates.append(replace(winner.candidate, members=tuple(candidates)))
    entry = run_candidates(contest.queue, candidates, layout, contest.corrector, stage)[-1]
    return entry.held_out or entry.reason or ""
