"""Observed against predicted risk: a smooth curve with its band, binned points, and how far both are from ideal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.stats import splines
from rarecast.stats.estimate import Z_95, Estimate, wilson
from rarecast.stats.logistic import expit, fit_logistic, logit, sandwich
from rarecast.stats.lowess import lowess
from rarecast.stats.predictions import Predictions
from rarecast.stats.privacy import shown_quantiles
from rarecast.stats.quantiles import quantiles
from rarecast.stats.small_counts import merged_runs

__all__ = ["CalibrationBin", "CalibrationCurve", "CalibrationPoint", "curve_of"]

_BINS = 10
_DRAWN_BETWEEN = (0.005, 0.995)  # quantiles of risk; beyond them a curve rests on a handful of patients
_POINTS = 40  # evenly spaced in risk, and as many again in log odds
_FIT_STEP = 0.002  # in log odds; rows this close are fitted as one


@dataclass(frozen=True)
class CalibrationPoint:
    risk: float
    observed: float
    low: float
    high: float


@dataclass(frozen=True)
class CalibrationBin:
    risk: float  # the mean in the bin
    observed: Estimate
    rows: float  # the mean over repeats, unweighted
    events: float


@dataclass(frozen=True)
class CalibrationCurve:
    smooth: list[CalibrationPoint]  # empty if the risks are all equal or one class is absent
    bins: list[CalibrationBin]
    ici: float | None  # the mean gap between a risk and the lowess curve
    e50: float | None
    e90: float | None
    emax: float | None


def curve_of(judged: Predictions, hide_below: int = 0) -> CalibrationCurve:
    """Estimate one target's calibration curve in each repeat, and average the curves.

    The band is pointwise, and allows for weights and for rows that share a patient. Bins are joined until none has
    from 1 to under `hide_below` events or non-events.
    """
    if judged.rows == 0:
        return CalibrationCurve([], [], None, None, None, None)
    repeats = [judged.with_risk(risk[None]).scored() for risk in judged.risk]
    repeats = [each for each in repeats if each.rows]
    gaps = np.mean([_gaps(each) for each in repeats], axis=0).tolist()
    return CalibrationCurve(_smooth(repeats), _binned(repeats, hide_below), *gaps)


def _gaps(one: Predictions) -> list[float]:
    """Compute ICI, E50, E90 and Emax (Austin and Steyerberg 2019, Stat Med 38:4051-4065), as rms's val.prob."""
    gap = np.abs(one.risk.ravel() - lowess(one.risk.ravel(), one.event, one.weights))
    return [np.average(gap, weights=one.weights), *quantiles(gap, [0.5, 0.9], one.weights), gap.max()]


def _smooth(repeats: list[Predictions]) -> list[CalibrationPoint]:
    repeats = [each for each in repeats if each.outcome.rarest and np.ptp(logit(each.risk)) > _FIT_STEP]
    if not repeats:
        return []
    pooled = np.concatenate([each.risk.ravel() for each in repeats])
    low, high = shown_quantiles(pooled, np.quantile(pooled, _DRAWN_BETWEEN))
    between = expit(np.linspace(logit(low), logit(high), _POINTS))[1:-1].clip(low, high)
    grid = np.union1d(np.linspace(low, high, _POINTS), between)
    curves = np.mean([_spline_curve(each, logit(grid)) for each in repeats], axis=0)
    return [CalibrationPoint(*point) for point in zip(grid.tolist(), *curves.tolist(), strict=True)]


def _spline_curve(one: Predictions, grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fit a logistic regression on a spline of the log odds. Firth's penalty keeps it finite with few events."""
    log_odds, weight = logit(one.risk.ravel()), one.repeats[0].weight
    steps = np.floor((log_odds - log_odds.min()) / _FIT_STEP).astype(np.int64)
    place = (np.cumsum(np.bincount(steps) > 0) - 1)[steps]
    totals = np.bincount(place, weight)
    at = np.bincount(place, weight * log_odds) / totals
    share = np.bincount(place, weight * one.event) / totals

    fewer = one.outcome.rarest
    knots = splines.knots(log_odds, min(3 if fewer < 100 else 4 if fewer < 500 else 5, at.size))
    design, drawn = (np.column_stack([np.ones(x.size), splines.basis(x, knots)]) for x in (at, grid))
    fit = fit_logistic(design, share, weights=totals, firth=True)

    covariance, patient = fit.covariance, one.outcome.patient
    if not one.outcome.is_simple_sample:
        residual = weight * (one.event - expit(design @ fit.coefficients)[place])
        covariance = sandwich(covariance, design[place], residual, np.arange(one.rows) if patient is None else patient)
    variance = (drawn @ covariance * drawn).sum(axis=1)
    centre, half = drawn @ fit.coefficients, Z_95 * np.sqrt(np.maximum(variance, 0))
    return expit([centre, centre - half, centre + half])


def _binned(repeats: list[Predictions], hide_below: int) -> list[CalibrationBin]:
    """Group the rows into tenths of risk, with the same edges in every repeat. Equal risks stay together."""
    pooled = np.concatenate([each.risk.ravel() for each in repeats])
    edges = np.unique(np.quantile(pooled, np.arange(1, _BINS) / _BINS, method="lower"))
    sums = np.sum([_bin_sums(each, edges) for each in repeats], axis=0)
    sums = sums[sums[:, 0] > 0]
    counts = np.column_stack([sums[:, 1], sums[:, 0] - sums[:, 1]]) / len(repeats)
    bins = []
    for run in merged_runs(counts, hide_below):
        rows, events, weight, hits, risk, size = sums[run].sum(axis=0).tolist()
        size /= len(repeats)
        observed = wilson(hits / weight * size, size)
        bins.append(CalibrationBin(risk / weight, observed, rows / len(repeats), events / len(repeats)))
    return bins


def _bin_sums(one: Predictions, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    place, sums = np.searchsorted(edges, one.risk.ravel()), np.zeros((edges.size + 1, 6))
    for number in np.flatnonzero(np.bincount(place)):
        weight = one.repeats[0].weight * (place == number)
        total, hits = weight.sum(), weight[one.event].sum()
        share = hits / total
        # The number of independent, equal rows that would give this share the same variance.
        variance = np.square(_by_patient(one, weight * (one.event - share))).sum() / total**2
        size = (
            share * (1 - share) / variance if variance > 1e-18 else total**2 / np.square(_by_patient(one, weight)).sum()
        )
        rows, events = np.count_nonzero(weight), np.count_nonzero(weight[one.event])
        sums[number] = rows, events, total, hits, (weight * one.risk.ravel()).sum(), size
    return sums


def _by_patient(one: Predictions, values: NDArray[np.float64]) -> NDArray:
    return values if one.outcome.patient is None else np.bincount(one.outcome.patient, values)
