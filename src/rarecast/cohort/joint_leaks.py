"""Finds leaks that the single-column screen misses: values only non-events have, follow-up times and recoded leaks.

A true rule-out test looks just like a box that only survivors can tick, so where nothing else tells them apart, the
user is asked.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rarecast.cohort.likeness import is_demographic
from rarecast.recipe.levels import Level, are_numbered
from rarecast.recipe.predictor import Predictor
from rarecast.stats.ranks import auroc
from rarecast.tables import vocabulary
from rarecast.tables.cells import fold, name_words

__all__ = ["Coded", "Suspicion", "follow_up_times", "indicators_of", "only_in_non_events"]

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_SLIPS = 0.02  # the share of the events that counts as "practically none"
_FEWEST_EVENTS = 10
_MOST_LEVELS = 50
_BEYOND_ANY_TEST = 1000  # no real test misses none of this many events
_NEARLY_ALL = 0.9  # of the non-events. No test that misses nobody clears so many


@dataclass(frozen=True)
class Coded:
    predictor: Predictor
    values: Floats  # as in the predictor matrix

    @property
    def name(self) -> str:
        return self.predictor.name


@dataclass(frozen=True)
class Suspicion:
    columns: list[str]
    how: str
    is_certain: bool


@dataclass(frozen=True)
class _Box:
    """Some levels of one predictor that practically no event has."""

    column: Coded
    levels: NDArray[np.int64]
    share: float  # of the non-events

    def ticked(self) -> Flags:
        return np.isin(self.column.values, self.levels)


def only_in_non_events(columns: list[Coded], event: Flags) -> Iterator[Suspicion]:
    """Find levels, and sets of tick boxes, that many non-events have and practically no event."""
    events = int(event.sum())
    if events < _FEWEST_EVENTS:
        return
    categories = [each for each in columns if 2 <= len(each.predictor.levels) <= _MOST_LEVELS]
    boxes = [box for each in categories if not is_demographic(each.name) and (box := _box(each, event))]
    ticks = [box for box in boxes if len(box.column.predictor.levels) == 2]
    found: set[str] = set()
    for group, among in _sets_of(ticks, categories):
        ticked = np.any([box.ticked() for box in group], axis=0)
        share, names = float(ticked[~event].mean()), [box.column.name for box in group]
        is_chance = _log_chance(share, events, among=among, chosen=len(group)) > math.log(1e-6)
        if not set(names) <= found and share >= 0.5 and not is_chance and ticked[event].sum() <= 2 * _SLIPS * events:
            how = f"{share:.0%} of the rows without the event have one of a set of boxes, and practically no event has"
            yield Suspicion(names, how, share >= _NEARLY_ALL or _is_named_later(group))
            found.update(names)
    for box in (box for box in boxes if box.column.name not in found):
        levels = len(box.column.predictor.levels)
        chance = _log_chance(box.share, events, among=levels, chosen=len(box.levels))
        # An outcome that contains this one, such as death at any time, may spare well under half.
        is_wider = levels == 2 and box.share >= 0.25 and chance < math.log(1e-4 if _is_named_later([box]) else 1e-9)
        if is_wider or (box.share >= 0.5 and chance < math.log(1e-6)):
            how = f"{box.share:.0%} of the rows without the event have a value that practically no event has"
            is_flawless = events >= _BEYOND_ANY_TEST and not box.ticked()[event].any()
            yield Suspicion([box.column.name], how, box.share >= _NEARLY_ALL or is_flawless or _is_named_later([box]))


def _box(column: Coded, event: Flags) -> _Box | None:
    predictor, size = column.predictor, len(column.predictor.levels)
    codes = np.nan_to_num(column.values, nan=size).astype(np.int64)
    others, events = np.bincount(2 * codes + event, minlength=2 * size + 2).reshape(-1, 2)[:size].T
    # Against the rows in which it is known: a test that was not done on the events says nothing about them.
    if events.sum() < _FEWEST_EVENTS or events.sum() < event.sum() / 2:
        return None
    fewest_first = np.argsort(events / np.maximum(others, 1), kind="stable")
    is_slip = (np.cumsum(events[fewest_first]) <= _SLIPS * events.sum()) & (
        events[fewest_first] * others.sum() <= 2 * _SLIPS * events.sum() * others[fewest_first]
    )
    levels = np.sort(fewest_first[is_slip & (others[fewest_first] > 0)])
    if not len(levels):
        return None
    is_scale = size > 2 and (predictor.ordered or are_numbered([Level(label, (), 0) for label in predictor.levels]))
    is_scale &= not (predictor.numbered and len(levels) > 1 and predictor.levels[0] == "1")  # codes start at 1
    is_one_end = levels[-1] == len(levels) - 1 or levels[0] == size - len(levels)
    box = _Box(column, levels, float(others[levels].sum() / np.count_nonzero(~event)))
    return None if is_scale and is_one_end and not _is_named_later([box]) else box


def _log_chance(share: float, events: int, *, among: int, chosen: int) -> float:
    """Give the log probability that, by chance, almost no event has levels that `share` of the non-events have."""
    ways = math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(max(among - chosen, 0) + 1)
    return ways + (1 - 4 * _SLIPS) * events * math.log(max(1 - share, 1e-9))


def _is_named_later(boxes: list[_Box]) -> bool:
    names = [name_words(box.column.name) for box in boxes]
    names += [fold(box.column.predictor.levels[level]) for box in boxes for level in box.levels]
    return any(map(vocabulary.LATER_OUTCOME.search, names))


def _sets_of(boxes: list[_Box], categories: list[Coded]) -> Iterator[tuple[list[_Box], int]]:
    """Yield sets of tick boxes that belong together, each with the number of boxes that it was chosen from.

    They share the start of their names, or else exclude one another, as the answers to one question do.
    """

    def stem(column: Coded) -> str:
        return re.split(r"___|[(:=]|[ _.](?=[^ _.]*$)", column.name)[0]

    for each in dict.fromkeys(stem(box.column) for box in boxes):
        if len(group := [box for box in boxes if stem(box.column) == each]) > 1:
            yield group, sum(stem(column) == each for column in categories)
    for first in sorted(boxes, key=lambda box: -box.share)[:3]:
        group, ticked = [first], first.ticked()
        for box in sorted(boxes, key=lambda box: -box.share)[:_MOST_LEVELS]:
            own = box.ticked()
            if box is not first and own.sum() * ticked.mean() >= 3 and (own & ticked).sum() <= _SLIPS * own.sum():
                group, ticked = [*group, box], ticked | own
        if len(group) > 1:
            yield group, sum(len(each.predictor.levels) == 2 for each in categories)


def indicators_of(source: Coded, columns: list[Coded]) -> list[str]:
    """Name the two-level columns that merely recode `source`, marking some of its levels, or a range of its values."""
    is_category = source.predictor.kind == "category"
    if is_category and len(source.predictor.levels) > _MOST_LEVELS:
        return []
    found = []
    for column in (each for each in columns if len(each.predictor.levels) == 2):
        known = ~np.isnan(column.values)
        values, flag = source.values[known], column.values[known] == 1
        if is_category:
            codes = np.nan_to_num(values + 1).astype(np.int64)
            errors = np.bincount(2 * codes + flag, minlength=2 * codes.max() + 2).reshape(-1, 2).min(axis=1).sum()
        else:
            values, flag = values[~np.isnan(values)], flag[~np.isnan(values)]
            errors = min(_others_among(values, flag), _others_among(values, ~flag))
        if (fewer := min(flag.sum(), (~flag).sum())) >= 5 and errors <= _SLIPS * fewer:
            found.append(column.name)
    return found


def _others_among(values: Floats, flag: Flags) -> int:
    """Count the unflagged rows whose values lie within the range of the flagged rows' values."""
    return int(((values >= values[flag].min()) & (values <= values[flag].max()) & ~flag).sum()) if flag.any() else 0


def follow_up_times(columns: list[Coded], y: NDArray[np.int64], wider: list[Coded]) -> list[str]:
    """Name the columns that look like time to the outcome, or to a `wider` one such as death at any time."""
    found = []
    for column in columns:
        values = column.values
        is_named = bool(vocabulary.FOLLOW_UP.fullmatch(name_words(column.name)))
        if column.predictor.kind != "numeric" or not (is_named or wider) or np.nanmin(values) < 0:
            continue
        if is_named and any(_shorter(values, y == each) > 0.62 for each in np.unique(y)[-1 if y.max() < 2 else 0 :]):
            found.append(column.name)
        for other in wider:
            has_other = other.values == np.nanmedian(other.values[y == 1])
            # Among rows with the wider outcome, events have shorter times; among non-events, the wider outcome does.
            if (
                _shorter(values[has_other], y[has_other] == 1) > 0.85
                and _shorter(values[y == 0], has_other[y == 0]) > 0.7
            ):
                found.append(column.name)
    return list(dict.fromkeys(found))


def _shorter(values: Floats, flag: Flags) -> float:
    """The chance that a flagged row has the lower value, or 0.5 if either side has too few."""
    known = ~np.isnan(values)
    is_enough = min(flag[known].sum(), (~flag[known]).sum()) >= _FEWEST_EVENTS
    return auroc(flag[known], -values[known]) if is_enough else 0.5
