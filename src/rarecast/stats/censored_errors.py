"""Standard errors of measures at a horizon, from each row's influence, as in R's riskRegression.

They are for independent, unweighted rows with Kaplan-Meier censoring weights, and allow for those weights being
estimated (Blanche, Dartigues and Jacqmin-Gadda 2013, Stat Med 32:5381-5397).
"""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.follow_up import CENSORED, EVENT, FollowUp
from rarecast.stats.logistic import expit, logit
from rarecast.stats.metrics import Judged
from rarecast.stats.ranks import cuts

__all__ = ["INFLUENCED", "influence", "observed_influence", "standard_error"]

INFLUENCED = ("auroc", "brier", "observed_expected", "calibration_intercept", "calibration_slope")


def influence(name: str, judged: Judged) -> NDArray[np.float64]:
    """Compute what each row adds to the error of a metric in `INFLUENCED`, or of a C. Each must have a risk."""
    follow_up, risk, rows = judged.follow_up, judged.risk.astype(np.float64), len(judged.risk)
    assert follow_up is not None
    if name == "auroc":
        return _with_estimated_weights(_auroc_terms(judged), follow_up) / rows
    if name == "brier":
        terms = _with_estimated_weights(judged.weight * (judged.event - risk) ** 2, follow_up)
        return (terms - terms.mean()) / rows
    if name == "observed_expected":  # the predicted risks are taken as given
        return observed_influence(follow_up) / risk.mean()
    if name in ("calibration_intercept", "calibration_slope"):
        return _calibration_influence(judged, with_slope=name == "calibration_slope")
    concordant, pairs = judged.pairs(name)
    return 2 * (concordant - judged.point([name])[name] * pairs) / pairs.sum()


def observed_influence(follow_up: FollowUp, status: int = EVENT) -> NDArray[np.float64]:
    """Compute what each row adds to the error of the observed risk by the horizon."""
    terms = _with_estimated_weights(follow_up.weights * follow_up.by_horizon(status), follow_up)
    return (terms - terms.mean()) / len(terms)


def standard_error(parts: NDArray[np.float64], name: str) -> float:
    """Add the rows' influences up to a standard error. Those of the AUROC and Brier score have the divisor n - 1."""
    correction = len(parts) / max(len(parts) - 1, 1) if name in ("auroc", "brier") else 1
    return float(np.sqrt(correction * np.square(parts).sum()))


def _with_estimated_weights(terms: NDArray[np.float64], follow_up: FollowUp) -> NDArray[np.float64]:
    """Add to each row's weighted term in a mean what the row changes in the others, through the censoring curve."""
    place, counts = follow_up.time_rank, np.bincount(follow_up.time_rank)
    is_censored = follow_up.by_horizon(CENSORED)
    censored = np.bincount(place, is_censored)
    later = len(place) - np.cumsum(counts)
    # A censoring's share of the terms passes to those who are followed longer.
    mean_later = (terms.sum() - np.cumsum(np.bincount(place, terms))) / np.maximum(later, 1)
    step = mean_later * censored / np.maximum(later + censored, 1)
    expected = np.cumsum(step)[place] - np.where(follow_up.status == CENSORED, 0, step[place])
    return terms + is_censored * mean_later[place] - expected


def _auroc_terms(judged: Judged) -> NDArray[np.float64]:
    """Weight each row's placement among the other class, less the AUROC, by the inverse of its own class's share."""
    risk, area = judged.risk.astype(np.float64), judged.point(["auroc"])["auroc"]
    curve = cuts(judged.event, risk, judged.weights)
    true, false = np.mean([curve.at(risk), curve.at(np.nextafter(risk, np.inf))], axis=0)
    as_case, as_control = 1 - false / curve.non_events - area, true / curve.events - area
    return len(risk) * judged.weight * np.where(judged.event, as_case / curve.events, as_control / curve.non_events)


def _calibration_influence(judged: Judged, *, with_slope: bool) -> NDArray[np.float64]:
    """Compute the influences behind a sandwich error of the weighted logistic fit, taking the weights as known."""
    fit, log_odds = judged.calibration, logit(judged.risk)
    design = np.column_stack([np.ones(len(log_odds)), log_odds][: 1 + with_slope])
    fitted = expit(fit.joint_intercept + fit.slope * log_odds if with_slope else fit.intercept + log_odds)
    information = (design.T * judged.weight * fitted * (1 - fitted)) @ design
    return judged.weight * (judged.event - fitted) * (design @ np.linalg.inv(information)[-1])
