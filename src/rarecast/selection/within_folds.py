"""A candidate's discrimination as one deployed model would have it, which is where the winner's correction starts.

Pooled out-of-fold risks set one fold's patients against another's, and so one fit against another. Each fit, and each
fold's calibrator, leans against the luck of the fold that it left out. That lowers a pooled AUROC, the more so the
fewer the events (Airola and others 2011, Comput Stat Data Anal 55:1828-1844), but not a deployed model's.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rarecast.engine.study_splits import Splits
from rarecast.model.arrays import Floats, Integers
from rarecast.selection.crossfit import Corrector
from rarecast.selection.fitted import FittedCandidate
from rarecast.selection.scorecard import Scorecard

__all__ = ["starting_figures"]

_FEWEST_GROUPS_A_FOLD = 10  # with fewer, as when the groups are hospitals, a fold's pairs are not typical of all pairs


def starting_figures(
    entries: Sequence[FittedCandidate], layout: Splits, corrector: Corrector, patient: Integers | None
) -> Callable[[int], dict[str, Floats]]:
    """By place among the entries, and only on demand, since most never win a resample."""
    return lambda place: _figures(entries[place], layout, corrector, patient)


def _figures(
    entry: FittedCandidate, layout: Splits, corrector: Corrector, patient: Integers | None
) -> dict[str, Floats]:
    """For each target and then their mean. AUPRC is always pooled, since it runs high in a fold with few events."""
    figures = {}
    if corrector.event.shape[1] == 1 and corrector.method != "isotonic":  # then calibration keeps the order
        names = ["auroc", "auprc"]
        figures = Scorecard(corrector.event, entry.ranking, entry.risks.flagged, corrector.weights, names).point
    if patient is None or min(len(np.unique(patient[split.test])) for split in layout.splits) >= _FEWEST_GROUPS_A_FOLD:
        figures["auroc"] = _auroc_within_folds(entry, layout, corrector)
    return figures


def _auroc_within_folds(entry: FittedCandidate, layout: Splits, corrector: Corrector) -> Floats:
    """Each fold counts by its events."""
    aurocs, events = [], []
    for split in layout.splits:
        event = corrector.event[split.test]
        weights = None if corrector.weights is None else corrector.weights[split.test]
        risk, flagged = (each[split.repeat, split.test][None] for each in (entry.risks.risk, entry.risks.flagged))
        aurocs.append(Scorecard(event, risk, flagged, weights, ["auroc"]).point["auroc"][:-1])
        events.append(event.sum(axis=0) if weights is None else weights @ event)
    counted = np.where(np.isnan(aurocs), 0, events)
    with np.errstate(invalid="ignore"):
        by_target = (np.nan_to_num(aurocs) * counted).sum(axis=0) / counted.sum(axis=0)
    return np.append(by_target, by_target.mean())
