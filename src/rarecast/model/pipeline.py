"""Turn a predictor matrix into risks. A study scores its test folds with this code, and so does a saved model.

Risks are rows by targets: one target, the event, with two classes, and otherwise one for each class.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarecast.model.arrays import Floats, Integers
from rarecast.model.forms import Form
from rarecast.model.hazards import Hazards
from rarecast.model.links import normalised
from rarecast.model.preparation import Preparation
from rarecast.model.terms import TermScore
from rarecast.model.timing import Timing
from rarecast.recipe.documents import Documents
from rarecast.stats.logistic import expit, logit

__all__ = [
    "Calibrator",
    "Member",
    "Pipeline",
    "RiskFunction",
    "Steps",
    "calibrated_risk",
    "mean_risk",
    "smoothed_log_odds",
]

_ROWS_AT_A_TIME = 32_768
_LEAST_HAZARD = 1e-12  # keeps the shape defined for a risk of 0 or 1


@dataclass(frozen=True)
class Pipeline:
    inputs: Integers  # the columns of the predictor matrix that it reads
    preparation: Preparation
    form: Form

    def risk(self, x: Floats) -> Floats:
        """Predict risks before recalibration. A row that a complete-case pipeline cannot score gets NaN."""
        blocks = np.array_split(x, 1 + len(x) // _ROWS_AT_A_TIME)
        reads_all = np.array_equal(self.inputs, np.arange(x.shape[1]))
        return np.concatenate([self._block_risk(block if reads_all else block[:, self.inputs]) for block in blocks])

    def _block_risk(self, x: Floats) -> Floats:
        risk = self.form.probabilities(self.preparation.design(x))
        if self.preparation.complete_only:
            risk[np.isnan(x).any(axis=1)] = np.nan
        return risk


def mean_risk(pipelines: tuple[Pipeline, ...], x: Floats) -> Floats:
    """Average the risks, before recalibration, of a candidate's pipelines. It has one for each imputation."""
    return np.mean([pipeline.risk(x) for pipeline in pipelines], axis=0)


def smoothed_log_odds(risk: Floats, smoothing: float) -> Floats:
    """Convert risks to log odds. `smoothing` keeps risks of 0 and 1, as from a unanimous vote, finite."""
    return logit((risk + smoothing) / (1 + 2 * smoothing))


@dataclass(frozen=True)
class Member:
    pipelines: tuple[Pipeline, ...]
    smoothing: float = 0.0

    def log_odds(self, x: Floats) -> Floats:
        return smoothed_log_odds(mean_risk(self.pipelines, x), self.smoothing)


@dataclass(frozen=True)
class Steps:
    """An isotonic fit: straight lines between rising points, flat beyond them."""

    log_odds: Floats
    risk: Floats
    level: int | None = None  # the stratum that this fit is for; None for rows without a fit of their own


@dataclass(frozen=True)
class Calibrator:
    """One target's risk from the members' log odds: a weighted sum, then any isotonic steps."""

    intercept: float
    weights: Floats  # one for each member, none negative; with one member, the slope
    steps: tuple[Steps, ...] = ()  # the fit for all rows first, then those that replace it within a stratum
    stratum: int | None = None  # a column of the predictor matrix

    def log_odds(self, members: Floats) -> Floats:
        """Weight and add the members' log odds (rows by members), one by one so that rows do not affect each other."""
        first, *rest = (each * weight for each, weight in zip(members.T, self.weights, strict=True))
        return self.intercept + sum(rest, first)

    def risk(self, members: Floats, strata: Floats | None = None) -> Floats:
        log_odds = self.log_odds(members)
        risk = expit(log_odds)
        for steps in self.steps:
            rows = slice(None) if steps.level is None else strata == steps.level
            risk[rows] = np.interp(log_odds[rows], steps.log_odds, steps.risk)
        return risk


def calibrated_risk(calibrators: Sequence[Calibrator], members: Floats, strata: Floats | None) -> Floats:
    """Recalibrate each target's risk, and make the classes add up to 1. `members` is rows by targets by members."""
    return normalised(
        np.column_stack([each.risk(members[:, target], strata) for target, each in enumerate(calibrators)])
    )


@dataclass(frozen=True)
class RiskFunction:
    """A calibrated model: one member, or several in a blend, and a calibrator for each target."""

    members: tuple[Member, ...]
    calibrators: tuple[Calibrator, ...]
    timing: Timing | None = None  # for a risk by a horizon

    def member_log_odds(self, x: Floats) -> Floats:
        """Compute each member's log odds, as rows by targets by members."""
        return np.stack([member.log_odds(x) for member in self.members], axis=2)

    def risk(self, x: Floats) -> Floats:
        stratum = self.calibrators[0].stratum
        return calibrated_risk(self.calibrators, self.member_log_odds(x), None if stratum is None else x[:, stratum])

    def risk_by(self, x: Floats, times: Floats, risk: Floats | None = None) -> Floats:
        """Predict the event's risk by each of `times`, as rows by times. `risk` is that by the horizon, if known."""
        assert self.timing is not None, "only a model of risk by a horizon has other times"
        grid, risk = self.timing.grid(times), self.risk(x) if risk is None else risk
        return self.timing.spread(risk[:, 0], self.hazard_shape(x, grid, self.timing.horizon), grid, times)

    def hazard_shape(self, x: Floats, grid: Floats, horizon: float) -> Floats:
        """Average the members' cumulative hazards at each time in `grid`, each relative to its own at the horizon.

        A model that knows no times, such as a points score, has a constant hazard.
        """
        shapes, weights = [], []
        for member, weight in zip(self.members, self.calibrators[0].weights, strict=True):
            for each in member.pipelines:
                if weight > 0 and isinstance(each.form, Hazards):
                    risk = each.form.incidence(each.preparation.design(x[:, each.inputs]), grid)[:, 0]
                    hazard = _LEAST_HAZARD * grid / horizon - np.log1p(-np.minimum(risk, 1 - _LEAST_HAZARD))
                    shapes.append(hazard / hazard[:, grid == horizon])
                    weights.append(weight / len(member.pipelines))
        return np.average(shapes, axis=0, weights=weights) if shapes else np.tile(grid / horizon, (len(x), 1))

    def reading(self, documents: Mapping[str, Documents]) -> "RiskFunction":
        """Prepare the model for a matrix whose text and codes are the keys of these documents."""
        done: dict[tuple, TermScore] = {}  # a blend's members often hold equal scores

        def read(member: Member) -> Member:
            pipelines = (
                replace(each, preparation=each.preparation.reading(documents, done)) for each in member.pipelines
            )
            return replace(member, pipelines=tuple(pipelines))

        return replace(self, members=tuple(map(read, self.members))) if documents else self

    def term_scores(self) -> list[TermScore]:
        pipelines = (each for member in self.members for each in member.pipelines)
        return [score for each in pipelines for score in each.preparation.term_scores]

    def inputs(self) -> list[int]:
        """List the columns of the predictor matrix that the model reads."""
        read = {int(each) for member in self.members for pipeline in member.pipelines for each in pipeline.inputs}
        return sorted(read | {each.stratum for each in self.calibrators if each.stratum is not None})

    def narrowed(self) -> "RiskFunction":
        """Rewrite the model to take a matrix that has only the columns in `inputs()`."""
        kept = self.inputs()

        def moved(member: Member) -> Member:
            pipelines = (replace(each, inputs=np.searchsorted(kept, each.inputs)) for each in member.pipelines)
            return replace(member, pipelines=tuple(pipelines))

        calibrators = (
            each if each.stratum is None else replace(each, stratum=kept.index(each.stratum))
            for each in self.calibrators
        )
        return replace(self, members=tuple(map(moved, self.members)), calibrators=tuple(calibrators))
