"""Risks for the same rows over one or more repeats, and the right interval for each of their metrics.

Where rows are independent and unweighted, a metric that has a standard formula uses it, as R does. Otherwise
patients are resampled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rarecast.stats import delong
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.estimate import UNDEFINED, Estimate, exponentiated, interval, normal_p, wald, wilson
from rarecast.stats.metrics import METRICS, PROPORTIONS, Judged, averaged

__all__ = ["Difference", "Predictions", "bootstrap_difference", "differences", "draw_together"]

_BY_FORMULA = {"auroc", "calibration_intercept", "calibration_slope", "observed_expected", *PROPORTIONS}
_MOST_EXPECTED_WITH_NONE = -math.log(0.025)  # the exact upper limit of a Poisson mean when nothing is observed


@dataclass(frozen=True)
class Difference:
    """One metric of two sets of risks on the same rows: the first less the second."""

    metric: str
    difference: Estimate
    p: float | None
    method: str  # "DeLong" or "bootstrap"


class Predictions:
    """`risk` and `flagged` are repeats by rows, or one row of them. Rows that have no risk at all are left out."""

    def __init__(
        self,
        event: NDArray,
        risk: NDArray,
        flagged: NDArray | None = None,
        *,
        weights: NDArray | None = None,
        patient: NDArray | None = None,
        seed: int = 0,
        resamples: int = 1000,
    ) -> None:
        risk = np.atleast_2d(np.asarray(risk, dtype=np.float64))
        flagged = np.zeros(risk.shape, dtype=np.bool_) if flagged is None else np.atleast_2d(flagged)
        self.kept = ~np.isnan(risk).all(axis=0) & (True if weights is None else weights > 0)
        self.event = np.asarray(event, dtype=np.bool_)[self.kept]
        self.risk = risk.compress(self.kept, axis=1)
        self.flagged = flagged.compress(self.kept, axis=1).astype(np.bool_)
        self.weights = None if weights is None else _unless_equal(weights[self.kept])
        self.patient = None if patient is None else _unless_distinct(patient[self.kept])
        self.rows, self.events = self.event.size, int(self.event.sum())
        self.resamples = Resamples(self.rows, patient=self.patient, count=resamples, seed=seed)
        self.repeats = [Judged(self.event, *pair, self.weights) for pair in zip(self.risk, self.flagged, strict=True)]
        self._seed = seed
        self._points: dict[str, float] = {}
        self._drawn: dict[str, NDArray[np.float64]] = {}

    @property
    def independent(self) -> bool:
        return self.weights is None and self.patient is None

    @property
    def weight(self) -> NDArray[np.float64]:
        return np.ones(self.rows) if self.weights is None else self.weights

    def subset(self, rows: NDArray) -> "Predictions":
        return Predictions(
            self.event[rows],
            self.risk[:, rows],
            self.flagged[:, rows],
            weights=None if self.weights is None else self.weights[rows],
            patient=None if self.patient is None else self.patient[rows],
            seed=self._seed,
            resamples=self.resamples.count,
        )

    def with_risk(self, risk: NDArray, flagged: NDArray) -> "Predictions":
        """Other risks, without blanks, for the same rows and on the same resamples."""
        other = Predictions(self.event, risk, flagged, weights=self.weights, patient=self.patient, seed=self._seed)
        other.resamples = self.resamples
        return other

    def point(self, names: Sequence[str]) -> dict[str, float]:
        """Each metric's mean over the repeats."""
        if new := [name for name in names if name not in self._points]:
            means = averaged([each.point(new) for each in self.repeats])
            self._points |= {name: float(mean) for name, mean in means.items()}
        return {name: self._points[name] for name in names}

    def drawn(self, names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
        """The same in each resample."""
        draw_together([self], names)
        return {name: self._drawn[name] for name in names}

    def method(self, name: str) -> str:
        """How the metric's interval is made."""
        if not self.independent or name not in _BY_FORMULA:
            return "bootstrap"
        return "DeLong" if name == "auroc" else "Wilson" if name in PROPORTIONS else "Wald"

    def estimates(self, names: Sequence[str] = tuple(METRICS)) -> dict[str, Estimate]:
        if self.rows == 0:
            return dict.fromkeys(names, UNDEFINED)
        point = self.point(names)
        drawn = self.drawn([name for name in names if self.method(name) == "bootstrap"])
        found = {name: interval(point[name], drawn[name]) if name in drawn else self._formula(name) for name in names}
        if self.events == 0 and point.get("observed_expected") == 0:
            found["observed_expected"] = Estimate(0.0, 0.0, _MOST_EXPECTED_WITH_NONE / self.expected)
        if "auroc" in found and min(self.events, self.rows - self.events) < 2:
            found["auroc"] = Estimate(found["auroc"].estimate, None, None)
        return self.repeats[0].widened(found, self.patient)

    def error(self, name: str) -> float:
        """A metric's standard error."""
        if self.method(name) == "bootstrap":
            drawn = self.drawn([name])[name]
            return float(np.nanstd(drawn, ddof=1)) if np.isfinite(drawn).sum() > 1 else np.nan
        value = self.point([name])[name]
        if np.isnan(value):
            return np.nan
        if name == "auroc":
            return delong.standard_error(self.event, self.influence)
        if name in PROPORTIONS:
            return math.sqrt(value * (1 - value) / self.size(name))
        if name == "observed_expected":
            return value * math.sqrt((1 - self.events / self.rows) / self.events) if self.events else np.nan
        fits = [each.calibration for each in self.repeats]
        return float(
            np.nanmean([fit.slope_error if name == "calibration_slope" else fit.intercept_error for fit in fits])
        )

    def size(self, name: str) -> float:
        """The effective number of patients behind a proportion or the AUROC."""
        sizes = [each.effective_size(name, self.patient) for each in self.repeats]
        return sum(sizes) / max(int(np.count_nonzero(sizes)), 1)

    def spiegelhalter_p(self) -> float | None:
        """The p of Spiegelhalter's Z, with Z divided by the root of the design effect where patients have many rows."""
        z = self.point(["spiegelhalter_z"])["spiegelhalter_z"]
        if self.patient is not None:
            terms = np.nan_to_num(self.weight * (self.event - self.risk) * (1 - 2 * self.risk))
            by_patient = sum(np.square(np.bincount(self.patient, each)).sum() for each in terms)
            z *= math.sqrt(np.square(terms).sum() / by_patient) if by_patient else np.nan
        return normal_p(z)

    @property
    def expected(self) -> float:
        """The number of events that the risks predict."""
        return float(np.nansum(self.risk * self.weight) / len(self.risk))

    @cached_property
    def influence(self) -> NDArray[np.float64]:
        return np.mean([delong.influence(self.event, risk) for risk in self.risk], axis=0)

    def _formula(self, name: str) -> Estimate:
        value = self.point([name])[name]
        if np.isnan(value):
            return UNDEFINED
        if name in PROPORTIONS:
            size = self.size(name)
            score = wilson(value * size, size)
            return Estimate(value, score.low, score.high)
        if name == "observed_expected" and value > 0:
            ratio = exponentiated(wald(math.log(value), self.error(name) / value))
            return Estimate(value, ratio.low, ratio.high)
        return wald(value, self.error(name), bounds=METRICS[name].bounds)


def draw_together(several: Sequence[Predictions], names: Sequence[str]) -> None:
    """Readies `drawn` for risks that share their resamples, in one pass: drawing costs more than judging."""
    wanted = [(each, new) for each in several if (new := [name for name in names if name not in each._drawn])]
    if not wanted:
        return
    blocks = [
        [averaged([repeat.resampled(counts, new) for repeat in each.repeats]) for each, new in wanted]
        for counts in several[0].resamples.blocks()
    ]
    for (each, new), parts in zip(wanted, zip(*blocks, strict=True), strict=True):
        each._drawn |= {name: np.concatenate([part[name] for part in parts]) for name in new}


def differences(first: Predictions, second: Predictions, names: Sequence[str]) -> list[Difference]:
    """Paired differences. `second` must come from `first.with_risk`, or both from a third."""
    resampled = [name for name in names if name != "auroc" or not first.independent]
    points, drawn = (first.point(names), second.point(names)), (first.drawn(resampled), second.drawn(resampled))
    found = []
    for name in names:
        gap = points[0][name] - points[1][name]
        if name in resampled:
            found.append(bootstrap_difference(name, gap, drawn[0][name] - drawn[1][name]))
        else:
            error = delong.standard_error(first.event, first.influence - second.influence)
            found.append(Difference(name, wald(gap, error, bounds=(-1, 1)), _p(gap, error), "DeLong"))
    return found


def bootstrap_difference(name: str, gap: float, drawn: NDArray[np.float64]) -> Difference:
    """A percentile interval, and the p-value that agrees with it: twice the share of resamples beyond zero."""
    drawn = drawn[np.isfinite(drawn)]
    beyond = min(int((drawn <= 0).sum()), int((drawn >= 0).sum()))
    p = min(2 * (beyond + 1) / (drawn.size + 1), 1.0) if drawn.size and math.isfinite(gap) else None
    return Difference(name, interval(gap, drawn), p, "bootstrap")


def _p(gap: float, error: float) -> float | None:
    if error > 1e-15:
        return normal_p(gap / error)
    return 1.0 if gap == 0 and not np.isnan(error) else None


def _unless_equal(weights: NDArray[np.float64]) -> NDArray[np.float64] | None:
    return weights / weights.mean() if weights.size and np.ptp(weights) > 0 else None


def _unless_distinct(patient: NDArray) -> NDArray[np.int64] | None:
    distinct, codes = np.unique(patient, return_inverse=True)
    return codes if distinct.size < codes.size else None
