"""Small models and the points score: further candidates, judged on the contest's own folds and resamples.

They take no part in the choice of the full model. One of them replaces it only when the spec says to save it.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from rarecast.catalogue.models import MODELS
from rarecast.cohort.cohort import Cohort
from rarecast.errors import InputError
from rarecast.methods.fit import Fit
from rarecast.methods.fit_plan import FitPlan, Preparing, Search
from rarecast.methods.learners.points import POINT
from rarecast.methods.search import STRONGEST
from rarecast.results.small_models import KeptPredictor, PointsCard, Smallest, SmallModel, SmallModels
from rarecast.selection.candidates import Candidate
from rarecast.selection.contest import Contest, parameters_of
from rarecast.selection.crossfit import Risks
from rarecast.selection.final_fit import fit_for_use
from rarecast.selection.fitted import FittedCandidate, run_candidates
from rarecast.selection.points_card import card_of, pruned
from rarecast.selection.scorecard import Scorecard, tally
from rarecast.selection.winner import Winner, corrected_estimates
from rarecast.selection.within_folds import starting_figures
from rarecast.spec.settings import Spec
from rarecast.stats.estimate import interval

__all__ = ["make_small", "small_candidates"]

_SIZES = (*range(1, 11), 12, 15, 20)
_PAIRED = ("auroc", "auprc", "log_loss", "brier")
_POINTS = "points_score"
# The settings that every candidate lists.
_PREPARING = ("flags", "encoding", "scaling", "pool_below", "components", "imputations")
_UNUSED = ("predictor_set", "ratio", "class_counts", "tuning")


def small_candidates(spec: Spec, cohort: Cohort) -> list[Candidate]:
    """Those that the spec asks for, smallest first and the points score last. Raises before anything is fitted."""
    width = len(cohort.predictors)
    sizes = set(spec.small_sizes or (_SIZES if spec.small_models or spec.save == "smallest" else ()))
    sizes |= {spec.save} if isinstance(spec.save, int) else set()
    plain = Preparing(tuple(range(width)), pool_below=spec.pool_below[0], flags=spec.flags[0])
    learner = spec.small_learner
    settings = MODELS[learner].defaults() | spec.settings.get(learner, {})
    plans = [(FitPlan(learner, settings, plain), size) for size in sorted({min(size, width) for size in sizes})]
    if spec.points_score or spec.save == _POINTS:
        if len(cohort.outcome.classes) > 2:
            raise InputError(
                f"A points score is for two classes, and the outcome has {len(cohort.outcome.classes)}. "
                "Name the event with --positive, or leave out the points score."
            )
        if spec.recalibration_strata:
            raise InputError("A points score has one table of risks, so it cannot have recalibration_strata.")
        plans.append((FitPlan(_POINTS, {}, plain), min(spec.points_predictors, width)))
    choices = {name: getattr(plain, name) for name in _PREPARING} | dict.fromkeys(_UNUSED)
    return [
        Candidate(
            f"{plan.model}+none+median" + f"+{size}_predictor{'s' * (size > 1)}" * (plan.model != _POINTS),
            replace(plan, search=Search(STRONGEST, size, folds=0, racing=False)),
            choices | {"selector": STRONGEST, "size": size},
        )
        for plan, size in plans
    ]


def make_small(contest: Contest, candidates: list[Candidate]) -> tuple[SmallModels, Contest]:
    """The findings, and the contest with the model that is to be saved as its winner."""
    spec, layout, queue = contest.spec, contest.layout, contest.queue
    entries = run_candidates(queue, candidates, layout, contest.corrector, "Fitting the small models")
    fits: dict[FittedCandidate, list[Fit]] = {}
    ran = [each for each in entries if each.status == "ok"]
    for entry, done in zip(ran, fit_for_use(ran, layout, queue, spec.seed), strict=True):
        if done.fit is None:
            entries[entries.index(entry)] = FittedCandidate(
                entry.candidate, "failed", f"On all the rows: {done.reason}"
            )
        else:
            is_points = entry.candidate.plan.model == _POINTS
            fits[entry] = [replace(done.fit, pipelines=(pruned(done.fit.pipelines[0]),)) if is_points else done.fit]
    cards = {
        each: Scorecard(contest.corrector.event, each.risks.risk, each.risks.flagged, contest.cohort.outcome.weights)
        for each in fits
    }
    tally(cards.values(), contest.resamples, queue.map)
    contest_with = replace(contest, cards=contest.cards | cards)

    points = next((each for each in entries if each.candidate.plan.model == _POINTS), None)
    sized = [each for each in entries if each is not points]
    smallest = _smallest(contest_with, [each for each in sized if each in fits])
    saved, notes = _saved(contest_with, sized, points, smallest)
    final = contest
    if saved is not None:
        added = {each: cards[each] for each in saved.contenders if each in cards}
        listed = [*contest.entries, *added]
        final = replace(saved, entries=listed, cards=contest.cards | added, final_fits=fits[saved.winner])
    found = SmallModels(
        full_id=contest.winner.candidate.id,
        full_predictors=len(contest.function.inputs()),
        full_metrics=contest.cards[contest.winner].estimates(contest.resamples.patient),
        learner=spec.small_learner,
        sizes=[_described(contest_with, each, fits.get(each)) for each in sized],
        margin=spec.small_margin,
        smallest=_described_smallest(replace(smallest, final_fits=fits[smallest.winner])) if smallest else None,
        points=_described(contest_with, points, fits.get(points)) if points else None,
        card=_card(contest, points, fits[points]) if points is not None and points in fits else None,
        saved=saved.winner.candidate.id if saved else None,
        notes=notes,
    )
    return found, final


def _size(entry: FittedCandidate) -> int:
    return int(entry.candidate.choices["size"])


def _auroc_gaps(contest: Contest, entries: list[FittedCandidate]) -> np.ndarray:
    """Entries by (the rows as they are, then each resample). A hold-out takes no part in the choice."""
    if contest.layout.holdout is None:
        pairs = [_paired_cards(contest, each) for each in entries]
    else:
        pairs = [_on_common_rows(contest, each.crossed, contest.winner.crossed, ["auroc"]) for each in entries]
    scores = np.array([[np.r_[card.point["auroc"][-1], card.drawn("auroc")[-1]] for card in pair] for pair in pairs])
    return scores[:, 0] - scores[:, 1]


def _paired_cards(contest: Contest, entry: FittedCandidate) -> list[Scorecard]:
    full = contest.winner
    if np.array_equal(np.isnan(entry.risks.risk), np.isnan(full.risks.risk)):
        return [contest.cards[entry], contest.cards[full]]
    return _on_common_rows(contest, entry.risks, full.risks, list(_PAIRED))


def _on_common_rows(contest: Contest, own: Risks | None, full: Risks | None, names: list[str]) -> list[Scorecard]:
    """A complete-case model scores fewer rows than a small one."""
    assert own is not None and full is not None
    either = np.isnan(own.risk) | np.isnan(full.risk)
    cards = [
        Scorecard(
            contest.corrector.event,
            np.where(either, np.nan, each.risk),
            each.flagged,
            contest.cohort.outcome.weights,
            names,
        )
        for each in (own, full)
    ]
    tally(cards, contest.resamples, contest.queue.map)
    return cards


def _smallest(contest: Contest, entries: list[FittedCandidate]) -> Contest | None:
    """The contest as won by the smallest within the margin. Each resample chooses again, the full model if need be."""
    if not entries:
        return None
    within = _auroc_gaps(contest, entries) >= -contest.spec.small_margin
    first = np.vstack([within, np.ones(within.shape[1], bool)]).argmax(axis=0)
    if first[0] == len(entries):
        return None
    return _won(contest, [*entries, contest.winner], Winner(int(first[0]), int(first[0]), first[1:]))


def _won(contest: Contest, contenders: list[FittedCandidate], choice: Winner) -> Contest:
    cards = [contest.cards[each] for each in contenders]
    judged = choice if contest.layout.holdout is None else Winner(choice.winner, choice.winner, choice.in_resamples[:0])
    parameters = 0 if contest.layout.holdout else parameters_of(contenders[choice.winner], contest.cohort)
    starts = starting_figures(contenders, contest.layout, contest.corrector, contest.cohort.outcome.patient)
    estimates = corrected_estimates(cards, judged, contest.resamples, parameters, starts)
    return replace(contest, contenders=contenders, choice=choice, estimates=estimates)


def _saved(
    contest: Contest, sized: list[FittedCandidate], points: FittedCandidate | None, smallest: Contest | None
) -> tuple[Contest | None, list[str]]:
    save, full = contest.spec.save, contest.winner.candidate.id
    if save == "full":
        return None, []
    if save == "smallest":
        within = f"within {contest.spec.small_margin:g} AUROC of the full model"
        if smallest is None:
            return None, [f"No small model came {within}, so the full model is the final one."]
        return smallest, [f"It was saved as the smallest model {within} ({full})."]
    size = min(save, len(contest.cohort.predictors)) if isinstance(save, int) else None
    entry = next((each for each in sized if _size(each) == size), points)
    assert entry is not None
    if entry.status != "ok":
        raise InputError(f'save: {entry.candidate.id} could not be fitted. {entry.reason} Try save = "full".')
    alone = _won(contest, [entry], Winner(0, 0, np.zeros_like(contest.choice.in_resamples)))
    return alone, [f"It was saved on request, in place of the full model ({full})."]


def _described(contest: Contest, entry: FittedCandidate, fits: list[Fit] | None) -> SmallModel:
    if fits is None:
        return SmallModel(entry.candidate.id, _size(entry), entry.reason)
    own, full = _paired_cards(contest, entry)
    differences = {
        name: interval(float(own.point[name][-1] - full.point[name][-1]), own.drawn(name)[-1] - full.drawn(name)[-1])
        for name in _PAIRED
    }
    folds = entry.fits[: len(contest.layout.splits)]
    counts = Counter(place for fit in folds for place in _selected(fit))
    predictors = contest.cohort.predictors
    chosen = (
        KeptPredictor(predictors[each].name, predictors[each].label, counts[each] / len(folds))
        for each in _selected(fits[0])
    )
    metrics = contest.cards[entry].estimates(contest.resamples.patient)
    return SmallModel(entry.candidate.id, _size(entry), None, metrics, differences, tuple(chosen))


def _selected(fit: Fit) -> list[int]:
    return [predictor for predictor, _ in (fit.found.units if fit.found else ())]


def _described_smallest(won: Contest) -> Smallest:
    return Smallest(
        _size(won.winner), won.final_estimates[-1], float(np.mean(won.choice.in_resamples == won.choice.winner))
    )


def _card(contest: Contest, entry: FittedCandidate, fits: list[Fit]) -> PointsCard:
    function = entry.function(fits)
    threshold = contest.thresholds_of(entry, function)[0].value
    return card_of(function, fits[0].chosen[POINT], threshold, contest.cohort, contest.layout.training_rows)
