"""What the comparison found about each candidate and about the final model, as plain records."""

from collections import Counter
from statistics import median_low
from typing import Any

import numpy as np

from rarecast.results.candidates import CandidateResult, Final, FinalMember
from rarecast.selection.contest import Contest
from rarecast.selection.fitted import FittedCandidate
from rarecast.selection.scorecard import Scorecard
from rarecast.stats.metrics import METRICS, PROPORTIONS

__all__ = ["candidate_results", "final_result", "raw_scorecards"]


def raw_scorecards(contest: Contest) -> dict[FittedCandidate, Scorecard]:
    """Not yet tallied."""
    event, weights = contest.corrector.event, contest.cohort.outcome.weights
    return {each: Scorecard(event, each.risks.raw, each.risks.raw_flagged, weights) for each in contest.cards}


def candidate_results(contest: Contest, raw_cards: dict[FittedCandidate, Scorecard]) -> list[CandidateResult]:
    return [_candidate(contest, entry, raw_cards.get(entry)) for entry in contest.entries]


def _identity(entry: FittedCandidate) -> dict[str, Any]:
    plan = entry.candidate.plan
    settings = entry.candidate.choices | {"model": plan.settings}
    names = {"model": plan.model, "rebalance": plan.rebalancing.name, "impute": plan.preparing.impute}
    return {"id": entry.candidate.id, **names, "settings": settings}


def _candidate(contest: Contest, entry: FittedCandidate, raw_card: Scorecard | None) -> CandidateResult:
    if raw_card is None:
        return CandidateResult(**_identity(entry), status=entry.status, reason=entry.reason)
    classes, patient, card = contest.cohort.outcome.classes.labels, contest.resamples.patient, contest.cards[entry]
    judged = contest.layout.holdout.test if contest.layout.holdout else contest.layout.training_rows
    fits = entry.fits[-1:] if contest.layout.holdout else entry.fits

    def by_class(counts: list[Any]) -> dict[str, float | None] | None:
        return dict(zip(classes, np.mean(counts, axis=0).tolist(), strict=True)) if counts else None

    found = contest.searched_once.get(entry.candidate.id)
    return CandidateResult(
        **_identity(entry),
        status="ok",
        reason=None,
        metrics=card.estimates(patient),
        raw_metrics=raw_card.estimates(patient),
        by_class={label: card.estimates(patient, place) for place, label in enumerate(classes)}
        if len(classes) > 2
        else None,
        sample_metrics=None if contest.cohort.outcome.weights is None else _unweighted(contest, entry),
        coverage=float(np.mean(~np.isnan(entry.risks.risk[:, judged]))),
        chosen=_typical([fit.chosen for fit in fits]) | (found.settings if found else {}),
        counts_before=by_class([fit.counts_before for fit in fits]),
        counts_after=by_class([fit.counts_after for fit in fits]),
        notes=tuple(dict.fromkeys(note for fit in entry.fits for note in fit.notes)),
    )


def _unweighted(contest: Contest, entry: FittedCandidate) -> dict[str, float | None]:
    card = Scorecard(
        contest.corrector.event, entry.risks.raw, entry.risks.raw_flagged, None, ["auroc", "f1", *PROPORTIONS]
    )
    return {name: None if np.isnan(values[-1]) else float(values[-1]) for name, values in card.point.items()}


def _typical(chosen: list[dict[str, Any]]) -> dict[str, Any]:
    """The median of a number, and the commonest of anything else."""
    typical = {}
    for name in chosen[0] if chosen else ():
        values = [each[name] for each in chosen if name in each]
        if all(isinstance(value, int | float) for value in values):
            typical[name] = median_low(values)
        else:
            spelled = [repr(value) for value in values]
            typical[name] = values[spelled.index(Counter(spelled).most_common(1)[0][0])]
    return typical


def final_result(contest: Contest) -> Final:
    winner, classes, function = contest.winner, contest.cohort.outcome.classes.labels, contest.function
    many, thresholds = len(classes) > 2, contest.thresholds
    weights = np.mean([each.weights for each in function.calibrators], axis=0)
    members = [
        FinalMember(
            entry.candidate.id,
            entry.candidate.plan.model,
            float(weight),
            fit.chosen,
            [contest.cohort.predictors[each].name for each in fit.pipelines[0].inputs],
        )
        for entry, fit, weight in zip(winner.weighted_members(), contest.final_fits, weights, strict=True)
    ]
    return Final(
        **_identity(winner),
        threshold=None if many else thresholds[0].value,
        metrics=contest.final_estimates[-1],
        by_class=dict(zip(classes, contest.final_estimates, strict=False)) if many else None,
        thresholds=dict(zip(classes[-len(thresholds) :], thresholds, strict=True)),
        members=members,
        intercept=None if many else function.calibrators[0].intercept,
        recalibrated=any(
            each.intercept != 0 or bool(each.steps) or (each.weights != 1).any() for each in function.calibrators
        ),
        contenders=len(contest.contenders),
        win_share=float(np.mean(contest.choice.in_resamples == contest.choice.winner)),
        confusion=_confusion(contest) if many else None,
        notes=tuple(_choice_notes(contest)),
    )


def _confusion(contest: Contest) -> list[list[float | None]]:
    """Rows, or their sampling weights, averaged over the repeats."""
    cohort, risks = contest.cohort, contest.winner.risks.risk
    table = np.zeros((len(cohort.outcome.classes),) * 2)
    for risk in risks:
        scored = ~np.isnan(risk[:, 0])
        np.add.at(
            table,
            (cohort.outcome.y[scored], risk[scored].argmax(axis=1)),
            1 if cohort.outcome.weights is None else cohort.outcome.weights[scored],
        )
    return (table / len(risks)).tolist()


def _choice_notes(contest: Contest) -> list[str]:
    spec, winner, notes = contest.spec, contest.winner, []
    metric = METRICS[spec.choose_by]
    if spec.primary is not None:
        return [f"{spec.primary} was named in advance as the primary model."]
    if contest.choice.best != contest.choice.winner:
        best = contest.contenders[contest.choice.best].candidate.id
        notes.append(f"{best} led on {spec.choose_by.replace('_', ' ')} by a near tie, so the simpler one was chosen.")
    scores = {each: metric.direction * card.point[spec.choose_by][-1] for each, card in contest.cards.items()}
    level = max(scores[each] for each in contest.contenders)
    for each in sorted(scores, key=lambda each: -scores[each]):
        if scores[each] > level and np.isnan(each.risks.risk).sum() <= np.isnan(winner.risks.risk).sum():
            if each.candidate.plan.estimator is not None:
                why = "cannot be saved without its code"
            elif each.candidate.holds_rows:
                why = "consists of patients' rows (set include_rows to save it all the same)"
            else:
                continue
            notes.append(f"{each.candidate.id} did best, but it {why}, so the best shareable model is the final one.")
            break
    if (
        coverage := np.mean(~np.isnan(winner.crossed.risk[:, contest.layout.training_rows]) if winner.crossed else 1)
    ) < 1:
        notes.append(f"It scores only complete rows, {coverage:.0%} of the cohort, and its figures are of those rows.")
    return notes
