"""Clinical usefulness of predicted risks (Vickers and Elkin 2006, Med Decis Making 26:565-574)."""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.observed_risk import observed_above
from rarecast.stats.outcome import Outcome
from rarecast.stats.ranks import Cuts, cuts

__all__ = ["net_benefit", "net_benefit_of"]


def net_benefit(curve: Cuts, thresholds: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Compute the net benefit of treating by risk, and of treating everyone, at each threshold.

    It is the true positives per patient, less the false positives weighted by the threshold's odds.
    Thresholds lie below 1. A risk equal to the threshold is treated.
    """
    true, false = curve.at(thresholds)
    odds, total = thresholds / (1 - thresholds), curve.events + curve.non_events
    return (true - odds * false) / total, (curve.events - odds * curve.non_events) / total


def net_benefit_of(outcome: Outcome, risk: NDArray, thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute `net_benefit` at rising thresholds, for a two-class outcome that may be censored.

    Under censoring, the true positives come from the risk observed among the positives (Vickers et al. 2008, BMC Med
    Inform Decis Mak 8:53), as in R's dcurves. They come from the censoring weights where no positive is followed to
    the horizon, and wherever censoring depends on the predictors, which would bias that observed risk.
    """
    model, everyone = net_benefit(cuts(outcome.any_event, risk, outcome.judge_weights), thresholds)
    if outcome.follow_up is not None and outcome.is_censored and outcome.follow_up.censoring.relative is None:
        share, observed = observed_above(outcome.follow_up, risk, thresholds, outcome.weights)
        model = np.where(np.isnan(observed), model, share * (observed - thresholds) / (1 - thresholds))
    return np.array([model, everyone])
