"""The scores that a search compares options by, on one inner fold. Higher is better."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rarecast.model.arrays import Flags, Floats
from rarecast.model.pipeline import smoothed_log_odds
from rarecast.stats.logistic import expit, fit_logistic
from rarecast.stats.metrics import Judged, two_by_two

__all__ = ["FOLD_SCORES", "log_score"]


def _calibrated(event: Flags, risk: Floats) -> Floats:
    """Every option gets its own intercept and slope, as it would in the study, so that scale decides nothing."""
    log_odds = smoothed_log_odds(risk, 1e-3)
    standard = (log_odds - log_odds.mean()) / (log_odds.std() + 1e-9)
    design = np.column_stack([np.ones(len(risk)), standard])
    intercept, slope = fit_logistic(design, event, prior_precision=np.diag([0.01, 0.25])).coefficients
    return (
        expit(intercept + slope * standard)
        if slope > 0
        else np.full(len(risk), (event.sum() + 0.01) / (len(risk) + 0.02))
    )


def log_score(event: Flags, risk: Floats) -> float:
    """The log loss, negated."""
    return float(np.log(np.maximum(np.where(event, risk, 1 - risk), 1e-12)).mean())


def _brier(event: Flags, risk: Floats) -> float:
    return -float(np.square(event - _calibrated(event, risk)).mean())


def _area(name: str, event: Flags, risk: Floats) -> float:
    return float(np.nan_to_num(Judged(event, risk, risk > 0.5).point([name])[name]))


def _at_a_half(name: str, event: Flags, risk: Floats) -> float:
    """The threshold that published searches take."""
    with np.errstate(all="ignore"):
        value = float(two_by_two(*np.bincount(2 * (risk > 0.5) + event, minlength=4).astype(np.float64))[name])
    return value if math.isfinite(value) else 0.0


FOLD_SCORES: dict[str, Callable[[Flags, Floats], float]] = {
    "log_loss": lambda event, risk: log_score(event, _calibrated(event, risk)),
    "brier": _brier,
    **{name: partial(_area, name) for name in ("auroc", "auprc")},
    **{name: partial(_at_a_half, name) for name in ("accuracy", "f1", "mcc", "informedness")},
}
