"""The comparison itself: fit every candidate, judge each, choose one, and fit that one for use."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from rarecast.cohort.cohort import Cohort
from rarecast.compare.candidates import Candidate
from rarecast.compare.carry import Carried, allowing_for
from rarecast.compare.crossfit import Corrector, Risks
from rarecast.compare.entries import Entry, Layout, deployed_thresholds, run_candidates
from rarecast.compare.queue import Queue
from rarecast.compare.scorecard import Scorecard, tally
from rarecast.compare.splits import Split, cross_validation, default_folds, random_holdout, set_apart
from rarecast.compare.task import Done, Task
from rarecast.compare.winner import Choice, choose, corrected_estimates
from rarecast.errors import InputError, nearest
from rarecast.methods.encoders import MOST_LEVELS
from rarecast.methods.fit import Fit
from rarecast.methods.fold import Rows
from rarecast.methods.learners.table import stops_early
from rarecast.methods.plan import Plan
from rarecast.methods.search import Found
from rarecast.methods.seeds import seed_for
from rarecast.model.links import by_target
from rarecast.model.pipeline import RiskFunction
from rarecast.spec.study import Spec
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.estimate import Estimate
from rarecast.stats.predictions import Predictions
from rarecast.stats.thresholds import Threshold

__all__ = ["Contest", "final_plan", "fit_for_use", "hold_contest", "parameters_of", "rows_of"]

_MORE_ROUNDS = 1.15  # the final fit has more rows than any fold had, and holds none back


@dataclass(frozen=True)
class Contest:
    cohort: Cohort
    spec: Spec
    queue: Queue
    layout: Layout
    corrector: Corrector
    resamples: Resamples
    entries: list[Entry]
    cards: dict[Entry, Scorecard]  # of the calibrated risks of each entry that ran
    contenders: list[Entry]  # those that could have been chosen, simplest first
    choice: Choice
    estimates: list[dict[str, Estimate]]  # the winner's honest ones: for each target, then their mean
    final_fits: list[Fit]  # one for each of the winner's weighted members
    searched_once: dict[str, Found]  # by id

    @property
    def winner(self) -> Entry:
        return self.contenders[self.choice.winner]

    @cached_property
    def function(self) -> RiskFunction:
        """The final model."""
        return self.winner.function(self.final_fits)

    @cached_property
    def thresholds(self) -> tuple[Threshold, ...]:
        """The final model's, one for each target."""
        return self.thresholds_of(self.winner, self.function)

    @cached_property
    def final_estimates(self) -> list[dict[str, Estimate]]:
        """`estimates`, allowing for the final model's flagging more or fewer patients than the folds' models did."""
        moved = self._carried(self.winner, self.function)
        return [allowing_for(*pair) for pair in zip(self.estimates, [*([each] for each in moved), moved], strict=True)]

    def thresholds_of(self, entry: Entry, function: RiskFunction) -> tuple[Threshold, ...]:
        """For `function`, which is the entry fitted for use."""
        return tuple(each.threshold for each in self._carried(entry, function))

    def _carried(self, entry: Entry, function: RiskFunction) -> tuple[Carried, ...]:
        assert entry.correction is not None
        if self.layout.holdout is not None:  # its model is the deployed one, and was judged at these thresholds
            return tuple(Carried(each, 0.0) for each in entry.correction.thresholds)
        deployed = function.risk(self.cohort.x[self.layout.splits[0].probe])
        return deployed_thresholds(entry, entry.correction, self.layout, self.corrector, deployed)

    def as_one_event(self, risks: Risks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The event, and risks and flags as repeats by rows. Of several classes, the event is any but the commonest."""
        y = self.cohort.y
        if len(self.cohort.classes) == 2:
            return y == 1, risks.risk[:, :, 0].astype(np.float64), risks.flagged[:, :, 0]
        commonest = np.bincount(y).argmax()
        flagged = np.delete(risks.flagged, commonest, axis=2).sum(axis=2) > 0
        return y != commonest, 1.0 - risks.risk[:, :, commonest].astype(np.float64), flagged

    def predictions(self, event: np.ndarray, risk: np.ndarray, flagged: np.ndarray | None = None) -> Predictions:
        """With the cohort's weights and patients, and the study's resamples."""
        shared = {"weights": self.cohort.weights, "patient": self.cohort.patient}
        return Predictions(event, risk, flagged, **shared, seed=self.spec.seed, resamples=self.spec.resamples)


def rows_of(cohort: Cohort) -> Rows:
    return Rows(cohort.x, cohort.y, len(cohort.classes), cohort.predictors, cohort.patient)


def hold_contest(cohort: Cohort, spec: Spec, candidates: list[Candidate], queue: Queue) -> Contest:
    deadline = None if spec.time_budget is None else time.time() + 60 * spec.time_budget
    layout, corrector = _layout(cohort, spec, queue.data), _corrector(cohort, spec)
    _check_primary(spec, candidates)
    searched: dict[str, Found] = {}
    if spec.search_once and layout.holdout is not None:
        candidates, searched = _search_once(candidates, layout.holdout, queue, deadline)
    entries = run_candidates(queue, candidates, layout, corrector, "Fitting the candidates", deadline=deadline)

    queue.progress.begin("Resampling")
    resamples = Resamples(len(cohort.y), patient=cohort.patient, count=spec.resamples, seed=spec.seed)
    ran = [entry for entry in entries if entry.status == "ok"]
    cards = choosing = {
        each: Scorecard(corrector.event, each.risks.risk, each.risks.flagged, cohort.weights) for each in ran
    }
    if layout.holdout is not None:  # the hold-out takes no part in the choice
        choosing = {
            each: Scorecard(corrector.event, each.crossed.risk, each.crossed.flagged, cohort.weights, [spec.choose_by])
            for each in ran
            if each.crossed
        }
    tally({*cards.values(), *choosing.values()}, resamples, queue.map)

    while True:
        contenders = _contenders(entries, spec)
        choice = choose([choosing[each] for each in contenders], spec.choose_by)
        winner = contenders[choice.winner]
        outcomes = fit_for_use(winner.weighted_members(), layout, queue, spec.seed)
        fits, reasons = [done.fit for done in outcomes if done.fit], [done.reason for done in outcomes if done.reason]
        if not reasons:
            break
        entries[entries.index(winner)] = Entry(winner.candidate, "failed", f"On all the rows: {reasons[0]}")
    if layout.holdout is None:
        rankings = [
            Scorecard(corrector.event, each.risks.raw, each.risks.flagged, cohort.weights, ["auroc", "auprc"])
            for each in contenders
            if len(cohort.classes) == 2 and spec.recalibration != "isotonic"
        ]
        parameters = parameters_of(winner, cohort)
        estimates = corrected_estimates([cards[each] for each in contenders], choice, resamples, parameters, rankings)
    else:
        estimates = [
            cards[winner].estimates(resamples.patient, each) for each in [*range(corrector.event.shape[1]), -1]
        ]
    return Contest(
        cohort, spec, queue, layout, corrector, resamples, entries, cards, contenders, choice, estimates, fits, searched
    )


def parameters_of(entry: Entry, cohort: Cohort) -> int:
    """One for each number that it is offered, and one fewer than its levels for each category."""
    offered = (cohort.predictors[each] for each in entry.candidate.plan.preparing.inputs)
    return sum(max(min(len(each.levels) - 1, MOST_LEVELS), 1) for each in offered)


def final_plan(entry: Entry) -> Plan:
    """A booster that stopped early in the folds takes its rounds from them, and so can learn from every row."""
    plan = entry.candidate.plan
    stopped = all(
        stops_early(plan.settings, min(fit.counts_before)) and "n_estimators" in fit.chosen for fit in entry.fits
    )
    if plan.search is not None or not stopped:
        return plan
    rounds = round(_MORE_ROUNDS * median(fit.chosen["n_estimators"] for fit in entry.fits))
    settings = plan.settings | entry.fits[0].chosen | {"n_estimators": rounds}
    if plan.settings["learning_rate"] == "auto":  # one fit can afford the same path in smaller steps
        settings |= {"learning_rate": settings["learning_rate"] / 2, "n_estimators": 2 * rounds}
    return replace(plan, settings=settings)


def _layout(cohort: Cohort, spec: Spec, data: Rows) -> Layout:
    held_out = random_holdout(data, spec.holdout, spec.seed) if isinstance(spec.holdout, float) else cohort.held_out
    rows, holdout = np.arange(len(data.y)), None
    if held_out is not None:
        holdout = set_apart(data, ~held_out, held_out, seed_for(spec.seed, "final"))
        rows = holdout.train
        for side, name in [(holdout.test, "hold-out"), (rows, "training part")]:
            if (counts := np.bincount(data.y[side], minlength=data.classes)).min() < 2:
                raise InputError(
                    f'The {name} has {counts.min()} rows with the outcome "{cohort.classes[counts.argmin()]}". '
                    "Change the hold-out, or leave it out and cross-validate."
                )
    folds, repeats = default_folds(data.y[rows])
    return Layout(cross_validation(data, rows, spec.folds or folds, spec.repeats or repeats, spec.seed), holdout)


def _corrector(cohort: Cohort, spec: Spec) -> Corrector:
    corrector = Corrector(by_target(cohort.y, len(cohort.classes)), cohort.weights, spec.recalibration, spec.rule)
    if (name := spec.recalibration_strata) is None:
        return corrector
    categories = {each.name: place for place, each in enumerate(cohort.predictors) if each.kind == "category"}
    if name not in categories:
        raise InputError(f'recalibration_strata: "{name}" is not a categorical predictor. {nearest(name, categories)}')
    return replace(corrector, strata=cohort.x[:, categories[name]], stratum=categories[name])


def _is_primary(candidate: Candidate, primary: str) -> bool:
    return primary == candidate.id or (primary == candidate.plan.model and candidate.plan.rebalancing.name == "none")


def _can_be_saved(candidate: Candidate, spec: Spec) -> bool:
    return candidate.plan.estimator is None and (spec.include_rows or not candidate.holds_rows)


def _check_primary(spec: Spec, candidates: Sequence[Candidate]) -> None:
    if spec.primary is None:
        return
    named = [each for each in candidates if _is_primary(each, spec.primary)]
    if not named:
        known = [*(each.plan.model for each in candidates), *(each.id for each in candidates)]
        raise InputError(
            f'primary: "{spec.primary}" is not a model or candidate of this study. {nearest(spec.primary, known)}'
        )
    if not any(_can_be_saved(each, spec) for each in named):
        way_out = " Set include_rows to save patients' rows with it." * named[0].holds_rows
        raise InputError(f"primary: {spec.primary} cannot be saved as a model that holds only coefficients.{way_out}")


def _contenders(entries: Sequence[Entry], spec: Spec) -> list[Entry]:
    """A candidate that scores fewer rows than another is not in the running: it may have dropped the hard ones."""
    allowed = [
        each
        for each in entries
        if _can_be_saved(each.candidate, spec) and (spec.primary is None or _is_primary(each.candidate, spec.primary))
    ]
    scored = {each: np.count_nonzero(~np.isnan(each.crossed.risk)) for each in allowed if each.crossed}
    if not scored:
        reasons = " ".join(f"{each.candidate.id}: {each.reason}" for each in allowed[:3])
        raise InputError(f"No candidate that could be the final model ran. {reasons}")
    return sorted(
        (each for each in scored if scored[each] == max(scored.values())), key=lambda each: each.candidate.complexity
    )


def fit_for_use(members: Sequence[Entry], layout: Layout, queue: Queue, seed: int) -> list[Done]:
    """With a hold-out, the model that was tested is the one that is deployed."""
    if layout.holdout is not None:
        return [Done("ok", fit=each.fits[-1]) for each in members]
    everyone = Split(layout.training_rows, np.empty(0, np.int64), seed_for(seed, "final"))
    return queue.run([Task(everyone, final_plan(each), True) for each in members], "Fitting the final model")


def _search_once(
    candidates: list[Candidate], holdout: Split, queue: Queue, deadline: float | None
) -> tuple[list[Candidate], dict[str, Found]]:
    searching = [each for each in candidates if each.plan.search and not each.skipped and not each.members]
    training = Split(holdout.train, holdout.test[:0], holdout.seed)
    tasks = [Task(training, each.plan, deadline=deadline if number else None) for number, each in enumerate(searching)]
    settled, found = {each: each for each in candidates}, {}
    for each, done in zip(searching, queue.run(tasks, "Searching"), strict=True):
        if done.fit and done.fit.found:
            found[each.id] = done.fit.found
            settled[each] = replace(each, plan=done.fit.found.settle(each.plan))
        else:
            settled[each] = replace(each, skipped=done.reason)
    for each in candidates:
        if each.members:
            settled[each] = replace(each, members=tuple(settled[member] for member in each.members))
    return list(settled.values()), found
