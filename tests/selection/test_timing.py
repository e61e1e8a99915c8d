from dataclasses import replace

import numpy as np
import pytest

from rarecast.model.forms import Regression
from rarecast.model.pipeline import Calibrator, Member, Pipeline, RiskFunction
from rarecast.model.preparation import DesignColumn, Preparation
from rarecast.model.timing import Timing
from rarecast.selection.timing import fitted_timing
from rarecast.stats.follow_up import EVENT, FollowUp
from rarecast.stats.outcome import Outcome

ENDS = np.array([1.0, 2, 5, 8])
PREPARATION = Preparation(np.zeros(1), (DesignColumn("number", (0,), (1.0,)),))
SCORE = Pipeline(np.array([0]), PREPARATION, Regression(np.array([-1.0]), np.array([[0.8]])))
FUNCTION = RiskFunction((Member((SCORE,)),), (Calibrator(0, np.ones(1)),), Timing(5, ENDS, np.ones(4)))


def cohort(rows, *, last=20.0, rate=0.13, weighted=False, seed=0):
    """Weibull times whose hazard falls, so that a constant hazard is too low early on."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 1))
    event, seen = (rng.exponential(size=rows) / (rate * np.exp(0.7 * x[:, 0]))) ** 2, rng.uniform(0, last, rows)
    weights = np.where(event < 1, 0.3, 1) if weighted else None
    follow_up = FollowUp.of(np.minimum(event, seen), event <= seen, 5, weights)
    return x, Outcome.of(("no", "yes"), follow_up.by_horizon(EVENT).astype(int), None, weights, follow_up)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_mean_risk_follows_the_observed_incidence_relative_to_the_horizon(weighted):
    x, outcome = cohort(4000, weighted=weighted)
    risks = replace(FUNCTION, timing=fitted_timing(FUNCTION, x, outcome)).risk_by(x, ENDS)
    mean, observed = (
        np.average(risks, axis=0, weights=outcome.weights),
        outcome.follow_up.incidence(ENDS, outcome.weights),
    )
    np.testing.assert_allclose(mean / mean[2], observed / observed[2], rtol=0.01)
    np.testing.assert_array_equal(risks[:, 2], FUNCTION.risk(x)[:, 0])


@pytest.mark.parametrize(("rows", "last", "rate"), [(12, 20, 0.13), (300, 20, 0.005), (300, 1.5, 0.13), (300, 20, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_factors_stay_moderate_with_few_events_or_short_follow_up(rows, last, rate, seed):
    factors = fitted_timing(FUNCTION, *cohort(rows, last=last, rate=rate, seed=seed)).factors
    assert ((factors >= 1e-4) & (factors <= 1e4)).all()


def test_periods_that_nobody_reached_keep_their_factors():
    assert fitted_timing(FUNCTION, *cohort(2000, last=4)).factors[3] == 1
