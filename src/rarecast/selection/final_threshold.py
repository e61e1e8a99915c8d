"""Move a threshold from the folds' models to the one that is deployed.

A threshold is found on out-of-fold risks, but the deployed model is another fit, and its risks may be spread a little
more or less. So it gets the threshold at which it flags the same share of its own training rows as the folds' models
did of theirs. That share uses no outcome.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from rarecast.model.arrays import Flags, Floats
from rarecast.stats.estimate import Z_95, Estimate
from rarecast.stats.thresholds import Threshold

__all__ = ["MovedThreshold", "move_thresholds", "widen_for_thresholds"]

_GIVEN_AS_A_RISK = ("threshold", "cost_ratio")
_FEWEST_ROWS_A_SIDE = 20
_MOST_MEMORISED = 0.2  # if the shares flagged in training and test rows differ by more, the threshold is not moved


@dataclass(frozen=True)
class MovedThreshold:
    threshold: Threshold
    extra_share: float  # the share that the deployed model flags, less the folds' share; ties can make it large
    error: float = 0.0  # the standard error of the share that the threshold aims to flag


def move_thresholds(
    thresholds: Sequence[Threshold], in_folds: Floats, trained: Flags, deployed: Floats
) -> list[MovedThreshold]:
    """Move each target's threshold so that the deployed model flags as many reference rows as the folds' models did.

    `in_folds` has the rows' calibrated risks (folds by rows by targets), `trained` whether each fold trained on them,
    and `deployed` their risks from the deployed model (rows by targets).
    """
    found = []
    for target, threshold in enumerate(thresholds):
        share, unseen = (_share(in_folds[..., target][rows], threshold) for rows in (trained, ~trained))
        by_fold = [_share(risks[rows], threshold) for risks, rows in zip(in_folds[..., target], trained, strict=True)]
        variance = np.var(by_fold, ddof=1) / len(by_fold)
        if threshold.rule not in _GIVEN_AS_A_RISK and abs(share - unseen) <= _MOST_MEMORISED:
            usual = (in_folds[..., target] >= threshold.value).mean(axis=0)
            threshold = _flagging(share, deployed[:, target], threshold)
            # Both shares are of the same rows, so only the rows on which the models differ add to the error.
            variance += np.square((deployed[:, target] >= threshold.value) - usual).mean() / len(deployed)
        found.append(MovedThreshold(threshold, _share(deployed[:, target], threshold) - share, math.sqrt(variance)))
    return found


def widen_for_thresholds(metrics: dict[str, Estimate], moved: Sequence[MovedThreshold]) -> dict[str, Estimate]:
    """Widen the intervals of sensitivity, specificity and accuracy for the error in moving the thresholds."""
    extra, margin = fmean(each.extra_share for each in moved), Z_95 * fmean(each.error for each in moved)
    stretched = dict(metrics)
    for name, shift in [("sensitivity", extra), ("specificity", -extra), ("accuracy", -extra)]:
        own = metrics[name]
        if own.estimate is not None and own.low is not None and own.high is not None:
            low = own.estimate - math.hypot(own.estimate - own.low, margin) + min(shift, 0)
            high = own.estimate + math.hypot(own.high - own.estimate, margin) + max(shift, 0)
            stretched[name] = Estimate(own.estimate, max(low, 0), min(high, 1))
    return stretched


def _share(risks: Floats, threshold: Threshold) -> float:
    return int(np.count_nonzero(risks >= threshold.value)) / max(int(np.count_nonzero(~np.isnan(risks))), 1)


def _flagging(share: float, deployed: Floats, threshold: Threshold) -> Threshold:
    """Set the threshold so that it flags about `share` of the rows, if there are enough rows to tell."""
    deployed = np.sort(deployed[~np.isnan(deployed)])
    if min(share, 1 - share) * len(deployed) < _FEWEST_ROWS_A_SIDE:
        return threshold
    risks, below = np.unique(deployed.round(12), return_index=True)
    nearest = int(np.abs(1 - below / len(deployed) - share).argmin())
    # Midway to the next risk, so that rounding decides no one's flag.
    return replace(threshold, value=float(risks[nearest] + (risks[nearest - 1] if nearest else 0)) / 2)
