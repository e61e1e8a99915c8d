"""Estimate a candidate's discrimination as one deployed model would have it. The winner's correction starts here.

Pooled out-of-fold risks set one fold's patients against another's, and so one fit against another. Each fit, and each
fold's calibrator, errs in the opposite direction to the fold that it left out. That lowers a pooled AUROC, the more so
the fewer the events (Airola and others 2011, Comput Stat Data Anal 55:1828-1844), but not a deployed model's.
"""

import numpy as np

from rarecast.engine.study_splits import Splits
from rarecast.model.arrays import Floats
from rarecast.selection.fitted import FittedCandidate
from rarecast.stats.metrics import CONCORDANCES
from rarecast.stats.predictions import Predictions
from rarecast.stats.ranks import auroc

__all__ = ["starting_figures"]

_OF_RANKS = ("auroc", "auprc", *CONCORDANCES)
_FEWEST_GROUPS_A_FOLD = 10  # with fewer, as when the groups are hospitals, a fold's pairs are not typical of all pairs


def starting_figures(fitted: FittedCandidate, splits: Splits, recalibration: str) -> dict[str, Floats]:
    """Compute the metrics of ranks without the bias of pooling folds, by target and their mean. Any may be absent.

    AUPRC is always pooled, since it runs high in a fold with few events. A C statistic moves as the AUROC does.
    """
    predictions, figures = fitted.predictions, {}
    classes, patient = predictions.outcome.classes, predictions.outcome.patient
    if classes.is_binary and recalibration != "isotonic":  # then calibration keeps the order
        output = fitted.uncalibrated.risk if fitted.candidate.members else fitted.members[0].rescaled
        figures = predictions.with_risk(output).points([name for name in predictions.metric_names if name in _OF_RANKS])
    if patient is None or min(len(np.unique(patient[split.test])) for split in splits.folds) >= _FEWEST_GROUPS_A_FOLD:
        within = _auroc_within_folds(predictions, splits)
        bias = figures.get("auroc", within) - within
        figures |= {"auroc": within} | {name: figures[name] - bias for name in CONCORDANCES if name in figures}
    return figures


def _auroc_within_folds(predictions: Predictions, splits: Splits) -> Floats:
    """Average the folds' own AUROCs, weighted by their events."""
    aurocs, events = [], []
    for split in splits.folds:
        outcome, risk = predictions.outcome.take(split.test), predictions.risk[split.repeat, split.test]
        weights = outcome.judge_weights
        aurocs.append([auroc(*pair, weights) for pair in zip(outcome.events.T, risk.T, strict=True)])
        events.append(outcome.events.sum(axis=0) if weights is None else weights @ outcome.events)
    counted = np.where(np.isnan(aurocs), 0, events)
    with np.errstate(invalid="ignore"):
        by_target = (np.nan_to_num(aurocs) * counted).sum(axis=0) / counted.sum(axis=0)
    return np.append(by_target, by_target.mean())
