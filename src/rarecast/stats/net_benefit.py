"""Clinical usefulness of predicted risks (Vickers and Elkin 2006, Med Decis Making 26:565-574)."""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.ranks import Cuts

__all__ = ["net_benefit"]


def net_benefit(curve: Cuts, thresholds: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Compute the net benefit of treating by risk, and of treating everyone, at each threshold.

    It is the true positives per patient, less the false positives weighted by the threshold's odds.
    Thresholds lie below 1. A risk equal to the threshold is treated.
    """
    true, false = curve.at(thresholds)
    odds, total = thresholds / (1 - thresholds), curve.events + curve.non_events
    return (true - odds * false) / total, (curve.events - odds * curve.non_events) / total
