"""The calibration intercept and slope (Cox 1958, Biometrika 45:562-565), once or for many resamples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.logistic import fit_logistic, logit
from rarecast.stats.newton import maximise_damped

__all__ = ["Calibration", "calibration", "resampled_intercepts", "resampled_slopes"]

_MAX_STEPS = 40
_SETTLED = 3e-3  # in log odds; Newton's method leaves about the square of its last step


@dataclass(frozen=True)
class Calibration:
    """A calibration line. All is NaN with one class. The slope is NaN if risks are constant or separate the classes."""

    intercept: float = np.nan  # with the slope held at 1
    intercept_error: float = np.nan
    slope: float = np.nan
    slope_error: float = np.nan
    joint_intercept: float = np.nan  # fitted along with the slope


def calibration(event: NDArray[np.bool_], risk: NDArray, weights: NDArray | None = None) -> Calibration:
    """Regress the event on the log odds of the risk. The standard errors assume independent, unweighted rows."""
    if weights is not None:
        event, risk, weights = event[weights > 0], risk[weights > 0], weights[weights > 0]
    if event.all() or not event.any():
        return Calibration()
    log_odds, ones = logit(risk), np.ones(event.size)
    guess = logit(np.average(event, weights=weights)) - logit(np.average(risk, weights=weights))
    level = fit_logistic(ones[:, None], event, weights=weights, offset=log_odds, start=[guess])
    intercept, error = float(level.coefficients[0]), float(np.sqrt(level.covariance[0, 0]))
    cases, controls = log_odds[event], log_odds[~event]
    if cases.min() >= controls.max() or cases.max() <= controls.min():
        return Calibration(intercept, error)
    centre = log_odds.mean()
    design = np.array([ones, log_odds - centre]).T
    line = fit_logistic(design, event, weights=weights, start=[intercept + centre, 1.0])
    if not line.converged:
        return Calibration(intercept, error)
    height, slope = line.coefficients.tolist()
    return Calibration(intercept, error, slope, float(np.sqrt(line.covariance[1, 1])), float(height - slope * centre))


def resampled_intercepts(
    log_odds: NDArray[np.float64], events: NDArray[np.float64], totals: NDArray[np.float64], start: float
) -> NDArray[np.float64]:
    """Fit the calibration intercept to each column of `events` and `totals`, which are bins by resamples."""
    observed = events.sum(axis=0, keepdims=True)
    first = np.where((observed > 0) & (observed < totals.sum(axis=0)), start, np.nan)
    against = np.exp(-log_odds).astype(np.float32)[:, None]

    def step_from(intercept: NDArray, observed: NDArray, weight: NDArray) -> tuple[NDArray, NDArray]:
        risk = 1 / (1 + against * np.exp(-intercept).astype(np.float32))
        expected = weight * risk
        step = (observed - expected.sum(axis=0)) / (expected * (1 - risk)).sum(axis=0)
        return step.clip(-1, 1), np.abs(step[0])

    return _newton_by_column(first, observed, totals.astype(np.float32), step_from, drop_below=0)[0]


def resampled_slopes(
    log_odds: NDArray[np.float64], events: NDArray[np.float64], totals: NDArray[np.float64], start: Calibration
) -> NDArray[np.float64]:
    """Fit the calibration slope in each resample (column), from `start`, the fit to all rows. NaN under separation."""
    slopes = np.full(events.shape[1], np.nan)
    if np.isnan(start.slope):
        return slopes
    centre = np.average(log_odds, weights=events.sum(axis=1) + 1e-9)
    spread = np.sqrt(np.average((log_odds - centre) ** 2, weights=totals.sum(axis=1) + 1e-9))
    x = ((log_odds - centre) / spread).astype(np.float32)
    powers = np.array([np.ones_like(x), x, x * x])

    def step_from(line: NDArray, cases: NDArray, weight: NDArray) -> tuple[NDArray, NDArray]:
        height, slope = line
        risk = 1 / (1 + np.exp(-height - slope * x[:, None]))
        expected = weight * risk
        g0, g1 = np.einsum("ki,ij->kj", powers[:2], cases - expected)
        h0, h1, h2 = np.einsum("ki,ij->kj", powers, expected * (1 - risk))
        step = np.array([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]) / (h0 * h2 - h1 * h1)
        size = np.abs(step).sum(axis=0)
        return 1 / np.maximum(size / (1 + np.abs(slope) / 4), 1) * step, size

    usable = np.flatnonzero(_overlap(events > 0, totals > events))
    cases, weight = (each.astype(np.float32).take(usable, axis=1) for each in (events, totals))
    first = np.array([[start.joint_intercept + start.slope * centre], [start.slope * spread]], np.float32)
    lines = _newton_by_column(first.repeat(usable.size, axis=1), cases, weight, step_from, drop_below=0.7)
    slopes[usable] = lines[1] / spread
    return slopes


def _newton_by_column(
    start: NDArray, events: NDArray, totals: NDArray, step_from: Callable[..., tuple], *, drop_below: float
) -> NDArray:
    """Take Newton steps in every resample at once, since a thousand separate fits would outlast the study.

    `step_from` gives each column's damped step and its full size. Settled columns are dropped when the share still
    moving is under `drop_below`. A column that never settles gets NaN.
    """
    fitted, active = np.full_like(start, np.nan), np.arange(start.shape[1])

    def step_in_all(coefficients: NDArray) -> tuple[NDArray, bool]:
        nonlocal active, events, totals
        steps = np.zeros_like(coefficients)
        steps[:, active], size = step_from(coefficients.take(active, axis=1), events, totals)
        moving = size > _SETTLED
        fitted[:, active[~moving]] = (coefficients + steps)[:, active[~moving]]
        if moving.any() and moving.mean() < drop_below:
            active, events, totals = (each.compress(moving, axis=-1) for each in (active, events, totals))
        return steps, not moving.any()

    maximise_damped(start, step_in_all, _MAX_STEPS)
    return fitted


def _overlap(cases: NDArray[np.bool_], controls: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Say, for each column, whether cases and controls overlap, so that the slope is finite."""
    last = len(cases) - 1
    return (
        cases.any(axis=0)
        & controls.any(axis=0)
        & (cases.argmax(axis=0) < last - controls[::-1].argmax(axis=0))
        & (controls.argmax(axis=0) < last - cases[::-1].argmax(axis=0))
    )
