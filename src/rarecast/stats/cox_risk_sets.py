"""Who is at risk at each event of a Cox or Fine-Gray regression, and sums over them in linear time.

An event is a row whose status is EVENT. Figures "for each event" are in order of time.
"""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT

__all__ = ["RiskSets"]

Floats = NDArray[np.float64]


class RiskSets:
    """The risk sets of a partial likelihood. Rows whose status is COMPETING stay in them, as in Fine and Gray's.

    With `efron`, the j-th of d tied events sees only the share 1 - j/d of the rows that are tied (Efron 1977).
    """

    def __init__(self, time: Floats, status: NDArray, weights: Floats, *, efron: bool, until: float) -> None:
        self.weights = weights
        events = np.flatnonzero((status == EVENT) & (weights > 0))
        self.events = events[np.argsort(time[events], kind="stable")]
        self.times, first, self.place, tied = np.unique(
            time[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self.counted = time[self.events] <= until  # in the likelihood; later events only extend the baseline
        self.event_weights = (self._by_time(weights[self.events]) / tied)[self.place]
        self._gone = (np.arange(len(events)) - first[self.place]) / tied[self.place] * efron
        self._reached = np.searchsorted(self.times, time, side="right")  # how many of the event times each row saw
        self._competing = np.flatnonzero((status == COMPETING) & (weights > 0))
        if len(self._competing):
            self._censoring = _Uncensored(time, status == CENSORED, weights)
            self._uncensored = self._censoring.before[self._censoring.place[self.events[first]]]
            self._stands_for = 1 / self._censoring.before[self._censoring.place[self._competing]]

    def totals(self, values: Floats) -> Floats:
        """For each event, sum the values of the rows at risk."""
        size = len(self.times) + 1
        at_risk = _from_the_end(np.bincount(self._reached, values, size))[1:]
        if len(rows := self._competing):
            stayed = np.bincount(self._reached[rows], values[rows] * self._stands_for, size)
            at_risk = at_risk + self._uncensored * np.cumsum(stayed)[:-1]
        return at_risk[self.place] - self._gone * self._by_time(values[self.events])[self.place]

    def accrued(self, steps: Floats) -> Floats:
        """For each row, sum the steps of the events at which it was at risk. This is the transpose of `totals`."""
        by_time = self._by_time(steps)
        accrued = np.append(0, np.cumsum(by_time))[self._reached]
        accrued[self.events] -= self._by_time(steps * self._gone)[self.place]
        if len(rows := self._competing):
            later = np.append(_from_the_end(by_time * self._uncensored), 0)
            accrued[rows] += self._stands_for * later[self._reached[rows]]
        return accrued

    def cumulative(self, steps: Floats, times: NDArray) -> Floats:
        """Sum the steps of the events at or before each of `times`."""
        return np.append(0, np.cumsum(self._by_time(steps)))[np.searchsorted(self.times, times, side="right")]

    def earlier_incidence(self) -> Floats:
        """For each event, give the product-limit estimate of the risk just before it."""
        at_risk = self.totals(self.weights)[np.searchsorted(self.place, np.arange(len(self.times)))]
        free = np.cumprod(1 - self._by_time(self.event_weights) / at_risk)
        return 1 - np.append(1, free)[self.place]

    def through_censoring(self, values: Floats, steps: Floats) -> Floats | float:
        """Find how each row, by its part in the estimate of censoring, lowers the sum of `values * accrued(steps)`.

        This gives the term psi of Fine and Gray (1999), JASA 94:496-509.
        """
        if not len(rows := self._competing):
            return 0.0
        censoring = self._censoring
        size = len(censoring.before)
        stayed = np.bincount(censoring.place[rows], values[rows] * self._stands_for, size)
        later = np.bincount(censoring.place[self.events], steps * self._uncensored[self.place], size)
        effect = (np.cumsum(stayed) - stayed) * _from_the_end(later) / censoring.at_risk
        return censoring.is_censored * effect[censoring.place] - np.cumsum(effect * censoring.hazard)[censoring.place]

    def _by_time(self, of_events: Floats) -> Floats:
        return np.bincount(self.place, of_events, len(self.times)).astype(np.float64, copy=False)


class _Uncensored:
    """The Kaplan-Meier estimate of staying uncensored. As in R's cmprsk, tied events are still at risk of censoring."""

    def __init__(self, time: Floats, is_censored: NDArray[np.bool_], weights: Floats) -> None:
        self.is_censored, self.place = is_censored, np.unique(time, return_inverse=True)[1]
        self.at_risk = np.maximum(_from_the_end(np.bincount(self.place, weights)), 1e-300)
        self.hazard = np.bincount(self.place, weights * is_censored) / self.at_risk
        self.before = np.append(1, np.cumprod(1 - self.hazard)[:-1])


def _from_the_end(values: NDArray) -> Floats:
    return np.cumsum(values[::-1])[::-1]
