"""Refit the shape of a model's baseline hazard to a cohort. The risks by the horizon stay as they are."""

from dataclasses import replace

import numpy as np

from rarecast.model.arrays import Floats
from rarecast.model.pipeline import RiskFunction
from rarecast.model.timing import Timing
from rarecast.stats.follow_up import EVENT
from rarecast.stats.outcome import Outcome
from rarecast.stats.periods import latest_time, period_ends

__all__ = ["fitted_timing"]

_MOST_ROWS = 4000
_ROUNDS = 25
_PRIOR_EVENTS = 1  # how many events in a period the model's own shape is worth
_MOST_FACTOR = 1e4
_TINY = 1e-12


def fitted_timing(function: RiskFunction, x: Floats, outcome: Outcome) -> Timing:
    """Fit each period's factor so that the mean risk follows the observed incidence, relative to the horizon's.

    The method is iterative proportional fitting. A period with few events stays near the model's own shape, and one
    that the cohort's follow-up does not reach keeps its factor. A function without a timing gets the cohort's periods.
    """
    follow_up = outcome.follow_up
    assert follow_up is not None, "only an outcome with a follow-up has times"
    ends = period_ends(follow_up)
    timing = function.timing or Timing(follow_up.horizon, ends, np.ones(len(ends)))
    reach = min(latest_time(follow_up), follow_up.time.max())
    stops = np.unique(np.minimum(timing.ends, reach))  # of the periods, as far as they were seen
    anchor = np.searchsorted(stops, min(timing.horizon, reach))
    observed = follow_up.incidence(stops, outcome.weights)
    if reach == 0 or observed[anchor] == 0:
        return timing

    rows = np.linspace(0, len(x) - 1, min(len(x), _MOST_ROWS)).astype(np.int64)
    risk = function.risk(x[rows])[:, 0]
    rows, risk = rows[np.isfinite(risk)], risk[np.isfinite(risk)]
    grid = timing.grid(stops)
    shape = function.hazard_shape(x[rows], grid, timing.horizon)
    weights = None if outcome.weights is None else outcome.weights[rows]

    def mean_risks(each: Timing) -> Floats:
        return np.average(each.spread(risk, shape, grid, stops), axis=0, weights=weights)

    predicted = np.maximum(mean_risks(timing), _TINY)
    events = int(((follow_up.status == EVENT) & (follow_up.time <= stops[anchor])).sum())
    relative = _shrunk(observed / observed[anchor], predicted / predicted[anchor], events)
    wanted = _period_hazards(relative / relative[anchor] * predicted[anchor])
    for _ in range(_ROUNDS):
        factors = timing.factors.copy()
        factors[: len(stops)] *= wanted / _period_hazards(mean_risks(timing))
        timing = replace(timing, factors=np.clip(factors, 1 / _MOST_FACTOR, _MOST_FACTOR))
    return timing


def _shrunk(observed: Floats, predicted: Floats, events: int) -> Floats:
    """Move each period's observed rise toward the predicted one. A rise of 1 in either curve is `events` events."""
    seen, expected = np.diff(observed, prepend=0), np.diff(predicted, prepend=0)
    evidence = events * np.maximum(seen, expected)
    return np.cumsum((evidence * seen + _PRIOR_EVENTS * expected) / (evidence + _PRIOR_EVENTS))


def _period_hazards(risks: Floats) -> Floats:
    """Convert the risks by the ends of the periods to the hazard within each."""
    return np.maximum(np.diff(-np.log1p(-np.minimum(risks, 1 - _TINY)), prepend=0), _TINY)
