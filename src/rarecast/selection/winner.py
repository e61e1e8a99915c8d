"""Choose the best candidate, and correct its performance for the optimism of having been chosen.

Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis 2018, Mach Learn 107:1895-1922):
the choice is made again in each resample, and judged on the patients whom that resample left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rarecast.model.arrays import Floats, Integers
from rarecast.stats.estimate import Z_95, Estimate, interval, wilson
from rarecast.stats.metrics import CONCORDANCES, METRICS, mean_where_defined, two_by_two
from rarecast.stats.predictions import MEAN, Predictions

__all__ = ["WinnerChoice", "choose", "corrected_estimates", "with_binomial_sensitivity"]

# A near tie is within `_TIE_ERRORS` paired standard errors of the best score, or within `_TIE_SHARE` of its size.
_TIE_ERRORS, _TIE_SHARE = 0.25, 0.0005
_ONE_SPLIT = 1.1  # without repeats the folds add noise; in simulation, intervals were a tenth too narrow
# Overall measures of performance, which the correction may worsen but never improve.
_OVERALL = ("auroc", *CONCORDANCES, "auprc", "log_loss", "brier", "scaled_brier")
# Metrics that depend on discrimination, whose intervals are widened by `_training_inflation`.
_OF_DISCRIMINATION = ("auroc", *CONCORDANCES, "auprc", "calibration_slope", "informedness", "mcc", "markedness")
_SKEWED = ("ppv", "f1", "lr_positive", "lr_negative")  # with a rare event their errors multiply, rather than add

_Starts = Callable[[int], dict[str, Floats]]
_Correction = tuple[Floats, Floats]
"""For each target: the shift to add to the winner's figure, and each resample's error due to a changing winner."""


@dataclass(frozen=True)
class WinnerChoice:
    """Which candidate was chosen, as indices into the list of those compared."""

    winner: int
    best: int  # by the metric alone; it differs from the winner after a near tie
    in_resamples: Integers  # the winner in each

    @property
    def win_share(self) -> float:
        return float(np.mean(self.in_resamples == self.winner))


def choose(candidates: Sequence[Predictions], metric: str) -> WinnerChoice:
    """Choose the first candidate within a near tie of the best, overall and in each resample. Pass simplest first."""
    scores = METRICS[metric].direction * np.array([each.point_and_drawn(metric) for each in candidates])
    covariance = np.atleast_2d(np.cov(np.nan_to_num(scores[:, 1:] - scores[:, :1])))
    variance = covariance.diagonal()
    paired_error = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0))
    scores = np.nan_to_num(scores, nan=-1e9)
    best, top = scores.argmax(axis=0), scores.max(axis=0)
    winners = (scores >= top - np.maximum(_TIE_ERRORS * paired_error[:, best], _TIE_SHARE * np.abs(top))).argmax(axis=0)
    return WinnerChoice(int(winners[0]), int(best[0]), winners[1:])


def corrected_estimates(
    candidates: Sequence[Predictions], choice: WinnerChoice, parameters: int, starts: _Starts = lambda _: {}
) -> list[dict[str, Estimate]]:
    """Estimate the winner's metrics, corrected for the choice, for each target and then their mean.

    `parameters` is the number that the winner had to estimate. `starts` takes a candidate's index, and returns any
    metrics to use in place of its pooled ones before the correction.
    """
    final, corrections = candidates[choice.winner], _corrections(candidates, choice, starts)
    if (choice.in_resamples != choice.winner).any():
        corrections |= _following_from_the_rates(final, corrections["sensitivity"], corrections["specificity"])
    estimates = []
    for target in [*range(len(final.judged)), MEAN]:
        stretch, found = _training_inflation(final, target, parameters), {}
        for name in final.metric_names:
            own, (shift, error) = final.point(name, target), corrections[name]
            estimate = _within_reason(name, own + shift[target], own)
            spread = (final.drawn(name, target) - own) * (stretch if name in _OF_DISCRIMINATION else 1)
            drawn = estimate + spread + error[target]
            if name in _SKEWED and own > 0 and estimate > 0:
                drawn = (1 + spread / own) * (estimate + error[target])
            found[name] = interval(estimate, drawn.clip(*METRICS[name].bounds))
        estimates.append(final.widened(with_binomial_sensitivity(found, final, target, stretch), target))
    return estimates


def _corrections(candidates: Sequence[Predictions], choice: WinnerChoice, starts: _Starts) -> dict[str, _Correction]:
    """Find each metric's correction for the optimism of the choice.

    A candidate's optimism is how much worse it does on left-out patients in the resamples that it won than in all of
    them. Taking that from its figure on all patients avoids the bias that some metrics have in a smaller sample.
    """
    final, winners = candidates[choice.winner], np.union1d(choice.in_resamples, [choice.winner])
    if len(winners) == 1:
        return {name: (np.zeros(len(point)), np.zeros((len(point), 1))) for name, point in final.points().items()}
    blocks = [[candidates[each].on(counts == 0) for each in winners] for counts in final.resamples.blocks()]
    figures = [candidates[each].points() | starts(each) for each in winners]
    won, corrections = np.searchsorted(winners, choice.in_resamples), {}
    for name in final.metric_names:
        left_out = np.concatenate([np.array([each[name] for each in block]) for block in blocks], axis=2)
        points = np.array([each[name] for each in figures])
        centred = left_out - mean_where_defined(left_out)[..., None] + points[..., None]
        unbiased = centred[won, :, np.arange(len(won))].T
        error = np.nan_to_num(points[won].T - mean_where_defined(points[won].T)[:, None])
        # The errors are rolled so that each is added to a resample other than its own.
        corrections[name] = mean_where_defined(unbiased) - final.points()[name], np.roll(error, 1, axis=1)
    return corrections


def _following_from_the_rates(final: Predictions, *rates: _Correction) -> dict[str, _Correction]:
    """Derive the other threshold metrics' corrections from corrected sensitivity and specificity, and the prevalence.

    Corrected one by one, the figures at a threshold could contradict each other.
    """
    sensitivity, specificity = (
        ((final.points()[name] + shift)[:, None] + np.pad(error, ((0, 0), (1, 0))))[:-1].clip(0, 1)
        for name, (shift, error) in zip(("sensitivity", "specificity"), rates, strict=True)
    )
    tables = np.array([repeats[0].confusion() for repeats in final.judged])
    events = (tables[:, 1::2].sum(axis=1) / tables.sum(axis=1))[:, None]
    with np.errstate(all="ignore"):
        true_negatives, true_positives = (1 - events) * specificity, events * sensitivity
        implied = two_by_two(true_negatives, events - true_positives, 1 - events - true_negatives, true_positives)
    corrections = {}
    for name in implied.keys() - {"sensitivity", "specificity"}:
        values = np.where(np.isfinite(implied[name]), implied[name], np.nan)
        values = np.vstack([values, mean_where_defined(values.T)])
        corrections[name] = values[:, 0] - final.points()[name], np.nan_to_num(values[:, 1:] - values[:, :1])
    return corrections


def _training_inflation(final: Predictions, target: int, parameters: int) -> float:
    """Find how much wider an interval must be because resampling the risks holds the fitted models fixed.

    Each patient is also a training row of the other folds. For a linear score this adds, to the variance, the share
    of the score that is estimation noise: all of it with no signal, and little with much. That share is
    parameters / (parameters + signal), where the signal solves z^2 = signal^2 / (signal + parameters), and z is taken
    at the AUROC's lower limit.
    """
    error = float(np.nanstd(final.drawn("auroc", target)))
    if parameters == 0 or not error > 0:
        return 1.0
    z = max((final.point("auroc", target) - 0.5) / error - Z_95, 0)
    signal = (z**2 + z * np.sqrt(z**2 + 4 * parameters)) / 2
    return float(np.sqrt(1 + parameters / (parameters + signal))) * (_ONE_SPLIT if len(final.risk) == 1 else 1)


def with_binomial_sensitivity(
    found: dict[str, Estimate], final: Predictions, target: int, stretch: float = 1.0
) -> dict[str, Estimate]:
    """Widen a target's sensitivity interval to cover Wilson's, since repeating cross-validation adds no events."""
    own, events = found["sensitivity"], final.effective_size("sensitivity", target) / stretch**2
    if own.estimate is None or own.low is None or own.high is None or not events:
        return found
    binomial = wilson(own.estimate * events, events)
    return found | {
        "sensitivity": Estimate(own.estimate, min(own.low, binomial.low or 0), max(own.high, binomial.high or 0))
    }


def _within_reason(name: str, corrected: float, own: float) -> float:
    """Keep a corrected figure within its bounds, and never let a correction improve an overall figure."""
    if np.isnan(corrected) or (name in _OVERALL and METRICS[name].direction * (corrected - own) > 0):
        return own
    return float(np.clip(corrected, *METRICS[name].bounds))
