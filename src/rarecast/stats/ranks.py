"""Rank patients by risk: what each threshold would flag, and the AUROC.

Flagged means risk >= threshold; a NaN risk is left out.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.quantiles import run_ends

__all__ = ["Cuts", "auroc", "auroc_of_counts", "cuts"]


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
        """Count the true and false positives at any thresholds."""
        reached = np.searchsorted(-self.risk, -thresholds, side="right")
        return np.append(0.0, self.true)[reached], np.append(0.0, self.false)[reached]

    def above(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Sum the weight of events, and of non-events, ranked above each distinct risk. Ties count half."""
        return self.true - np.diff(self.true, prepend=0.0) / 2, self.false - np.diff(self.false, prepend=0.0) / 2

    def discordant(self) -> float:
        """Sum the weight of pairs in which the non-event has the higher risk. Ties count half."""
        return float((np.diff(self.true, prepend=0.0) * self.above()[1]).sum())

    def auroc(self) -> float:
        pairs = self.events * self.non_events
        return max(1 - self.discordant() / pairs, 0.0) if pairs else np.nan

    def precision_sum(self) -> float:
        """Sum, over the events, the precision at each one's own risk."""
        return float((np.diff(self.true, prepend=0.0) * self.true / (self.true + self.false)).sum())


def cuts(event: NDArray[np.bool_], risk: NDArray, weights: NDArray | None = None) -> Cuts:
    """Count the events and non-events that each distinct risk would flag."""
    kept = ~np.isnan(risk) if weights is None else ~np.isnan(risk) & (weights > 0)
    event, risk = event[kept], risk[kept]
    order = np.argsort(-risk)
    event, risk = event[order], risk[order].astype(np.float64)
    weight = np.ones(risk.size) if weights is None else weights[kept][order]
    last = run_ends(risk)
    return Cuts(risk[last], np.cumsum(weight * event)[last], np.cumsum(weight * ~event)[last])


def auroc(event: NDArray[np.bool_], risk: NDArray, weights: NDArray | None = None) -> float:
    """Compute the AUROC, with ties counting half. NaN unless there are both events and non-events."""
    return cuts(event, risk, weights).auroc()


def auroc_of_counts(counts: NDArray, score: NDArray) -> float:
    """Find the AUROC of a `score` for each level. `counts` has a row for each level: its non-events and events."""
    return auroc(np.tile([False, True], len(score)), np.repeat(score, 2), counts.ravel())
