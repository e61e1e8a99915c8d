"""The summary of a cohort's follow-up, and its rows grouped by their status at the horizon."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rarecast.recipe.recipe import OutcomeRule
from rarecast.results.cohort import STATUSES, FollowUpSummary
from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from rarecast.stats.outcome import Classes, Outcome
from rarecast.stats.privacy import FEWEST_PATIENTS, shown_quantiles
from rarecast.stats.small_counts import is_small

__all__ = ["by_status", "follow_up_summary", "hidden_follow_up"]


def follow_up_summary(follow_up: FollowUp, weights: NDArray[np.float64] | None, rule: OutcomeRule) -> FollowUpSummary:
    horizon, rows = np.array([follow_up.horizon]), _statuses(follow_up)
    lower, median, upper = _potential_follow_up(follow_up)
    return FollowUpSummary(
        horizon=follow_up.horizon,
        column=rule.spec.follow_up or "",
        unit=rule.unit,
        competing_event=rule.competing if follow_up.has_competing else None,
        events=int(rows["events"].sum()),
        competing=int(rows["competing"].sum()),
        censored=int(rows["censored"].sum()),
        beyond=int(rows["beyond"].sum()),
        events_in_all=int((follow_up.status == EVENT).sum()),
        risk=float(follow_up.incidence(horizon, weights)[0]),
        competing_risk=float(follow_up.incidence(horizon, weights, COMPETING)[0]) if follow_up.has_competing else None,
        median=median,
        lower_quartile=lower,
        upper_quartile=upper,
    )


def by_status(follow_up: FollowUp, hide_below: int) -> Outcome:
    """Group the rows by their status at the horizon, with the event last. A very small group joins the event-free."""
    rows = _statuses(follow_up)
    counts = {key: int(flag.sum()) for key, flag in rows.items()}
    pooled = _pooled(counts, max(hide_below, FEWEST_PATIENTS))
    groups = [pooled, *([key] for key in STATUSES if key not in pooled and counts[key])]
    groups = [group for group in groups if group]
    labels = [" or ".join(STATUSES[key] for key in group).capitalize() for group in groups]
    y = sum(place * rows[key] for place, group in enumerate(groups) for key in group)
    return Outcome(Classes(tuple(labels)), np.asarray(y, np.int64))


def hidden_follow_up(summary: FollowUpSummary, below: int) -> FollowUpSummary:
    """Replace with None each count from 1 to under `below`, and each that would reveal one by subtraction."""
    counts = {key: getattr(summary, key) or 0 for key in STATUSES}
    pooled = _pooled(counts, below)
    hidden: dict[str, None] = dict.fromkeys(pooled if is_small([*counts.values()], below).any() else [])
    if "competing" in hidden:
        hidden["competing_risk"] = None
    later = (summary.events_in_all or 0) - summary.events
    if is_small([later, counts["beyond"] - later], below).any() or (later and "beyond" in hidden):
        hidden["events_in_all"] = None
    return replace(summary, **hidden)  # type: ignore[arg-type]


def _statuses(follow_up: FollowUp) -> dict[str, NDArray[np.bool_]]:
    ended = {"events": EVENT, "competing": COMPETING, "censored": CENSORED}
    rows = {key: follow_up.by_horizon(status) for key, status in ended.items()}
    return rows | {"beyond": follow_up.time > follow_up.horizon}


def _pooled(counts: dict[str, int], below: int) -> list[str]:
    """List the statuses to show as one: the event-free, any small one, and more until together they are not small."""
    pooled = [
        key for key in ("beyond", "competing", "censored") if counts[key] and (key == "beyond" or counts[key] < below)
    ]
    for key in ("competing", "censored"):
        if key not in pooled and counts[key] and is_small(sum(counts[each] for each in pooled), below):
            pooled.append(key)
    return pooled


def _potential_follow_up(follow_up: FollowUp) -> list[float | None]:
    """Estimate the quartiles of follow-up by reverse Kaplan-Meier (Schemper and Smith 1996). None if not reached."""
    uncensored = np.exp(follow_up.censoring.after)
    reached = [follow_up.time[uncensored <= share + 1e-12] for share in (0.75, 0.5, 0.25)]
    return [float(shown_quantiles(follow_up.time, each.min())) if each.size else None for each in reached]
