"""Calibrators, blend weights and thresholds for each fold, learned from the other folds' out-of-fold risks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rarecast.engine.splits import Split
from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.model.pipeline import Calibrator, calibrated_risk
from rarecast.selection.calibrators import BUILDERS, Sample, stack, with_steps
from rarecast.stats.thresholds import Threshold, choose_threshold

__all__ = ["Correction", "Corrector", "Risks"]


@dataclass(frozen=True)
class Risks:
    """Each array is repeats by rows by targets. A row that was not scored has a risk of NaN."""

    raw: Floats
    risk: NDArray[np.float32]
    flagged: Flags

    @property
    def raw_flagged(self) -> Flags:
        """What most papers count: the output above 0.5, or with more classes, the likeliest."""
        if self.raw.shape[2] == 1:
            return self.raw > 0.5
        return np.nan_to_num(self.raw).argmax(axis=2)[:, :, None] == np.arange(self.raw.shape[2])


@dataclass(frozen=True)
class Correction:
    calibrators: tuple[Calibrator, ...]
    thresholds: tuple[Threshold, ...]

    def apply(self, members: Floats, strata: Floats | None) -> tuple[NDArray[np.float32], Flags]:
        """Risks and flags from log odds (rows by targets by members)."""
        risk = calibrated_risk(self.calibrators, members, strata)
        return risk.astype(np.float32), risk >= np.array([each.value for each in self.thresholds])


@dataclass(frozen=True)
class Corrector:
    """`members` below is repeats by rows by targets by members: out-of-fold log odds, or NaN."""

    event: Flags  # rows by targets
    weights: Floats | None
    method: str
    rule: tuple[str, float | None]
    strata: Floats | None = None
    stratum: int | None = None

    def learn(self, members: Floats, rows: Integers) -> Correction:
        """From these rows, over all the repeats."""
        repeats = len(members)
        values, rows = members[:, rows].reshape(-1, *members.shape[2:]), np.tile(rows, repeats)
        if not (scored := ~np.isnan(values[:, 0].sum(axis=1))).all():
            values, rows = values[scored], rows[scored]
        event, strata = self.event[rows], self.strata_of(rows)
        weights = None if self.weights is None else self.weights[rows]
        calibrators = []
        for target in range(event.shape[1]):
            sample = Sample(values[:, target], event[:, target], _in_events(weights, event[:, target]) / repeats)
            calibrator = stack(sample) if values.shape[2] > 1 else BUILDERS[self.method](sample)
            calibrators.append(
                with_steps(calibrator, sample, strata, self.stratum) if self.method == "isotonic" else calibrator
            )
        risk = calibrated_risk(calibrators, values, strata)
        thresholds = (self._threshold(*pair, weights, repeats) for pair in zip(event.T, risk.T, strict=True))
        return Correction(tuple(calibrators), tuple(thresholds))

    def _threshold(self, event: Flags, risk: Floats, weights: Floats | None, repeats: int) -> Threshold:
        """A cut that catches k of m events catches k of m + 1 new ones on average, so a sensitivity is aimed higher."""
        rule, target = self.rule
        aim = target
        if rule == "sensitivity" and target is not None and event.any():
            aim = min(target * (1 + repeats / event.sum()), 1.0)
        return replace(choose_threshold(event, risk, rule, aim, weights=weights), target=target)

    def cross_fit(self, members: Floats, splits: Sequence[Split]) -> tuple[NDArray[np.float32], Flags]:
        risk, flagged = np.full(members.shape[:3], np.nan, np.float32), np.zeros(members.shape[:3], bool)
        for split in splits:
            correction = self.learn(members[split.repeat, None], split.train)
            place = split.repeat, split.test
            risk[place], flagged[place] = correction.apply(members[place], self.strata_of(split.test))
        return risk, flagged

    def strata_of(self, rows: Integers) -> Floats | None:
        return None if self.strata is None else self.strata[rows]


def _in_events(weights: Floats | None, event: Flags) -> Floats:
    if weights is None:
        return np.ones(len(event))
    return weights / (weights[event].mean() if weights[event].any() else 1)
