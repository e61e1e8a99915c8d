"""The comparison itself: fit every candidate, judge each, choose one, and fit that one for use."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rarecast.cohort.cohort import Cohort
from rarecast.engine.queue import Queue
from rarecast.engine.study_splits import Splits, splits_of
from rarecast.errors import InputError, nearest
from rarecast.methods.encoders import MOST_LEVELS
from rarecast.methods.fit import Fit
from rarecast.methods.search import Found
from rarecast.methods.training_fold import Rows
from rarecast.model.arrays import Flags, Floats
from rarecast.model.links import as_one_event, by_target, no_event_of
from rarecast.model.pipeline import RiskFunction
from rarecast.selection.candidates import Candidate
from rarecast.selection.crossfit import Corrector
from rarecast.selection.eligibility import check_primary, contenders_among
from rarecast.selection.final_fit import fit_for_use
from rarecast.selection.final_threshold import Carried, allowing_for
from rarecast.selection.fitted import FittedCandidate, deployed_thresholds, run_candidates
from rarecast.selection.scorecard import Scorecard, tally
from rarecast.selection.search_once import search_once
from rarecast.selection.winner import Winner, choose, corrected_estimates
from rarecast.selection.within_folds import starting_figures
from rarecast.spec.settings import Spec
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.estimate import Estimate
from rarecast.stats.predictions import Predictions
from rarecast.stats.thresholds import Threshold

__all__ = ["Contest", "hold_contest", "parameters_of", "rows_of"]


@dataclass(frozen=True)
class Contest:
    cohort: Cohort
    spec: Spec
    queue: Queue
    layout: Splits
    corrector: Corrector
    resamples: Resamples
    entries: list[FittedCandidate]
    cards: dict[FittedCandidate, Scorecard]  # of the calibrated risks of each entry that ran
    contenders: list[FittedCandidate]  # those that could have been chosen, simplest first
    choice: Winner
    estimates: list[dict[str, Estimate]]  # the winner's honest ones: for each target, then their mean
    final_fits: list[Fit]  # one for each of the winner's weighted members
    searched_once: dict[str, Found]  # by id

    @property
    def winner(self) -> FittedCandidate:
        return self.contenders[self.choice.winner]

    @cached_property
    def function(self) -> RiskFunction:
        """The final model."""
        return self.winner.function(self.final_fits)

    @cached_property
    def thresholds(self) -> tuple[Threshold, ...]:
        """The final model's, one for each target."""
        return tuple(each.threshold for each in self._final_carried)

    @cached_property
    def final_estimates(self) -> list[dict[str, Estimate]]:
        """`estimates`, allowing for the final model's flagging more or fewer patients than the folds' models did."""
        moved = self._final_carried
        return [allowing_for(*pair) for pair in zip(self.estimates, [*([each] for each in moved), moved], strict=True)]

    def thresholds_of(self, entry: FittedCandidate, function: RiskFunction) -> tuple[Threshold, ...]:
        """For `function`, which is the entry fitted for use."""
        return tuple(each.threshold for each in self._carried(entry, function))

    @cached_property
    def _final_carried(self) -> tuple[Carried, ...]:
        return self._carried(self.winner, self.function)

    def _carried(self, entry: FittedCandidate, function: RiskFunction) -> tuple[Carried, ...]:
        assert entry.correction is not None
        if self.layout.holdout is not None:  # its model is the deployed one, and was judged at these thresholds
            return tuple(Carried(each, 0.0) for each in entry.correction.thresholds)
        deployed = function.risk(self.cohort.x[self.layout.splits[0].probe])
        return deployed_thresholds(entry, entry.correction, self.layout, self.corrector, deployed)

    def as_one_event(self, risk: np.ndarray, flagged: Flags) -> tuple[Flags, Floats, Flags]:
        """The event, and risks and flags as repeats by rows. Of several classes, the event is any but the commonest."""
        no_event = no_event_of(self.cohort.outcome.y, len(self.cohort.outcome.classes.labels))
        return self.cohort.outcome.y != no_event, *as_one_event(risk.astype(np.float64), flagged, no_event)

    def predictions(self, event: np.ndarray, risk: np.ndarray, flagged: np.ndarray | None = None) -> Predictions:
        """With the cohort's weights and patients, and the study's resamples."""
        shared = {"weights": self.cohort.outcome.weights, "patient": self.cohort.outcome.patient}
        return Predictions(event, risk, flagged, **shared, seed=self.spec.seed, resamples=self.spec.resamples)


def rows_of(cohort: Cohort) -> Rows:
    return Rows(cohort.x, cohort.outcome.y, len(cohort.outcome.classes), cohort.predictors, cohort.outcome.patient)


def hold_contest(cohort: Cohort, spec: Spec, candidates: list[Candidate], queue: Queue) -> Contest:
    deadline = None if spec.time_budget is None else time.time() + 60 * spec.time_budget
    layout, corrector = splits_of(cohort, spec, queue.data), _corrector(cohort, spec)
    check_primary(spec, candidates)
    searched: dict[str, Found] = {}
    if spec.search_once and layout.holdout is not None:
        candidates, searched = search_once(candidates, layout.holdout, queue, deadline)
    entries = run_candidates(queue, candidates, layout, corrector, "Fitting the candidates", deadline=deadline)

    queue.progress.begin("Resampling")
    resamples = Resamples(len(cohort.outcome.y), patient=cohort.outcome.patient, count=spec.resamples, seed=spec.seed)
    ran = [entry for entry in entries if entry.status == "ok"]
    cards = choosing = {
        each: Scorecard(corrector.event, each.risks.risk, each.risks.flagged, cohort.outcome.weights) for each in ran
    }
    if layout.holdout is not None:  # the hold-out takes no part in the choice
        choosing = {
            each: Scorecard(
                corrector.event, each.crossed.risk, each.crossed.flagged, cohort.outcome.weights, [spec.choose_by]
            )
            for each in ran
            if each.crossed
        }
    tally({*cards.values(), *choosing.values()}, resamples, queue.map)

    while True:
        contenders = contenders_among(entries, spec)
        choice = choose([choosing[each] for each in contenders], spec.choose_by)
        winner = contenders[choice.winner]
        outcomes = fit_for_use(winner.weighted_members(), layout, queue, spec.seed)
        fits, reasons = [done.fit for done in outcomes if done.fit], [done.reason for done in outcomes if done.reason]
        if not reasons:
            break
        entries[entries.index(winner)] = FittedCandidate(winner.candidate, "failed", f"On all the rows: {reasons[0]}")
    if layout.holdout is None:
        parameters = parameters_of(winner, cohort)
        starts = starting_figures(contenders, layout, corrector, cohort.outcome.patient)
        estimates = corrected_estimates([cards[each] for each in contenders], choice, resamples, parameters, starts)
    else:
        estimates = [
            cards[winner].estimates(resamples.patient, each) for each in [*range(corrector.event.shape[1]), -1]
        ]
    return Contest(
        cohort, spec, queue, layout, corrector, resamples, entries, cards, contenders, choice, estimates, fits, searched
    )


def parameters_of(entry: FittedCandidate, cohort: Cohort) -> int:
    """One for each number that it is offered, and one fewer than its levels for each category."""
    offered = (cohort.predictors[each] for each in entry.candidate.plan.preparing.inputs)
    return sum(max(min(len(each.levels) - 1, MOST_LEVELS), 1) for each in offered)


def _corrector(cohort: Cohort, spec: Spec) -> Corrector:
    corrector = Corrector(
        by_target(cohort.outcome.y, len(cohort.outcome.classes)), cohort.outcome.weights, spec.recalibration, spec.rule
    )
    if (name := spec.recalibration_strata) is None:
        return corrector
    categories = {each.name: place for place, each in enumerate(cohort.predictors) if each.kind == "category"}
    if name not in categories:
        raise InputError(f'recalibration_strata: "{name}" is not a categorical predictor. {nearest(name, categories)}')
    return replace(corrector, strata=cohort.x[:, categories[name]], stratum=categories[name])
