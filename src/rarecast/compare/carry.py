"""Carrying a threshold from the folds' models to the one that is deployed.

A threshold is found on out-of-fold risks, but the deployed model is another fit, and its risks may be spread a little
more or less. So it gets the threshold at which it flags the same share of its own training rows as the folds' models
did of theirs. That share uses no outcome.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarecast.model.arrays import Flags, Floats
from rarecast.stats.thresholds import Threshold

__all__ = ["carried"]

_GIVEN_AS_A_RISK = ("threshold", "cost_ratio")
_FEWEST_ROWS_A_SIDE = 20
_MOST_MEMORISED = 0.2  # a model that flags so different a share of the rows it has seen cannot be placed by them


def carried(
    thresholds: Sequence[Threshold], in_folds: Floats, trained: Flags, deployed: Floats
) -> tuple[Threshold, ...]:
    """For some probe rows: their calibrated risks `in_folds` (folds by rows by targets), whether each fold `trained`
    on them, and their risks from the `deployed` model (rows by targets)."""
    return tuple(
        _carried(threshold, in_folds[..., target][trained], in_folds[..., target][~trained], deployed[:, target])
        for target, threshold in enumerate(thresholds)
    )


def _share(risks: Floats, threshold: Threshold) -> float:
    return np.count_nonzero(risks >= threshold.value) / max(np.count_nonzero(~np.isnan(risks)), 1)


def _carried(threshold: Threshold, seen: Floats, unseen: Floats, deployed: Floats) -> Threshold:
    share, deployed = _share(seen, threshold), np.sort(deployed[~np.isnan(deployed)])
    too_few = min(share, 1 - share) * len(deployed) < _FEWEST_ROWS_A_SIDE
    if threshold.rule in _GIVEN_AS_A_RISK or too_few or abs(share - _share(unseen, threshold)) > _MOST_MEMORISED:
        return threshold
    risks, below = np.unique(deployed.round(12), return_index=True)
    nearest = int(np.abs(1 - below / len(deployed) - share).argmin())
    # Midway to the next risk, so that rounding decides no one's flag.
    return replace(threshold, value=float(risks[nearest] + (risks[nearest - 1] if nearest else 0)) / 2)
