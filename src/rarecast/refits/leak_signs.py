"""Two signs of a leak that show only after fitting, and the predictors that carry each.

The carriers are found in rounds. Each round names the predictors whose shuffling hurts most, and fits again without
them, until the sign is gone. So copies that stand in for each other are all found, and so are predictors that tell the
outcome only together.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Literal

import numpy as np

from rarecast.catalogue.models import MODELS
from rarecast.engine.splits import Split
from rarecast.engine.task import Task
from rarecast.methods.fit_plan import FitPlan, Preparing
from rarecast.methods.seeds import seed_for
from rarecast.model.arrays import Floats, Integers
from rarecast.model.pipeline import mean_risk
from rarecast.refits.blanks_model import fit_to_blanks
from rarecast.results.cohort import FEWEST_EVENTS
from rarecast.results.refits import LeakSign
from rarecast.selection.contest import Contest
from rarecast.stats.ranks import cuts

__all__ = ["find_leak_signs"]

_CERTAIN, _ONE_CLASS_CERTAIN = 0.99, 0.999  # among several classes, one is often easy to tell
_CLEARLY_HIGH = 0.85  # with few events, the interval must lie above this
# Some outcomes are truly this predictable, but then from many predictors, so the AUROC falls slowly as they go.
_HIGH, _MARGIN = 0.95, 0.02
_FEW_CARRIERS, _FALL = 5, 0.07
_MOST_AT_ONCE, _STEEP_FALL = 12, 0.17  # more carriers count only if they all stand out in the first round
_BLANKS_AUROC, _BLANKS_SHARE = 0.7, 0.75  # the share is of the model's gain over chance
_CLEAR_Z = 3.0
_BLANKS_GONE = 0.64  # well under the limit, since the next study's figure will differ
_SHARE_OF_MOST_HARM = 0.25
_MOST_ROUNDS, _MOST_LEARNERS = 12, 3
_ROWS_A_CLASS, _ROWS_SHUFFLED = 5000, 3000

Risk = Callable[[Floats], Floats]
Inputs = tuple[int, ...]
Fitter = Callable[[Inputs], list[list[Risk]]]
"""Given predictors: for each learner, the function that it learned in each split."""


@dataclass(frozen=True)
class _Round:
    dropped: list[int]
    auroc: float  # without them


def find_leak_signs(contest: Contest) -> list[LeakSign]:
    """Nothing is fitted unless the AUROC is high or some predictor has blanks."""
    cohort, layout = contest.cohort, contest.layout
    inputs = tuple(contest.winner.candidate.plan.preparing.inputs)
    holed = tuple(each for each in inputs if np.isnan(cohort.x[:, each]).any())
    splits = [layout.holdout] if layout.holdout else [each for each in layout.splits if each.repeat == 0]
    splits = [_thinned(contest, each) for each in splits]
    learners = lru_cache(1 + _MOST_ROUNDS)(partial(_fit_learners, contest, splits))  # the classes share their fits
    signs = []
    for target in range(contest.corrector.event.shape[1]):
        search = _Search(contest, splits, target)
        high = _high_auroc(search, learners, inputs)
        signs += [high, _telling_blanks(search, inputs, holed, high) if holed else None]
    return [each for each in signs if each]


def _high_auroc(search: "_Search", fit: Fitter, inputs: Inputs) -> LeakSign | None:
    found = search.contest.estimates[search.target]["auroc"]
    auroc, certain = (
        found.estimate or 0,
        _CERTAIN if len(search.contest.cohort.outcome.classes.labels) == 2 else _ONE_CLASS_CERTAIN,
    )
    is_certain = auroc >= certain and (search.has_enough_events or (found.low or 0) >= _CLEARLY_HIGH)
    if not is_certain and (auroc < _HIGH or not search.has_enough_events):
        return None
    last = _Round([], auroc)
    if is_certain:  # on to twice the limit's errors, since the next study's figure will differ
        last = search.drop_leaders(fit, inputs, 1 - 2 * (1 - certain), len(inputs))
    if last.auroc >= _HIGH - _MARGIN:
        left = tuple(each for each in inputs if each not in last.dropped)
        more = search.drop_leaders(fit, left, last.auroc - _FALL, _FEW_CARRIERS)
        if last.auroc - more.auroc >= (_FALL if len(more.dropped) <= _FEW_CARRIERS else _STEEP_FALL):
            last = _Round(last.dropped + more.dropped, more.auroc)
    return search.sign("high_auroc", auroc, last) if is_certain or last.dropped else None


def _telling_blanks(search: "_Search", inputs: Inputs, holed: Inputs, high: LeakSign | None) -> LeakSign | None:
    if not search.has_enough_events:
        return None
    fit = cache(partial(_fit_blanks, search.contest, search.splits, search.target))
    error = 1 / math.sqrt(12 * max(search.tested_events, 1))  # about an AUROC's, as in the Mann-Whitney test
    auroc = search.best(fit, holed)[0]
    if auroc < max(_BLANKS_AUROC, 0.5 + _CLEAR_Z * error):
        return None
    near_up_to = 0.5 + (auroc - error - 0.5) / _BLANKS_SHARE
    # Beside another sign, what counts is the model that will be left once its carriers are dropped.
    model_auroc = high.auroc_without if high else search.contest.estimates[search.target]["auroc"].estimate
    # Any blanks come near a weak model, so they must come near a logistic regression too.
    if (model_auroc or 0) > near_up_to or (high is None and _logistic_auroc(search, inputs) > near_up_to):
        return None
    return search.sign("blanks", auroc, search.drop_leaders(fit, holed, _BLANKS_GONE, len(holed)))


def _logistic_auroc(search: "_Search", inputs: Inputs) -> float:
    plan = FitPlan("logistic", MODELS["logistic"].defaults(), Preparing(inputs))
    return search.best(lambda _: _fit_plans(search.contest, search.splits, [plan]), inputs)[0]


class _Search:
    """The search for the carriers of one target's sign."""

    def __init__(self, contest: Contest, splits: list[Split], target: int) -> None:
        self.contest, self.splits, self.target = contest, splits, target
        self._x, self._event = contest.cohort.x, contest.corrector.event[:, target]
        tested = np.concatenate([each.test for each in splits])
        events, self.tested_events = (
            int(np.bincount(each, minlength=2).min()) for each in (self._event, self._event[tested])
        )
        # Among several classes, a small one has several chances to stand out.
        self.has_enough_events = events >= FEWEST_EVENTS * (1 if len(contest.cohort.outcome.classes.labels) == 2 else 2)

    def drop_leaders(self, fit: Fitter, inputs: Inputs, goal: float, most: int) -> _Round:
        """Drop the leading predictors until the AUROC is down to `goal`, or more than `most` would be gone."""
        last, functions = _Round([], 1.0), self.best(fit, inputs)[1]
        for _ in range(_MOST_ROUNDS):
            if not functions or last.auroc <= goal:
                break
            dropped = last.dropped + self._leaders(functions, inputs)
            if len(dropped) > (most if last.dropped else max(most, _MOST_AT_ONCE)):
                break
            inputs = tuple(each for each in inputs if each not in dropped)
            auroc, functions = self.best(fit, inputs)
            last = _Round(dropped, auroc)
        return last

    def best(self, fit: Fitter, inputs: Inputs) -> tuple[float, list[Risk]]:
        """The AUROC of the best learner on these predictors, and its functions. With none, it is that of chance."""
        found = [(self._auroc(each), each) for each in (fit(inputs) if inputs else [])]
        return max(found, key=lambda pair: pair[0], default=(0.5, []))

    def sign(self, kind: Literal["high_auroc", "blanks"], auroc: float, last: _Round) -> LeakSign:
        cohort = self.contest.cohort
        names = [cohort.predictors[each].name for each in last.dropped]
        outcome = cohort.outcome.classes.labels[self.target] if len(cohort.outcome.classes) > 2 else None
        return LeakSign(kind, auroc, names, min(last.auroc, auroc), outcome)

    def _risk(self, function: Risk, x: Floats) -> Floats:
        risk = function(x)
        return risk[:, self.target] if risk.ndim > 1 else risk

    def _auroc(self, functions: Sequence[Risk]) -> float:
        """Pairs are compared within a split, since each split's function has a scale of its own."""
        wrong = pairs = 0.0
        for split, function in zip(self.splits, functions, strict=True):
            curve = cuts(self._event[split.test], self._risk(function, self._x[split.test]), None)
            wrong, pairs = wrong + curve.discordant(), pairs + curve.events * curve.non_events
        return float(1 - wrong / pairs) if pairs else 0.5

    def _leaders(self, functions: Sequence[Risk], inputs: Inputs) -> list[int]:
        """The predictors whose shuffling adds most to the squared error, which moves even while the AUROC stays 1."""
        rng = np.random.default_rng(seed_for(self.contest.spec.seed, "leak"))
        harm = np.zeros(len(inputs))
        for split, function in zip(self.splits, functions, strict=True):
            rows = rng.choice(split.test, _ROWS_SHUFFLED // len(self.splits))
            x, event, donors = self._x[rows], self._event[rows], rng.permutation(len(rows))
            before = np.square(self._risk(function, x) - event).sum()
            for place, column in enumerate(inputs):
                shuffled = x.copy()
                shuffled[:, column] = x[donors, column]
                harm[place] += np.square(self._risk(function, shuffled) - event).sum() - before
        order = np.argsort(-harm, kind="stable").tolist()
        return [inputs[each] for each in order if each == order[0] or harm[each] > _SHARE_OF_MOST_HARM * harm.max()]


def _thinned(contest: Contest, split: Split) -> Split:
    """With at most `_ROWS_A_CLASS` rows of a class on each side, which is plenty to see so large an effect."""
    y, rng = contest.cohort.outcome.y, np.random.default_rng(split.seed)

    def some(rows: Integers) -> Integers:
        by_class = (rows[y[rows] == each] for each in range(len(contest.cohort.outcome.classes.labels)))
        return np.sort(np.concatenate([rng.permutation(each)[:_ROWS_A_CLASS] for each in by_class]))

    return Split(some(split.train), some(split.test), split.seed)


def _fit_learners(contest: Contest, splits: list[Split], inputs: Inputs) -> list[list[Risk]]:
    """The winner's learner and the next best, since without a leak another of them may win and find the next."""
    ranked = sorted(contest.cards, key=lambda entry: -contest.cards[entry].point["auroc"][-1])
    plans: dict[str, FitPlan] = {}
    for entry in [*contest.winner.weighted_members()[:1], *ranked]:
        if not entry.parts and entry.candidate.plan.estimator is None and len(plans) < _MOST_LEARNERS:
            plan = entry.candidate.plan
            plans.setdefault(plan.model, FitPlan(plan.model, plan.settings, _plain(plan.preparing, inputs)))
    return _fit_plans(contest, splits, list(plans.values()))


def _fit_plans(contest: Contest, splits: list[Split], plans: list[FitPlan]) -> list[list[Risk]]:
    """A plan that fails in any split is left out."""
    found: list[list[Risk]] = []
    for plan in plans:
        outcomes = contest.queue.run([Task(split, plan, True) for split in splits], "Looking for a leak")
        if len(fits := [done.fit for done in outcomes if done.fit]) == len(splits):
            found.append([partial(mean_risk, fit.pipelines) for fit in fits])
    return found


def _plain(preparing: Preparing, inputs: Inputs) -> Preparing:
    impute = "median" if preparing.impute in ("complete_case", "mice") else preparing.impute
    return replace(preparing, inputs=inputs, impute=impute, imputations=1, units=None)


def _fit_blanks(contest: Contest, splits: list[Split], target: int, inputs: Inputs) -> list[list[Risk]]:
    x, event = contest.cohort.x, contest.corrector.event[:, target]
    return [[fit_to_blanks(x[split.train], event[split.train], list(inputs)).risk for split in splits]]
