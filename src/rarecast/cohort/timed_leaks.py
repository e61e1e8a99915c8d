"""The leak screen for a risk by a horizon, where a column may also give away the time or a later or competing event."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.leaks import Contrast, Screen, Screening, crossed_auroc
from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from rarecast.stats.ranks import auroc

__all__ = ["TimedScreen"]

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_FEWEST_ROWS = 20  # for a correlation with time
_MOST_ROWS = 2000  # that it is measured on
_MOST_LEVELS = 32
_SAME, _ALIKE = 0.9, 0.8  # rank correlations with the time of the event. No real predictor comes near them
_TELLS_TIME = "it tells how long the patient was followed"


class TimedScreen(Screen):
    """Screens against the outcome at the horizon where that is known, and against how and when follow-up ended."""

    def __init__(self, follow_up: FollowUp, named_censored: Flags, held_out: Flags | None = None) -> None:
        """Prepare the screen. `named_censored` marks the rows whose other event the study takes for censoring."""
        event = follow_up.by_horizon(EVENT)
        super().__init__(event.astype(np.int64), 2, held_out, known=~follow_up.by_horizon(CENSORED))
        self._rows = np.ones(len(event), np.bool_) if held_out is None or not self.has_hold_out else ~held_out
        self._own = own = follow_up.take(self._rows).reweighted()
        self._observed = None if own.is_complete else Screen(event[self._rows].astype(np.int64), 2)
        endings = {"the event, at any time": own.status == EVENT}
        if (other := (own.status == COMPETING) | named_censored[self._rows]).any():
            endings |= {"another event": other, "an event of any kind": other | (own.status == EVENT)}
        self._endings = {
            words: Screen(flag.astype(np.int64), 2) for words, flag in endings.items() if 0 < flag.sum() < len(flag)
        }
        self._ended, self._censored = (_some(flag) for flag in (own.status != CENSORED, own.status == CENSORED))

    def judge(self, values: Floats, *, category: bool) -> Screening:
        known, own = super().judge(values, category=category), values[self._rows]
        verdict = known
        if self._observed:
            # Among the known outcomes, only events have a value that came in lately, such as a new drug. So a
            # one-sided sign counts only if the censored rows lack the value too.
            observed = self._observed.judge(own, category=category)
            leak = known.leak if known.tells_all else observed.leak
            strength = self._weighted_auroc(own, known.auroc, category=category)
            verdict = Screening(leak, strength, observed.only_in_events, known.resembles)
        if verdict.leak:
            return verdict
        signs = [self._by_time(own, category=category)]
        signs += [_by_ending(own, screen, words, category=category) for words, screen in self._endings.items()]
        leak = next((how for how, is_certain in filter(None, signs) if is_certain), None)
        doubt = next((how for how, _ in filter(None, signs)), None)
        return replace(verdict, leak=leak, resembles=verdict.resembles or doubt)

    def contrasts(self, classes: Sequence[str]) -> list[Contrast]:
        """Compare the events by the horizon with every other row, censored or not, and then each way of ending."""
        rows = np.flatnonzero(self._rows)
        found = [Contrast(rows, self._own.by_horizon(EVENT), ("no event seen by the horizon", "the event"))]
        for words, screen in self._endings.items():
            ending = words.replace(",", "")
            found.append(Contrast(rows, screen.events[0], (f"no record of {ending}", ending), is_the_outcome=False))
        return found

    def order_predicts(self, order: Floats) -> float | None:
        found = super().order_predicts(order)
        return found if not self._observed or self._observed.order_predicts(order[self._rows]) else None

    def given_away(self, columns: dict[str, Floats]) -> dict[str, str]:
        """Find the numbers that tell the time together with another, as the age at death does with the age at entry."""
        time = self._own.time[self._ended]
        if len(time) < _FEWEST_ROWS or len(columns) < 2 or not np.ptp(time):
            return {}
        names, rows = list(columns), np.flatnonzero(self._rows)[self._ended]
        scaled = np.column_stack([_standardised(values[rows]) for values in columns.values()])
        with_time, between = scaled.T @ _standardised(time), scaled.T @ scaled
        found = {}
        for place, name in enumerate(names):
            # The R-squared of time on this column and each other, and this column's share in it.
            partial = with_time[place] - between[place] * with_time
            explained = with_time**2 + partial**2 / np.maximum(1 - between[place] ** 2, 1e-9)
            if explained[other := int(explained.argmax())] >= _SAME and partial[other] > 0 and other != place:
                found[name] = f'with "{names[other]}", {_TELLS_TIME}'
        return found

    def _by_time(self, values: Floats, *, category: bool) -> tuple[str, bool] | None:
        """Say how the column follows the time, and whether it is surely a leak."""
        time = self._own.time
        with_events = _rank_correlation(values[self._ended], time[self._ended], category=category)
        # The date of entry also tells when a patient is censored, but it falls as the time rises.
        with_censoring = 0 if category else _rank_correlation(values[self._censored], time[self._censored])
        if abs(with_events) >= _SAME or (with_censoring >= _SAME and with_events > 0.2):
            return _TELLS_TIME, True
        if _is_cut_of(values[self._ended], time[self._ended]):
            return _TELLS_TIME, True
        if abs(with_events) >= _ALIKE:
            return f"it follows the time of the event closely (a rank correlation of {with_events:.2f})", False
        return None

    def _weighted_auroc(self, values: Floats, unweighted: float, *, category: bool) -> float:
        """Measure a column's AUROC at the horizon with censoring weights, unless only bins of it predict."""
        weights, event = self._own.weights, self._own.by_horizon(EVENT)
        assert self._observed is not None
        if category:
            codes = np.nan_to_num(values + 1).astype(np.int64)
            table = np.bincount(4 * codes + self._observed.cells[0], weights, 4 * (codes.max() + 1)).reshape(-1, 2, 2)
            return crossed_auroc(table, table)
        rows = ~np.isnan(values) & (weights > 0)
        if unweighted == 0.5 or len(np.unique(event[rows])) < 2:
            return unweighted
        found = auroc(event[rows], values[rows], weights[rows])
        found = max(found, 1 - found)
        return unweighted if unweighted > found + 0.1 else found


def _by_ending(values: Floats, screen: Screen, words: str, *, category: bool) -> tuple[str, bool] | None:
    """Say how the column tells whether follow-up ended in one way, and whether it is surely a leak.

    With long follow-up, all of the oldest or sickest patients die. So a value that only events have is certain to be a
    leak only if it covers many of them.
    """
    if screen.judge(values, category=category).tells_all:
        return f"it almost always tells whether the patient had {words}", True
    ended, blank = screen.events[0], np.isnan(values)
    marks = [blank, ~blank]
    if len(levels := np.unique(values[~blank][:_MOST_ROWS])) <= (_MOST_LEVELS if category else 2):
        marks += [values == level for level in levels]
        marks.append(~blank & ~max(marks[2:], key=np.count_nonzero, default=blank))
    share = 0.0
    for mark in marks:
        rows, hits = np.count_nonzero(mark), np.count_nonzero(mark & ended)
        if hits >= 0.995 * rows and hits * math.log(ended.mean()) < math.log(1e-9):
            share = max(share, hits / np.count_nonzero(ended))
    if share < 0.1:
        return None
    return (
        f"{share:.0%} of the rows with {words.partition(',')[0]} have a value that practically no other has",
        share >= 0.3,
    )


def _some(flag: Flags) -> NDArray[np.intp]:
    rows = np.flatnonzero(flag)
    return rows[:: 1 + len(rows) // _MOST_ROWS]


def _rank_correlation(values: Floats, time: Floats, *, category: bool = False) -> float:
    """Correlate the ranks, or give 0 with too few rows. A level stands for the mean rank of its rows' times."""
    known = ~np.isnan(values)
    if known.sum() < _FEWEST_ROWS:
        return 0.0
    values, ranks = values[known], pl.Series(time[known]).rank().to_numpy()
    if category:
        _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if len(values) < 10 * len(sizes):
            return 0.0
        values = (np.bincount(codes, ranks) / sizes)[codes]
    return float(_standardised(pl.Series(values).rank().to_numpy()) @ _standardised(ranks))


def _is_cut_of(values: Floats, time: Floats) -> bool:
    """Whether the column has two values, one for the short times and one for the long."""
    if len(levels := np.unique(values[~np.isnan(values)])) != 2:
        return False
    first, second = (time[values == level] for level in levels)
    return min(len(first), len(second)) >= 10 and bool(first.max() < second.min() or second.max() < first.min())


def _standardised(values: Floats) -> Floats:
    """Centre the values and scale them to length 1. Blanks, and a constant column, become 0."""
    known = ~np.isnan(values)
    centred = np.where(known, values - (values[known].mean() if known.any() else 0), 0)
    return centred / (np.linalg.norm(centred) or 1)
