"""The final candidate under each recalibration, side by side."""

from dataclasses import replace

from rarecast.catalogue.preparing import RECALIBRATIONS
from rarecast.results.candidates import Recalibration
from rarecast.selection.contest import Contest
from rarecast.selection.scorecard import Scorecard, tally
from rarecast.stats.logistic import logit

__all__ = ["compare_recalibrations"]

_METRICS = (
    "auroc",
    "log_loss",
    "brier",
    "calibration_intercept",
    "calibration_slope",
    "observed_expected",
    "spiegelhalter_z",
)


def compare_recalibrations(contest: Contest) -> list[Recalibration]:
    """A blend's stack is its own output, so under "none" it is already calibrated."""
    winner, layout = contest.winner, contest.layout
    members = winner.log_odds()
    if winner.parts and winner.crossed:
        stacked = winner.crossed.raw.copy()
        if layout.holdout is not None:
            stacked[0, layout.holdout.test] = winner.risks.raw[0, layout.holdout.test]
        members = logit(stacked)[..., None]
    splits = [layout.holdout] if layout.holdout else layout.splits

    def card(method: str) -> Scorecard:
        risk, flagged = replace(contest.corrector, method=method).cross_fit(members, splits)
        kept = slice(len(winner.risks.risk))  # a hold-out has one repeat
        return Scorecard(contest.corrector.event, risk[kept], flagged[kept], contest.cohort.outcome.weights, _METRICS)

    others = [method for method in RECALIBRATIONS if method != contest.spec.recalibration]
    cards = dict(zip(others, contest.queue.map(card, others), strict=True))
    tally(cards.values(), contest.resamples, contest.queue.map)
    found = {
        method: cards.get(method, contest.cards[winner]).estimates(contest.resamples.patient)
        for method in RECALIBRATIONS
    }
    return [
        Recalibration(method, method not in others, {name: each[name] for name in _METRICS})
        for method, each in found.items()
    ]
