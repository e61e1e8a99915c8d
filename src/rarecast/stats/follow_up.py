"""How long each patient was followed, how that ended, and the weights that make up for those who were censored.

At a tied time, events come before censorings. An event at the horizon counts. These are the rules of R's prodlim.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

__all__ = ["CENSORED", "COMPETING", "EVENT", "Censoring", "FollowUp"]

CENSORED, EVENT, COMPETING = 0, 1, 2
_LEAST_MODELLED_CHANCE = 0.01  # so that no patient stands for more than 100 on a model's word


@dataclass(frozen=True, eq=False)
class Censoring:
    """Each row's chance of being still uncensored, which is exp(`relative` times one of the other fields)."""

    before: NDArray[np.float64]  # just before the row's own time
    after: NDArray[np.float64]  # just after it
    at_horizon: NDArray[np.float64]  # minus infinity if everyone was censored by then
    relative: NDArray[np.float64] | None = None  # the row's relative hazard of censoring; None if all are alike

    def chance(self, log_baseline: NDArray[np.float64], relative: NDArray | float | None = None) -> NDArray[np.float64]:
        """Turn one of the fields into chances, at each row's own relative hazard unless another is given."""
        if self.relative is None:
            return np.exp(log_baseline)
        own = self.relative if relative is None else relative
        return np.maximum(np.exp(own * log_baseline), _LEAST_MODELLED_CHANCE)

    def take(self, rows: NDArray) -> Self:
        arrays = (getattr(self, each.name) for each in fields(self))
        return type(self)(*(None if each is None else each[rows] for each in arrays))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class FollowUp:
    time: NDArray[np.float64]  # to the event, a competing event or the last contact; it may pass the horizon
    status: NDArray[np.int8]  # CENSORED, EVENT or COMPETING
    horizon: float
    censoring: Censoring

    @classmethod
    def of(cls, time: NDArray, status: NDArray, horizon: float, sampling: NDArray | None = None) -> Self:
        """Make a follow-up, with censoring estimated by Kaplan-Meier. `sampling` are the rows' sampling weights.

        Patients who are event-free exactly at the horizon count as followed past it if the records were cut there: that
        is, if they outnumber those followed longer, or nobody was censored earlier.
        """
        time, status = np.asarray(time, np.float64), np.asarray(status, np.int8)
        at_horizon = (status == CENSORED) & (time == horizon)
        if at_horizon.sum() > (time > horizon).sum() or not (time[status == CENSORED] < horizon).any():
            time = np.where(at_horizon, np.nextafter(horizon, np.inf), time)
        return cls(time, status, horizon, _censoring(time, status, horizon, sampling, None))

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: NDArray) -> Self:
        """Select rows, which keep the weights that they have."""
        return type(self)(self.time[rows], self.status[rows], self.horizon, self.censoring.take(rows))

    def reweighted(self, sampling: NDArray | None = None, relative: NDArray | None = None) -> Self:
        """Estimate the censoring again from these rows alone, with their own relative hazards or those given."""
        relative = self.censoring.relative if relative is None else relative
        return replace(self, censoring=_censoring(self.time, self.status, self.horizon, sampling, relative))

    def by_horizon(self, status: int) -> NDArray[np.bool_]:
        """Mark the rows whose follow-up ended in this way, at or before the horizon."""
        return (self.status == status) & (self.time <= self.horizon)

    @cached_property
    def time_rank(self) -> NDArray[np.int64]:
        """Each row's place among the distinct times."""
        return np.unique(self.time, return_inverse=True)[1]

    @property
    def has_competing(self) -> bool:
        return bool((self.status == COMPETING).any())

    @cached_property
    def is_complete(self) -> bool:
        """Whether every row's outcome at the horizon is known, and so counts once."""
        return bool((self.weights == 1).all())

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """The inverse of each row's chance of being seen until its outcome at the horizon was known, or else 0.

        All are 0 if follow-up stops short of the horizon, since nothing can then be said of it.
        """
        censoring, ended = self.censoring, self.time <= self.horizon
        chance = censoring.chance(np.where(ended, censoring.before, censoring.at_horizon))
        is_known = ~self.by_horizon(CENSORED) & np.isfinite(censoring.at_horizon)
        return np.divide(1, chance, out=np.zeros(len(self)), where=is_known)

    @property
    def chance_of_reaching(self) -> NDArray[np.float64]:
        """Each row's chance of being still uncensored at the horizon, had it no event."""
        relative = self.censoring.relative
        return np.exp(self.censoring.at_horizon * (1 if relative is None else relative))

    def combined_with(self, sampling: NDArray | None) -> NDArray[np.float64] | None:
        """Multiply sampling weights by the censoring weights. None stands for weights that are all 1."""
        if self.is_complete:
            return sampling
        return self.weights if sampling is None else self.weights * sampling

    def incidence(self, times: NDArray, sampling: NDArray | None = None, status: int = EVENT) -> NDArray[np.float64]:
        """Estimate the risk of the event by each of `times`.

        With Kaplan-Meier weights this is the Aalen-Johansen estimate, or without competing events 1 - Kaplan-Meier.
        """
        sampling = np.ones(len(self)) if sampling is None else sampling
        cases = np.flatnonzero(self.status == status)
        cases = cases[np.argsort(self.time[cases])]
        seen = self.censoring.take(cases)
        totals = np.append(0, np.cumsum(sampling[cases] / seen.chance(seen.before)))
        return np.minimum(totals[np.searchsorted(self.time[cases], times, side="right")] / sampling.sum(), 1)


def _censoring(
    time: NDArray, status: NDArray, horizon: float, sampling: NDArray | None, relative: NDArray | None
) -> Censoring:
    """Estimate the chance of staying uncensored by the reverse Kaplan-Meier method, under proportional hazards.

    Each step of the curve is that of a patient with the mean relative hazard of those at risk.
    """
    times, place = np.unique(time, return_inverse=True)
    sampling, is_censored = np.ones(len(time)) if sampling is None else sampling, status == CENSORED

    def censored_and_later(weights: NDArray) -> tuple[NDArray, NDArray]:
        from_the_end = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
        return np.bincount(place, weights * is_censored), np.append(from_the_end[1:], 0)[: len(times)]

    censored, later = censored_and_later(sampling)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.log(later / (later + censored))
        if relative is not None:
            steps *= (later + censored) / sum(censored_and_later(sampling * relative))
    curve = np.append(0, np.cumsum(np.where(censored > 0, steps, 0)))
    at_horizon = np.full(len(time), curve[np.searchsorted(times, horizon, side="right")])
    found = Censoring(curve[place], curve[place + 1], at_horizon, relative)
    if relative is None or not (time > horizon).any():
        return found
    return _adding_up(FollowUp(time, status, horizon, found), sampling)


def _adding_up(follow_up: FollowUp, sampling: NDArray) -> Censoring:
    """Adjust the curve at the horizon, by bisection, until the weights add up to the cohort, as Kaplan-Meier's do."""
    censoring, low, high = follow_up.censoring, 0.5, 2.0
    for _ in range(30):
        middle = (low + high) / 2
        tried = replace(censoring, at_horizon=middle * censoring.at_horizon)
        is_short = np.average(replace(follow_up, censoring=tried).weights, weights=sampling) < 1
        low, high = (middle, high) if is_short else (low, middle)
    return tried
