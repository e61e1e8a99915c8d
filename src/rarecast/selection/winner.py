"""Choosing the final model, and estimating its performance without the luck that made it win.

Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis 2018, Mach Learn 107:1895-1922):
the choice is made again in each resample, and judged on the patients whom that resample left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rarecast.model.arrays import Floats, Integers
from rarecast.selection.scorecard import Scorecard
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.estimate import Z_95, Estimate, interval, wilson
from rarecast.stats.metrics import METRICS, two_by_two

__all__ = ["Winner", "choose", "corrected_estimates"]

# A near tie: within this share of the paired difference's standard error, or of the best score itself.
_TIE_ERRORS, _TIE_SHARE = 0.25, 0.0005
_ONE_SPLIT = 1.1  # without repeats the luck of the folds stays in; in simulation, intervals were a tenth too narrow
_OVERALL = ("auroc", "auprc", "log_loss", "brier", "scaled_brier")
_OF_DISCRIMINATION = ("auroc", "auprc", "calibration_slope", "informedness", "mcc", "markedness")
_SKEWED = ("ppv", "f1", "lr_positive", "lr_negative")  # with a rare event their errors multiply, rather than add

_Starts = Callable[[int], dict[str, Floats]]
_Correction = tuple[Floats, Floats]
"""For each target: what to add to the winner's figure, and in each resample the doubt about which candidate wins."""


@dataclass(frozen=True)
class Winner:
    winner: int
    best: int  # by the metric alone; it differs from the winner after a near tie
    in_resamples: Integers


def choose(cards: Sequence[Scorecard], metric: str) -> Winner:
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
    return Winner(int(winners[0]), int(best[0]), winners[1:])


def corrected_estimates(
    cards: Sequence[Scorecard],
    choice: Winner,
    resamples: Resamples,
    parameters: int,
    starts: _Starts = lambda _: {},
) -> list[dict[str, Estimate]]:
    """For each target and then their mean. `parameters` is how many the winner had to estimate.

    `starts` gives, for a place among the cards, any figures that its correction starts from in place of the card's.
    """
    final, corrections = cards[choice.winner], _corrections(cards, choice, resamples, starts)
    if "sensitivity" in corrections and (choice.in_resamples != choice.winner).any():
        corrections |= _following_from_the_rates(final, corrections["sensitivity"], corrections["specificity"])
    estimates = []
    for target in _targets(final):
        stretch, found = _training_doubt(final, target, parameters), {}
        for name in final.names:
            own, (shift, doubt) = float(final.point[name][target]), corrections[name]
            estimate = _within_reason(name, own + shift[target], own)
            spread = (final.drawn(name)[target] - own) * (stretch if name in _OF_DISCRIMINATION else 1)
            drawn = estimate + spread + doubt[target]
            if name in _SKEWED and own > 0 and estimate > 0:
                drawn = (1 + spread / own) * (estimate + doubt[target])
            found[name] = interval(estimate, drawn.clip(*METRICS[name].bounds))
        found = _with_binomial_sensitivity(found, final.events(target, resamples.patient) / stretch**2)
        estimates.append(final.widened(found, resamples.patient, target))
    return estimates


def _corrections(
    cards: Sequence[Scorecard], choice: Winner, resamples: Resamples, starts: _Starts
) -> dict[str, _Correction]:
    """A candidate's luck is how much worse it does on left-out patients in the resamples that it won than in all of
    them. Taking that from its figure on all patients avoids the bias that some metrics have in a smaller sample.
    """
    final, contenders = cards[choice.winner], np.union1d(choice.in_resamples, [choice.winner])
    if len(contenders) == 1:
        return {name: (np.zeros(len(point)), np.zeros((len(point), 1))) for name, point in final.point.items()}
    blocks = [[cards[each].on(counts == 0) for each in contenders] for counts in resamples.blocks()]
    figures = [cards[each].point | starts(each) for each in contenders]
    won, corrections = np.searchsorted(contenders, choice.in_resamples), {}
    for name in final.names:
        left_out = np.concatenate([np.array([each[name] for each in block]) for block in blocks], axis=2)
        points = np.array([each[name] for each in figures])
        luck_free = (left_out - _mean(left_out)[..., None] + points[..., None])[won, :, np.arange(len(won))].T
        doubt = np.nan_to_num(points[won].T - _mean(points[won].T)[:, None])
        corrections[name] = _mean(luck_free) - final.point[name], np.roll(doubt, 1, axis=1)  # apart from its resample
    return corrections


def _following_from_the_rates(final: Scorecard, *rates: _Correction) -> dict[str, _Correction]:
    """Corrected one by one, the figures at a threshold could contradict each other. So sensitivity and specificity
    are corrected, and the rest are worked out from those and the prevalence."""
    sensitivity, specificity = (
        ((final.point[name] + shift)[:, None] + np.pad(doubt, ((0, 0), (1, 0))))[:-1].clip(0, 1)
        for name, (shift, doubt) in zip(("sensitivity", "specificity"), rates, strict=True)
    )
    events = final.prevalences()[:, None]
    with np.errstate(all="ignore"):
        true_negatives, true_positives = (1 - events) * specificity, events * sensitivity
        implied = two_by_two(true_negatives, events - true_positives, 1 - events - true_negatives, true_positives)
    corrections = {}
    for name in implied.keys() - {"sensitivity", "specificity"}:
        values = np.where(np.isfinite(implied[name]), implied[name], np.nan)
        values = np.vstack([values, _mean(values.T)])
        corrections[name] = values[:, 0] - final.point[name], np.nan_to_num(values[:, 1:] - values[:, :1])
    return corrections


def _training_doubt(card: Scorecard, target: int, parameters: int) -> float:
    """How much wider an interval must be because resampling the risks holds the fitted models fixed.

    Each patient is also a training row of the other folds. For a linear score this adds, to the variance, the share
    of the score that is estimation noise: all of it with no signal, and little with much. That share is
    parameters / (parameters + signal), where the signal solves z^2 = signal^2 / (signal + parameters), and z is taken
    at the AUROC's lower limit.
    """
    error = float(np.nanstd(card.drawn("auroc")[target]))
    if parameters == 0 or not error > 0:
        return 1.0
    z = max((card.point["auroc"][target] - 0.5) / error - Z_95, 0)
    signal = (z**2 + z * np.sqrt(z**2 + 4 * parameters)) / 2
    return float(np.sqrt(1 + parameters / (parameters + signal))) * (_ONE_SPLIT if card.repeats == 1 else 1)


def _with_binomial_sensitivity(found: dict[str, Estimate], events: float) -> dict[str, Estimate]:
    """The threshold rests on the events, however many repeats there are, so its interval is at least Wilson's."""
    own = found.get("sensitivity")
    if own is None or own.estimate is None or own.low is None or own.high is None or not events:
        return found
    binomial = wilson(own.estimate * events, events)
    return found | {
        "sensitivity": Estimate(own.estimate, min(own.low, binomial.low or 0), max(own.high, binomial.high or 0))
    }


def _targets(card: Scorecard) -> list[int]:
    return [*range(len(card.point[card.names[0]]) - 1), -1]


def _mean(values: Floats) -> Floats:
    """Along the last axis, where defined."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def _within_reason(name: str, corrected: float, own: float) -> float:
    """The correction may take from the winner's overall figures, but it never lends it another candidate's."""
    if np.isnan(corrected) or (name in _OVERALL and METRICS[name].direction * (corrected - own) > 0):
        return own
    return float(np.clip(corrected, *METRICS[name].bounds))
