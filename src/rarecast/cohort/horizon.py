"""Checks that enough patients reach a horizon, and finds one that would do."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rarecast.errors import InputError
from rarecast.results.cohort import FEWEST_EVENTS
from rarecast.stats.follow_up import COMPETING, EVENT, FollowUp
from rarecast.tables.cells import number_text

__all__ = ["Part", "check_horizon", "parts_of", "workable_horizon"]

_ROUND = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)
_MOSTLY_SEEN = 0.5  # with this chance of staying uncensored, events and not censoring have emptied the cohort
_LEAST_SEEN = 0.05  # in developing a model, so that no patient stands for more than 20


@dataclass(frozen=True)
class Part:
    """Some rows of a cohort, and what they need at the horizon."""

    name: str
    time: NDArray[np.float64]
    status: NDArray[np.int8]
    events: int  # the fewest by the horizon, and the fewest known to have none
    followed: int  # the fewest followed past it
    seen: float = 0.0  # the chance of staying uncensored until then must be above this

    def fault(self, horizon: float) -> str | None:
        """Say why the risk by this time cannot be estimated from these rows, or give None."""
        follow_up = FollowUp.of(self.time, self.status, horizon)
        events, beyond = int(follow_up.by_horizon(EVENT).sum()), int((follow_up.time > horizon).sum())
        seen, among = math.exp(follow_up.censoring.at_horizon[0]), f"of the {len(self.time):,} rows{self.name}"
        is_thin = seen < _MOSTLY_SEEN and (beyond < self.followed or seen <= self.seen)
        if is_thin or beyond + follow_up.by_horizon(COMPETING).sum() < self.events:
            return f"Too few patients reach the horizon: {beyond:,} {among} are followed past"
        if events < self.events:
            return f"There are too few events: {events:,} {among} have one by"
        return None


def parts_of(follow_up: FollowUp, least: int, held_out: NDArray[np.bool_] | float | None = None) -> list[Part]:
    """List the parts that must each reach the horizon. `least` events are needed: 1 if no model is fitted."""

    def part(name: str, rows: NDArray[np.bool_] | slice, events: int, *, is_fitted: bool) -> Part:
        time, status = follow_up.time[rows], follow_up.status[rows]
        if is_fitted:
            return Part(name, time, status, events, min(max(len(time) // 10, 5), 20), _LEAST_SEEN)
        return Part(name, time, status, events, min(math.ceil(len(time) / 50), 5))

    whole = part("", slice(None), least, is_fitted=least > 1)
    if held_out is None or least == 1:
        return [whole]
    if isinstance(held_out, float):  # it is drawn later, evenly from those who reach the horizon and the others
        return [replace(whole, followed=max(whole.followed, math.ceil(5 / min(held_out, 1 - held_out))))]
    sides = [(" outside the hold-out", ~held_out, least, True), (" in the hold-out", held_out, 2, False)]
    return [part(name, rows, events, is_fitted=fitted) for name, rows, events, fitted in sides if rows.any()]


def check_horizon(parts: list[Part], horizon: float, column: str, unit: str | None) -> None:
    """Stop if a part has too few events by the horizon, or too few patients followed past it."""
    if not (fault := next(filter(None, (each.fault(horizon) for each in parts)), None)):
        return
    longest = float(f"{max(each.time.max() for each in parts):.2g}")
    scale = (
        f'The times in "{column}" run to about {number_text(longest)}{f" {unit}" if unit else ""}, and the horizon is '
        "in their unit."
    )
    if other := workable_horizon(parts, horizon):
        advice = f"A horizon of {number_text(other)} would do."
    else:
        advice = "No other horizon would do. Check the outcome and the follow-up against the table."
    raise InputError(f"{fault} {number_text(horizon)}. {scale} {advice}", setting="horizon")


def workable_horizon(parts: list[Part], near: float) -> float | None:
    """Find the round horizon nearest to `near` that suits every part, if possible with enough events for a model."""
    times = np.concatenate([each.time for each in parts])
    if not (times > 0).any():
        return None
    longest = float(times.max())
    powers = range(math.floor(math.log10(longest)) - 3, math.floor(math.log10(longest)) + 1)
    rounds = {float(f"{each}e{power}") for power in powers for each in _ROUND}
    if (times == longest).sum() >= FEWEST_EVENTS:  # where the records were cut
        rounds.add(float(f"{longest:.12g}"))
    nearest_first = sorted((each for each in rounds if each <= longest), key=lambda each: abs(math.log(each / near)))
    ample = [replace(parts[0], events=max(parts[0].events, FEWEST_EVENTS)), *parts[1:]]
    for wanted in (ample, parts):
        for horizon in nearest_first:
            if not any(each.fault(horizon) for each in wanted):
                return horizon
    return None
