"""What each possible threshold would flag. Flagged means risk >= threshold; a NaN risk is left out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.quantiles import run_ends

__all__ = ["Cuts", "cuts"]


@dataclass(frozen=True)
class Cuts:
    """The weight of events and of non-events at or above each distinct risk, from the highest risk down."""

    risk: NDArray[np.float64]
    true: NDArray[np.float64]
    false: NDArray[np.float64]

    @property
    def events(self) -> float:
        return float(self.true[-1]) if self.true.size else 0.0

    @property
    def non_events(self) -> float:
        return float(self.false[-1]) if self.false.size else 0.0

    def at(self, thresholds: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """True and false positives at any thresholds."""
        reached = np.searchsorted(-self.risk, -thresholds, side="right")
        return np.append(0.0, self.true)[reached], np.append(0.0, self.false)[reached]

    def discordant(self) -> float:
        """The weight of pairs in which the non-event has the higher risk. Ties count half."""
        gained = np.diff(self.true, prepend=0.0)
        return float((gained * (self.false - np.diff(self.false, prepend=0.0) / 2)).sum())

    def precision_sum(self) -> float:
        """Precision at each event's own risk, summed over events."""
        return float((np.diff(self.true, prepend=0.0) * self.true / (self.true + self.false)).sum())


def cuts(event: NDArray[np.bool_], risk: NDArray, weights: NDArray | None = None) -> Cuts:
    kept = ~np.isnan(risk) if weights is None else ~np.isnan(risk) & (weights > 0)
    event, risk = event[kept], risk[kept]
    order = np.argsort(-risk)
    event, risk = event[order], risk[order].astype(np.float64)
    weight = np.ones(risk.size) if weights is None else weights[kept][order]
    last = run_ends(risk)
    return Cuts(risk[last], np.cumsum(weight * event)[last], np.cumsum(weight * ~event)[last])
