"""Score a subset of predictors and a choice of settings on folds within the training rows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import cast

import numpy as np

from rarecast.errors import OUT_OF_TIME, NotApplicableError
from rarecast.methods.encoders import unit_of
from rarecast.methods.fit_plan import FitPlan, Search, Unit
from rarecast.methods.learners.table import BUILDERS, learn
from rarecast.methods.seeds import seed_for
from rarecast.methods.subset_neighbours import MOST_PAIRS, SubsetNeighbours
from rarecast.methods.training import TrainingSet
from rarecast.methods.training_fold import Fold
from rarecast.methods.trial_scores import FOLD_SCORES
from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.model.forms import Form, Neighbours

__all__ = ["Option", "Trials"]

_SURVIVING_ONE_IN = 3


@dataclass(frozen=True)
class Option:
    units: frozenset[Unit]
    setting: int  # a place in the search's grid
    parent: frozenset[Unit] | None = field(default=None, compare=False)  # the subset that it is one move from


class _InnerFold:
    """An inner fold, prepared once with every predictor. Each subset then takes its own columns."""

    def __init__(self, fold: Fold, test: Integers, plan: FitPlan, over: str) -> None:
        self.fold = fold
        preparation = fold.preparation(plan.preparing)
        x = fold.data.x[test][:, plan.preparing.inputs]
        scored = ~np.isnan(x).any(axis=1) if preparation.complete_only else np.ones(len(x), bool)
        self.design = preparation.design(x[scored])
        self.outcome = fold.data.outcome.take(test[scored])
        self.weights = self.outcome.fit_weights * self.outcome.censoring_weights
        self._has_times = self.outcome.follow_up is not None  # then learners see periods, and no shortcut applies
        self._units = [unit_of(column, plan.preparing.inputs, over) for column in preparation.columns]
        self._neighbours: dict[int, tuple[Neighbours, SubsetNeighbours] | None] = {}

    def risk(self, plan: FitPlan, option: Option) -> Floats:
        kept = self._kept(option.units)
        if kept.any() and option.parent is not None and (neighbours := self._neighbours_for(plan, option.setting)):
            form, search = neighbours
            return form.vote(*search.nearest(kept, self._kept(option.parent), form.k))
        training, columns = self.fold.training(plan), np.flatnonzero(kept)
        if len(columns) == 0:  # the chosen predictors do not vary in this fold
            return np.tile(training.at_horizon().shares()[training.targets], (len(self.design), 1))
        if len(columns) < len(kept):
            reads_bins = plan.estimator is None and not self._has_times and BUILDERS[plan.model].reads_bins
            training = training.take_columns(columns, with_bins=reads_bins)
        design = self.design.take(columns, axis=1)
        if plan.model == "xgboost" and plan.estimator is None and not self._has_times:
            from rarecast.methods.learners.xgb import trial_risk

            return trial_risk(training, plan.settings, seed_for(self.fold.seed, plan.model), design)
        return self._learn(plan, training).probabilities(design)

    def _learn(self, plan: FitPlan, training: TrainingSet) -> Form:
        return learn(plan, training, seed_for(self.fold.seed, plan.model)).form

    def _neighbours_for(self, plan: FitPlan, setting: int) -> tuple[Neighbours, SubsetNeighbours] | None:
        """Get the quick neighbour search for a `knn` setting. Selectors use one setting at a time, so one is kept."""
        if plan.model == "knn" and not self._has_times and setting not in self._neighbours:
            form = cast(Neighbours, self._learn(plan, self.fold.training(plan)))
            fits = len(form.rows) * len(self.design) <= MOST_PAIRS
            self._neighbours = {setting: (form, SubsetNeighbours(self.design, form.rows, form.power)) if fits else None}
        return self._neighbours.get(setting)

    def _kept(self, units: frozenset[Unit]) -> Flags:
        return np.array([unit in units for unit in self._units])


class Trials:
    """The scores of a search's options, each fitted at most once in an inner fold. Higher is better."""

    def __init__(self, fold: Fold, plan: FitPlan, search: Search, deadline: float | None = None) -> None:
        self._deadline = deadline or np.inf
        self._racing, self._score = search.racing, FOLD_SCORES[search.metric]
        self._plans = [replace(plan, settings=plan.settings | each) for each in search.grid or [{}]]
        self._folds = [_InnerFold(inner, test, plan, search.over) for inner, test in fold.inner(search.folds)]
        self._known: dict[Option, list[float]] = {}
        self.fits = 0

    def score(self, option: Option, folds: int | None = None) -> float:
        """Average an option's score over the first `folds` inner folds, or over all."""
        folds = folds or len(self._folds)
        scores = self._known.setdefault(option, [])
        for inner in self._folds[len(scores) : folds]:
            if time.time() > self._deadline:
                raise NotApplicableError(OUT_OF_TIME)
            risk = inner.risk(self._plans[option.setting], option)
            events, weights = inner.outcome.events, inner.weights
            scores.append(fmean(self._score(*pair, weights) for pair in zip(events.T, risk.T, strict=True)))
            self.fits += 1
        return sum(scores[:folds]) / folds

    def folds_tried(self, option: Option) -> int:
        return len(self._known.get(option, ()))

    def best(self, options: Sequence[Option]) -> Option:
        """Pick the best option, the first in a tie. Racing tries all on one fold, then the best third on three, etc."""
        folds = 1
        while self._racing and folds < len(self._folds) and len(options) > 2:
            ranked = sorted(options, key=lambda option: -self.score(option, folds))
            options = ranked[: max(2, -(-len(options) // _SURVIVING_ONE_IN))]
            folds *= _SURVIVING_ONE_IN
        return max(options, key=self.score)
