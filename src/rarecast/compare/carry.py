"""Carrying a threshold from the folds' models to the one that is deployed.

A threshold is found on out-of-fold risks, but the deployed model is another fit, and its risks may be spread a little
more or less. So it gets the threshold at which it flags the same share of its own training rows as the folds' models
did of theirs. That share uses no outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarecast.model.arrays import Flags, Floats
from rarecast.stats.estimate import Estimate
from rarecast.stats.thresholds import Threshold

__all__ = ["Carried", "allowing_for", "carried"]

_GIVEN_AS_A_RISK = ("threshold", "cost_ratio")
_FEWEST_ROWS_A_SIDE = 20
_MOST_MEMORISED = 0.2  # a model that flags so different a share of the rows it has seen cannot be placed by them


@dataclass(frozen=True)
class Carried:
    threshold: Threshold
    extra_share: float  # that the deployed model flags beyond the folds' models; ties can leave it far from 0


def carried(thresholds: Sequence[Threshold], in_folds: Floats, trained: Flags, deployed: Floats) -> tuple[Carried, ...]:
    """For some probe rows: their calibrated risks `in_folds` (folds by rows by targets), whether each fold `trained`
    on them, and their risks from the `deployed` model (rows by targets)."""
    found = []
    for target, threshold in enumerate(thresholds):
        share, unseen = (_share(in_folds[..., target][rows], threshold) for rows in (trained, ~trained))
        if threshold.rule not in _GIVEN_AS_A_RISK and abs(share - unseen) <= _MOST_MEMORISED:
            threshold = _flagging(share, deployed[:, target], threshold)
        found.append(Carried(threshold, _share(deployed[:, target], threshold) - share))
    return tuple(found)


def allowing_for(metrics: dict[str, Estimate], extra_share: float) -> dict[str, Estimate]:
    """The intervals of sensitivity and specificity, stretched toward what the deployed model's flags would give."""
    stretched = dict(metrics)
    for name, shift in [("sensitivity", extra_share), ("specificity", -extra_share)]:
        own = metrics[name]
        if own.low is not None and own.high is not None:
            stretched[name] = Estimate(own.estimate, max(own.low + min(shift, 0), 0), min(own.high + max(shift, 0), 1))
    return stretched


def _share(risks: Floats, threshold: Threshold) -> float:
    return float(np.count_nonzero(risks >= threshold.value) / max(np.count_nonzero(~np.isnan(risks)), 1))


def _flagging(share: float, deployed: Floats, threshold: Threshold) -> Threshold:
    deployed = np.sort(deployed[~np.isnan(deployed)])
    if min(share, 1 - share) * len(deployed) < _FEWEST_ROWS_A_SIDE:
        return threshold
    risks, below = np.unique(deployed.round(12), return_index=True)
    nearest = int(np.abs(1 - below / len(deployed) - share).argmin())
    # Midway to the next risk, so that rounding decides no one's flag.
    return replace(threshold, value=float(risks[nearest] + (risks[nearest - 1] if nearest else 0)) / 2)
