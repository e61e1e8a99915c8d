"""The evidence that only a risk by a horizon has: the observed risk, further slopes, and risk groups over time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rarecast.results.evidence import AtHorizon, RiskGroup
from rarecast.stats.estimate import UNDEFINED, Estimate, wald
from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from rarecast.stats.hazard_calibration import hazard_slope, pseudo_value_fit
from rarecast.stats.metrics import mean_where_defined
from rarecast.stats.observed_risk import observed_risk, pseudo_values
from rarecast.stats.outcome import Outcome
from rarecast.stats.predictions import Predictions
from rarecast.stats.privacy import FEWEST_PATIENTS, rounded
from rarecast.stats.small_counts import is_small, merged_runs

__all__ = ["at_horizon"]

_GROUPS = 4
_STEPS_BETWEEN_TICKS = 10


def at_horizon(judged: Predictions, hide_below: int = 0) -> AtHorizon | None:
    """Gather what the follow-up adds to an assessment, or None without one. Every row must have a risk."""
    outcome, follow_up = judged.outcome, judged.outcome.follow_up
    if follow_up is None or judged.rows == 0:
        return None
    repeats = judged.by_repeat()
    fits = [_calibration_fits(each) for each in repeats if each.has_both_outcomes]
    slope, pseudo_intercept, pseudo_slope = map(_averaged, zip(*fits, strict=True)) if fits else [UNDEFINED] * 3
    ticks = _ticks(follow_up.horizon)
    times = ticks if hide_below > 1 else _between(ticks)
    competing, censored = (int(follow_up.by_horizon(status).sum()) for status in (COMPETING, CENSORED))
    beyond = judged.rows - judged.events - competing - censored
    is_hidden = is_small([competing, censored, beyond], hide_below).any()
    groups = _risk_groups(repeats[0], times, ticks, hide_below)
    if is_hidden:  # the numbers at risk at the horizon would add up to a hidden count
        groups = [replace(each, at_risk=[*each.at_risk[:-1], None]) for each in groups]
    return AtHorizon(
        horizon=follow_up.horizon,
        censored=None if is_hidden else censored,
        observed=observed_risk(outcome),
        competing=observed_risk(outcome, COMPETING) if competing and not is_small(competing, hide_below) else None,
        has_competing=competing > 0,
        is_censored=outcome.is_censored,
        hazard_slope=slope,
        pseudo_intercept=pseudo_intercept,
        pseudo_slope=pseudo_slope,
        times=times.tolist(),
        ticks=ticks.tolist(),
        risk_groups=groups,
    )


def _calibration_fits(one: Predictions) -> list[tuple[float, float]]:
    outcome, risk = one.outcome, one.risk.ravel()
    values = pseudo_values(outcome)
    by_pseudo_values = [pseudo_value_fit(outcome, values, risk, with_slope=each) for each in (False, True)]
    return [hazard_slope(outcome, risk), *by_pseudo_values]


def _averaged(fits: Sequence[tuple[float, float]]) -> Estimate:
    """Average the repeats' estimates and their standard errors."""
    return wald(*mean_where_defined(np.array(fits), axis=0).tolist())


def _ticks(horizon: float) -> NDArray[np.float64]:
    """Cut the time up to the horizon into about five equal parts, choosing the roundest length."""

    def awkwardness(parts: int) -> tuple[int, bool, int]:
        digits = f"{horizon / parts:.5e}".split("e")[0].replace(".", "").rstrip("0")
        return len(digits), digits not in ("1", "2", "5"), abs(parts - 5)

    ticks = np.linspace(0, horizon, min(range(3, 8), key=awkwardness) + 1)
    return np.append(ticks[:-1].round(0 if ticks[1] > 10 else 2 - int(np.floor(np.log10(ticks[1])))), horizon)


def _between(ticks: NDArray[np.float64]) -> NDArray[np.float64]:
    places = np.arange((len(ticks) - 1) * _STEPS_BETWEEN_TICKS + 1) / _STEPS_BETWEEN_TICKS
    return np.interp(places, np.arange(len(ticks)), ticks)


def _risk_groups(one: Predictions, times: NDArray, ticks: NDArray, hide_below: int) -> list[RiskGroup]:
    """Cut the rows at round risks near the quartiles, and merge groups until none is small."""
    risk, event = one.risk.ravel(), one.event
    edges = np.unique(rounded(np.quantile(risk, np.arange(1, _GROUPS) / _GROUPS), 0, digits=2))
    place = np.searchsorted(edges, risk, side="right")
    filled = np.unique(place)
    sizes = np.bincount(place)[filled]
    by_outcome = np.column_stack([np.bincount(place, event)[filled], np.bincount(place, ~event)[filled]])
    runs = merged_runs(by_outcome if hide_below > 1 else sizes[:, None], max(hide_below, FEWEST_PATIENTS))
    limits = [None, *(float(edges[filled[run.start] - 1]) for run in runs[1:]), None]
    groups = []
    for run, low, high in zip(runs, limits, limits[1:], strict=False):
        rows = np.isin(place, filled[run])
        outcome = one.outcome.take(rows).simplified()
        assert outcome.follow_up is not None
        incidence = _incidence(outcome, times)
        at_risk = (outcome.follow_up.time >= ticks[:, None]).sum(axis=1).tolist()
        if hide_below > 1:  # and so the times are the ticks
            shown = _safe_ticks(outcome.follow_up, ticks, hide_below)
            incidence, at_risk = (
                [x if ok else None for x, ok in zip(each, shown, strict=True)] for each in (incidence, at_risk)
            )
        predicted = float(np.average(risk[rows], weights=outcome.weights))
        groups.append(RiskGroup(low, high, predicted, observed_risk(outcome), incidence, at_risk))
    return groups


def _incidence(outcome: Outcome, times: NDArray) -> list[float | None]:
    """Estimate the risk by each time, as far as anyone is followed, or to the end if nobody was left."""
    follow_up = outcome.follow_up
    assert follow_up is not None
    # Weights from a model need not average 1, as Kaplan-Meier's do. The curve must still end at the observed risk.
    risks = follow_up.incidence(times, outcome.weights) / (np.average(follow_up.weights, weights=outcome.weights) or 1)
    last = follow_up.time.max()
    is_known = (times <= last) | (follow_up.status[follow_up.time == last] != CENSORED).all()
    return [risk if known else None for risk, known in zip(risks.tolist(), is_known, strict=True)]


def _safe_ticks(follow_up: FollowUp, ticks: NDArray, hide_below: int) -> list[bool]:
    """Mark the ticks to show, so that the events and other losses between two of them, and those left, are not few."""
    gone, is_event = follow_up.time < ticks[:, None], follow_up.status == EVENT
    events = ((follow_up.time <= ticks[:, None]) & is_event).sum(axis=1)
    totals = np.column_stack([events, (gone & ~is_event).sum(axis=1), gone.sum(axis=1)])
    shown, last = [], np.zeros(3)
    for row in totals:
        # The group's events by the horizon follow from its observed risk, so those still to come count too.
        counts = [*(row - last), events[-1] - row[0], len(follow_up) - row[2]]
        shown.append(not is_small(counts, hide_below).any())
        last = row if shown[-1] else last
    return shown
