"""The summary of a cohort's follow-up."""

import numpy as np
from numpy.typing import NDArray

from rarecast.recipe.recipe import OutcomeRule
from rarecast.results.cohort import FollowUpSummary
from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from rarecast.stats.privacy import shown_quantiles

__all__ = ["follow_up_summary"]


def follow_up_summary(follow_up: FollowUp, weights: NDArray[np.float64] | None, rule: OutcomeRule) -> FollowUpSummary:
    horizon = np.array([follow_up.horizon])
    lower, median, upper = _potential_follow_up(follow_up)
    return FollowUpSummary(
        horizon=follow_up.horizon,
        column=rule.spec.follow_up or "",
        unit=rule.unit,
        competing_event=rule.competing,
        events=int(follow_up.by_horizon(EVENT).sum()),
        competing=int(follow_up.by_horizon(COMPETING).sum()),
        censored=int(follow_up.by_horizon(CENSORED).sum()),
        beyond=int((follow_up.time > follow_up.horizon).sum()),
        events_in_all=int((follow_up.status == EVENT).sum()),
        risk=float(follow_up.incidence(horizon, weights)[0]),
        competing_risk=float(follow_up.incidence(horizon, weights, COMPETING)[0]) if follow_up.has_competing else None,
        median=median,
        lower_quartile=lower,
        upper_quartile=upper,
    )


def _potential_follow_up(follow_up: FollowUp) -> list[float | None]:
    """Estimate the quartiles of follow-up by reverse Kaplan-Meier (Schemper and Smith 1996). None if not reached."""
    uncensored = np.exp(follow_up.censoring.after)
    reached = [follow_up.time[uncensored <= share + 1e-12] for share in (0.75, 0.5, 0.25)]
    return [float(shown_quantiles(follow_up.time, each.min())) if each.size else None for each in reached]
