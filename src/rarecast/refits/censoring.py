"""Estimate the censoring weights that a cohort is judged with, letting them depend on the predictors if censoring does.

When the sicker are lost sooner, Kaplan-Meier weights make the true risks look too high (Gerds and Schumacher 2006,
Biom J 48:1029-1040). A Cox regression of the time to censoring then gives each patient a relative hazard.
"""

from dataclasses import fields, replace

import numpy as np
from scipy.special import chdtrc

from rarecast.cohort.cohort import Cohort
from rarecast.methods.fit_plan import Preparing
from rarecast.methods.imputers import fit_preparation
from rarecast.model.arrays import Design, Flags, Floats
from rarecast.recipe.predictor import Predictor
from rarecast.results.censoring import CensoringModel
from rarecast.stats import splines
from rarecast.stats.cox import CoxFit, fit_cox
from rarecast.stats.follow_up import CENSORED, Censoring, FollowUp
from rarecast.stats.outcome import Outcome

__all__ = ["with_censoring_weights"]

_CLEAR = 0.001  # a weaker dependence biases the figures by far less than their standard errors
_FEWEST_CENSORED = 20
_CENSORED_A_COLUMN = 30  # from which each number gets a spline
_MOST_ROWS = 30_000  # that the regression is fitted to
_PRIOR_PRECISION = 4.0  # of each log hazard ratio, for a standard deviation or a level
_SELDOM = 0.05
_TAILS = (0.002, 0.998)  # values beyond these quantiles are clipped, so that an outlier gets no extreme weight


def with_censoring_weights(
    cohort: Cohort, how: str = "auto", *, held_out: Flags | None = None, x: Floats | None = None
) -> tuple[Cohort, CensoringModel | None]:
    """Give a cohort its censoring weights, and say how they were made. A cohort without a horizon is unchanged.

    `how` is the setting `censoring`. The `held_out` rows and the rest are weighted separately, and the record is of
    the held-out ones. `x` replaces the predictors' values.
    """
    outcome, x = cohort.outcome, cohort.x if x is None else x
    if outcome.follow_up is None:
        return cohort, None
    parts = [np.arange(len(x))] if held_out is None else [np.flatnonzero(~held_out), np.flatnonzero(held_out)]
    found = [_weighted(outcome.take(rows), x[rows], cohort.predictors, how) for rows in parts]
    censoring = _joined([each.censoring for each, _ in found]).take(np.argsort(np.concatenate(parts)))
    outcome = replace(outcome, follow_up=replace(outcome.follow_up, censoring=censoring))
    return replace(cohort, data=replace(cohort.data, outcome=outcome)), found[-1][1]


def _weighted(
    outcome: Outcome, x: Floats, predictors: tuple[Predictor, ...], how: str
) -> tuple[FollowUp, CensoringModel]:
    follow_up, relative, p = outcome.follow_up, None, None
    assert follow_up is not None
    censored = int(follow_up.by_horizon(CENSORED).sum())
    if how != "independent" and censored >= _FEWEST_CENSORED and not all(each.has_words for each in predictors):
        rows = np.sort(np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS])
        preparation = fit_preparation(x[rows], predictors, Preparing(tuple(range(len(predictors)))), draw=None)
        design, numbers = preparation.design(x), np.array([each.role == "number" for each in preparation.columns], bool)
        design[:, numbers] = design[:, numbers].clip(*np.quantile(design[rows][:, numbers], _TAILS, axis=0))
        fit = _regression(design[rows], follow_up.take(rows))
        p = _p_of_dependence(fit)
        if how == "predictors" or p < _CLEAR:
            if censored >= _CENSORED_A_COLUMN * (len(numbers) + numbers.sum()):
                bends = [splines.basis(each, splines.knots(each[rows], 3))[:, 1:] for each in design.T[numbers]]
                design = np.hstack([design, *bends], dtype=np.float32)
                fit = _regression(design[rows], follow_up.take(rows))
            log_relative = design @ fit.coefficients.astype(np.float32)
            relative = np.exp(log_relative - log_relative.mean(), dtype=np.float64)
    follow_up = follow_up.reweighted(outcome.weights, relative)
    if relative is None:
        return follow_up, CensoringModel("kaplan_meier", p)
    return follow_up, CensoringModel("cox", p, round(float(np.mean(follow_up.chance_of_reaching < _SELDOM)), 2))


def _regression(design: Design, follow_up: FollowUp) -> CoxFit:
    """Regress censoring up to the horizon on the design. A patient with an event at that time was no longer at risk."""
    place = 2 * follow_up.time_rank + (follow_up.status == CENSORED)
    precision = np.full(design.shape[1], _PRIOR_PRECISION)
    return fit_cox(design, place, follow_up.by_horizon(CENSORED), prior_precision=precision)


def _p_of_dependence(fit: CoxFit) -> float:
    """Test by the likelihood ratio whether any predictor is related to censoring."""
    shrunk = 1 - _PRIOR_PRECISION * fit.model_covariance.diagonal()
    freedom = max(float(shrunk.sum()), 1.0)  # the effective number of coefficients
    return float(chdtrc(freedom, 2 * max(fit.log_likelihood - fit.null_log_likelihood, 0)))


def _joined(parts: list[Censoring]) -> Censoring:
    """Put several sets of rows one after another. If any has relative hazards, those of the others are 1."""
    if any(each.relative is not None for each in parts):
        parts = [replace(each, relative=np.ones(len(each.before))) if each.relative is None else each for each in parts]
    arrays = ([getattr(each, field.name) for each in parts] for field in fields(Censoring))
    return Censoring(*(None if each[0] is None else np.concatenate(each) for each in arrays))  # type: ignore[arg-type]
