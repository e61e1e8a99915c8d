"""Harrell's and Uno's C up to the horizon: how often a case had a higher risk than a patient who outlasted them.

A patient with a competing event never has the event, and so outlasts every case (Wolbers and others 2014,
Biostatistics 15:526-539). Tied risks count a half.
"""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp

__all__ = ["harrell_pairs", "uno_pairs"]

_GROUPS = 6  # of patients who are taken to share a relative hazard of censoring, when it varies

Pairs = NDArray[np.float64]
"""Two rows: the weight of each patient's concordant pairs, and of all their pairs. C is the ratio of the sums."""


def harrell_pairs(follow_up: FollowUp, risk: NDArray, weights: NDArray[np.float64]) -> Pairs:
    """Count the pairs of Harrell's C. `weights` are sampling weights, and are 0 for a row without a risk."""
    place = np.where(follow_up.status == COMPETING, 2 * len(risk), _place_in_time(follow_up, CENSORED))
    return _Ranked(place, risk).pairs(weights * follow_up.by_horizon(EVENT), weights)


def uno_pairs(follow_up: FollowUp, risk: NDArray, weights: NDArray[np.float64]) -> Pairs:
    """Count the pairs of Uno's C, weighted by the inverse of their chance of being seen (Stat Med 2011;30:1105)."""
    censoring, cases = follow_up.censoring, weights * follow_up.weights * follow_up.by_horizon(EVENT)
    # R's survival takes the partner's chance just before the case's time, and pec, for competing risks, just after.
    then = censoring.after if follow_up.has_competing else censoring.before
    ranked, pairs = _Ranked(_place_in_time(follow_up, CENSORED), risk), np.zeros((2, len(risk)))
    for partners, relative in _censoring_groups(censoring.relative):
        chance = censoring.chance(then, relative)
        pairs += ranked.pairs(np.divide(cases, chance, out=np.zeros(len(risk)), where=cases > 0), weights * partners)
    if follow_up.has_competing:
        earlier = _Ranked(1 - _place_in_time(follow_up, EVENT), risk)
        pairs += earlier.pairs(cases, weights * follow_up.weights * follow_up.by_horizon(COMPETING))
    return pairs


def _place_in_time(follow_up: FollowUp, last: int) -> NDArray[np.int64]:
    """Number the rows in order of time. At a tied time, those with the status `last` come after the rest."""
    return 2 * follow_up.time_rank + (follow_up.status == last)


def _censoring_groups(relative: NDArray[np.float64] | None) -> list[tuple[NDArray[np.bool_] | bool, float | None]]:
    """Group the rows by their relative hazard of censoring. Give each group's rows and its typical hazard."""
    if relative is None:
        return [(True, None)]
    group = np.searchsorted(np.quantile(relative, np.arange(1, _GROUPS) / _GROUPS), relative)
    return [(group == each, float(np.median(relative[group == each]))) for each in np.unique(group)]


class _Ranked:
    """Rows sorted by their place in time, and ranked by risk."""

    def __init__(self, place: NDArray[np.int64], risk: NDArray) -> None:
        self._place, self._order = place, np.argsort(place)
        self._rank = np.unique(np.nan_to_num(risk), return_inverse=True)[1]

    def pairs(self, cases: NDArray[np.float64], partners: NDArray[np.float64]) -> Pairs:
        """Pair each case with each partner who has a later place. A pair weighs the product of the two's weights."""
        from rarecast.stats.kernels import outranked

        as_case = outranked(self._order[::-1].copy(), self._place, self._rank, partners)
        as_partner = outranked(self._order, self._place, self._rank.max(initial=0) - self._rank, cases)
        return cases * as_case + partners * as_partner
