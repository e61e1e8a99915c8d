"""Choosing the final model, and estimating its performance without the luck that made it win.

Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis 2018, Mach Learn 107:1895-1922):
the choice is made again in each resample, and judged on the patients whom that resample left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarecast.compare.scorecard import Scorecard
from rarecast.model.arrays import Floats, Integers
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.estimate import Estimate, interval
from rarecast.stats.metrics import METRICS

__all__ = ["Choice", "choose", "corrected_estimates"]

# A near tie: within this share of the paired difference's standard error, or of the best score itself.
_TIE_ERRORS, _TIE_SHARE = 0.25, 0.0005


@dataclass(frozen=True)
class Choice:
    winner: int
    best: int  # by the metric alone; it differs from the winner after a near tie
    in_resamples: Integers


def choose(cards: Sequence[Scorecard], metric: str) -> Choice:
    """`cards` come simplest first, and the first that is within a near tie of the best wins."""
    scores = METRICS[metric].direction * np.array(
        [np.r_[card.point[metric][-1], card.drawn(metric)[-1]] for card in cards]
    )
    covariance = np.atleast_2d(np.cov(np.nan_to_num(scores[:, 1:] - scores[:, :1])))
    variance = covariance.diagonal()
    paired_error = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0))
    scores = np.nan_to_num(scores, nan=-1e9)
    best, top = scores.argmax(axis=0), scores.max(axis=0)
    winners = (scores >= top - np.maximum(_TIE_ERRORS * paired_error[:, best], _TIE_SHARE * np.abs(top))).argmax(axis=0)
    return Choice(int(winners[0]), int(best[0]), winners[1:])


def corrected_estimates(cards: Sequence[Scorecard], choice: Choice, resamples: Resamples) -> list[dict[str, Estimate]]:
    """For each target and then their mean.

    A candidate's luck is how much worse it does on left-out patients in the resamples that it won than in all of
    them. Taking that from its figure on all patients avoids the bias that some metrics have in a smaller sample.
    The interval is the winner's own, moved with the estimate and widened by the doubt about which candidate wins.
    """
    final = cards[choice.winner]
    contenders = np.union1d(choice.in_resamples, [choice.winner])
    if len(contenders) == 1:
        return [final.estimates(resamples.patient, target) for target in _targets(final)]
    blocks = [[cards[each].on(counts == 0) for each in contenders] for counts in resamples.blocks()]
    won = np.searchsorted(contenders, choice.in_resamples)
    estimates: list[dict[str, Estimate]] = [{} for _ in _targets(final)]
    for name in final.names:
        left_out = np.concatenate([np.array([each[name] for each in block]) for block in blocks], axis=2)
        points = np.array([cards[each].point[name] for each in contenders])
        luck_free = (left_out - _mean(left_out)[..., None] + points[..., None])[won, :, np.arange(len(won))].T
        for found, target in zip(estimates, _targets(final), strict=True):
            own, doubt = float(final.point[name][target]), points[won, target] - _mean(points[won, target])
            estimate = _no_better(name, float(_mean(luck_free[target])), own)
            drawn = final.drawn(name)[target] - own + estimate + np.nan_to_num(np.roll(doubt, 1))
            found[name] = interval(estimate, drawn.clip(*METRICS[name].bounds))
    return [
        final.widened(found, resamples.patient, target)
        for found, target in zip(estimates, _targets(final), strict=True)
    ]


def _targets(card: Scorecard) -> list[int]:
    return [*range(len(card.point[card.names[0]]) - 1), -1]


def _mean(values: Floats) -> Floats:
    """Along the last axis, where defined."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def _no_better(name: str, corrected: float, own: float) -> float:
    """The correction may take from the winner's figure, but it never lends it another candidate's."""
    if np.isnan(corrected) or np.isnan(own) or METRICS[name].direction * (corrected - own) > 0:
        return own
    return float(np.clip(corrected, *METRICS[name].bounds))
