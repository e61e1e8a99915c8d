"""The risk by the horizon that was observed: in a cohort, above each threshold, and as each row's pseudo-value.

It is the Aalen-Johansen estimate, which without competing events is 1 - Kaplan-Meier.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.censored_errors import observed_influence
from rarecast.stats.estimate import Estimate, defined, wilson
from rarecast.stats.follow_up import CENSORED, EVENT, FollowUp
from rarecast.stats.outcome import Outcome

__all__ = ["observed_above", "observed_risk", "observed_share", "pseudo_values"]

Floats = NDArray[np.float64]


def observed_risk(outcome: Outcome, status: int = EVENT) -> Estimate:
    """Estimate the risk of the event, or of the competing one, with Wilson's interval for the `observed_share`."""
    share, size = observed_share(outcome, status)
    return replace(wilson(share * size, size), estimate=defined(share))


def observed_share(outcome: Outcome, status: int = EVENT) -> tuple[float, float]:
    """Estimate the share with the event, and how many independent, equal rows would give it the same variance.

    The variance is Greenwood's, or with competing events the infinitesimal jackknife's. It takes sampling weights, and
    censoring weights from a model, as known. Censoring must have been estimated in these rows; if their follow-up stops
    short of the horizon, the result is (NaN, 0).
    """
    follow_up, weights = outcome.follow_up, outcome.judge_weights
    weights = np.ones(len(outcome)) if weights is None else weights
    if not weights.any():
        return np.nan, 0.0
    had_it = outcome.any_event if follow_up is None else follow_up.by_horizon(status)
    share = float(np.average(had_it, weights=weights))
    if follow_up is not None and _has_plain_weights(outcome):
        parts = observed_influence(follow_up, status)
    else:
        parts = weights * (had_it - share) / weights.sum()
    if (variance := float(np.square(_by_patient(outcome, parts)).sum())) > 1e-18:
        return share, share * (1 - share) / variance
    return share, float(weights.sum() ** 2 / np.square(_by_patient(outcome, weights)).sum())


def observed_above(follow_up: FollowUp, risk: NDArray, thresholds: Floats, sampling: NDArray | None) -> Floats:
    """Find the share of rows that reach each of the rising `thresholds`, and the risk observed among those alone.

    The risk is NaN where none of them is followed to the horizon. A row with a NaN risk is left out.
    """
    weight = np.where(np.isnan(risk), 0.0, 1.0 if sampling is None else sampling)
    step, steps = _steps(follow_up)
    reached = np.searchsorted(thresholds, np.nan_to_num(risk, nan=-1), side="right")
    members = np.split(
        np.argsort(reached, kind="stable"), np.cumsum(np.bincount(reached, minlength=len(thresholds) + 1))
    )
    leaving, is_followed, found = np.zeros((3, steps)), False, np.full((2, len(thresholds)), np.nan)
    for place in reversed(range(len(thresholds))):
        rows = members[place + 1]
        leaving += _leaving(follow_up, step, steps, rows, weight)
        is_followed |= bool((follow_up.time[rows] >= follow_up.horizon).any())
        found[0, place] = leaving[0].sum() / weight.sum()
        if is_followed:
            found[1, place] = _aalen_johansen(_at_risk(leaving), leaving)[1][-1]
    return found


def pseudo_values(outcome: Outcome) -> Floats | None:
    """Compute each row's jackknife pseudo-value of the observed risk (Andersen, Klein and Rosthøj 2003).

    They are exact. Under censoring they need unweighted rows and Kaplan-Meier's weights, and are otherwise None.
    """
    follow_up = outcome.follow_up
    assert follow_up is not None
    is_case = follow_up.by_horizon(EVENT)
    if follow_up.is_complete:
        return is_case.astype(np.float64)
    if not _has_plain_weights(outcome):
        return None
    rows, (step, steps) = len(follow_up), _steps(follow_up)
    leaving = _leaving(follow_up, step, steps, np.arange(rows), np.ones(rows))
    at_risk, (_, ended, cases) = _at_risk(leaving), leaving
    free, risk = _aalen_johansen(at_risk, leaving)
    # Without a row, the steps before its own have one fewer at risk, and those after it are as they were.
    free_before, risk_before = (each[step] for each in _aalen_johansen(at_risk - 1, leaving))
    risk_after = _ratio(risk[-1] - risk[1:], free[1:])[step]
    has_ended = (follow_up.status != CENSORED) & (follow_up.time <= follow_up.horizon)
    others = at_risk[step] - 1
    own_step = _ratio(cases[step] - is_case, others) + (1 - _ratio(ended[step] - has_ended, others)) * risk_after
    return rows * risk[-1] - (rows - 1) * (risk_before + free_before * own_step)


def _has_plain_weights(outcome: Outcome) -> bool:
    return outcome.weights is None and outcome.follow_up is not None and outcome.follow_up.censoring.relative is None


def _by_patient(outcome: Outcome, values: Floats) -> NDArray:
    return values if outcome.patient is None else np.bincount(outcome.patient, values)


def _steps(follow_up: FollowUp) -> tuple[NDArray[np.intp], int]:
    """Give each row the last step at which it is at risk, and count the steps.

    There is a step at each time of an event of any kind up to the horizon, and one before them all.
    """
    times = np.unique(follow_up.time[(follow_up.status != CENSORED) & (follow_up.time <= follow_up.horizon)])
    return np.searchsorted(times, follow_up.time, side="right"), len(times) + 1


def _leaving(follow_up: FollowUp, step: NDArray, steps: int, rows: NDArray, weight: Floats) -> Floats:
    """Sum the weight of `rows` that leave at each step: for any reason, with any event, and with the event."""
    status = np.where(follow_up.time[rows] <= follow_up.horizon, follow_up.status[rows], CENSORED)
    kinds = (True, status != CENSORED, status == EVENT)
    return np.array([np.bincount(step[rows], weight[rows] * kind, minlength=steps) for kind in kinds])


def _at_risk(leaving: Floats) -> Floats:
    return np.cumsum(leaving[0, ::-1])[::-1]


def _aalen_johansen(at_risk: Floats, leaving: Floats) -> tuple[Floats, Floats]:
    """Estimate the chance of being event-free, and the risk of the event, at the start and then after each step."""
    ending, event = _ratio(leaving[1:], at_risk)
    free = np.append(1, np.cumprod(1 - ending))
    return free, np.append(0, np.cumsum(free[:-1] * event))


def _ratio(top: NDArray, bottom: NDArray) -> Floats:
    """Divide, giving 0 where nobody is left."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)
