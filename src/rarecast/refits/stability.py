"""Were there enough data? Riley's criteria, a learning curve, and the instability of individual risks."""

import numpy as np

from rarecast.engine.splits import Split
from rarecast.engine.task import Task, TaskResult
from rarecast.methods.fit_plan import FitPlan
from rarecast.methods.seeds import seed_for
from rarecast.methods.stratify import assign_folds
from rarecast.model.arrays import Floats
from rarecast.model.pipeline import calibrated_risk, smoothed_log_odds
from rarecast.results.refits import Instability, LearningPoint, RiskBand
from rarecast.selection.contest import Contest
from rarecast.selection.final_fit import final_plan
from rarecast.selection.scorecard import Scorecard, tally
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.privacy import FEWEST_PATIENTS

__all__ = ["instability", "learning_curve"]

_EIGHTHS = (1, 2, 4, 6, 8)
_ROWS_FOLLOWED = 5000
_BANDS = 25


def learning_curve(contest: Contest) -> list[LearningPoint]:
    """The final candidate on growing shares of the first repeat's training folds, with its blend weights fixed."""
    data, members = contest.queue.data, contest.winner.weighted_members()
    folds = [split for split in contest.layout.splits if split.repeat == 0]
    sizes, cards = [], []
    for eighths in _EIGHTHS:
        splits = []
        for split in folds:
            patient = None if data.patient is None else data.patient[split.train]
            part = assign_folds(data.y[split.train], 8, patient=patient, seed=split.seed)
            splits.append(Split(split.train[part < eighths], split.test, split.seed))
        risks = _refit(
            contest, splits, [each.candidate.plan for each in members], f"Learning curve, {eighths}/8 of the rows"
        )
        if any(each is None for each in risks):
            continue  # too few events at this size
        risk = np.full((1, *contest.corrector.event.shape), np.nan)
        for split, own in zip(splits, risks, strict=True):
            risk[0, split.test] = own
        cards.append(Scorecard(contest.corrector.event, risk, risk > 1, contest.cohort.outcome.weights, ["auroc"]))
        sizes.append(
            np.mean([(len(each.train), np.bincount(data.y[each.train]).min()) for each in splits], axis=0).tolist()
        )
    tally(cards, contest.resamples, contest.queue.map)
    return [
        LearningPoint(rows, events, card.estimates(contest.resamples.patient)["auroc"])
        for (rows, events), card in zip(sizes, cards, strict=True)
    ]


def instability(contest: Contest, refits: int) -> Instability | None:
    """Riley and Collins (2023, Biom J 65:2200302). None when no refit succeeds."""
    data, rows, seed = contest.queue.data, contest.layout.training_rows, seed_for(contest.spec.seed, "instability")
    followed = np.sort(np.random.default_rng(seed).permutation(rows)[:_ROWS_FOLLOWED])
    drawn = Resamples(len(rows), patient=None if data.patient is None else data.patient[rows], count=refits, seed=seed)
    samples = (np.repeat(rows, counts) for block in drawn.blocks() for counts in block.T)
    splits = [Split(sample, followed, seed_for(seed, number)) for number, sample in enumerate(samples)]
    plans = [final_plan(each) for each in contest.winner.weighted_members()]
    risks = [each for each in _refit(contest, splits, plans, "Refitting on bootstrap samples") if each is not None]
    if not risks:
        return None
    every = np.array([contest.function.risk(data.x[followed]), *risks])
    flags = every >= np.array([each.value for each in contest.thresholds])
    _, risk, flagged = contest.as_one_event(every, flags)
    scored = ~np.isnan(risk).any(axis=0)
    original, others, changed = risk[0, scored], risk[1:, scored], (flagged[1:] != flagged[0])[:, scored]
    bands = [
        RiskBand(
            float(np.median(original[band])), *np.quantile(others[:, band], [0.025, 0.25, 0.5, 0.75, 0.975]).tolist()
        )
        for band in np.array_split(np.argsort(original), int(np.clip(len(original) // FEWEST_PATIENTS, 1, _BANDS)))
    ]
    fixed = "The choice of candidate, its recalibration, blend weights and rounds of boosting were held fixed."
    return Instability(len(risks), float(np.abs(others - original).mean()), float(changed.mean()), bands, fixed)


def _refit(contest: Contest, splits: list[Split], plans: list[FitPlan], stage: str) -> list[Floats | None]:
    """For each split, its test rows' risks from refitted members under the final model's calibrators."""
    outcomes = contest.queue.run([Task(split, plan) for split in splits for plan in plans], stage)
    function = contest.function

    def combined(split: Split, own: list[TaskResult]) -> Floats | None:
        pairs = zip(own, function.members, strict=True)
        members = [smoothed_log_odds(done.risk, member.smoothing) for done, member in pairs if done.risk is not None]
        if len(members) < len(plans):
            return None
        return calibrated_risk(function.calibrators, np.stack(members, axis=2), contest.corrector.strata_of(split.test))

    return [
        combined(split, outcomes[place * len(plans) : (place + 1) * len(plans)]) for place, split in enumerate(splits)
    ]
