"""Finds a follow-up time in the table of a study that has no horizon.

Patients who left early would count there as having no event. Values alone cannot tell such a time from a length of
stay or a protective predictor, so its name must suggest it too.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.follow_up_times import days_between
from rarecast.cohort.horizon import parts_of, workable_horizon
from rarecast.cohort.outcome import MIN_EVENTS, DefinedOutcome
from rarecast.recipe.columns import Columns
from rarecast.review import Question, choice
from rarecast.stats.follow_up import FollowUp
from rarecast.stats.ranks import auroc
from rarecast.tables import vocabulary
from rarecast.tables.cells import name_words, number_text

__all__ = ["horizon_question"]

Floats = NDArray[np.float64]

_FEWEST = 10  # events, and rows without the event that end early
_MANY = 0.15  # of the rows without the event
_LATE = 0.9  # a row ends early if it ends before this quantile of the events' times


def horizon_question(columns: Columns, outcome: DefinedOutcome, settled: set[str]) -> Question | None:
    """Ask whether a risk by a horizon was meant. Naming any such time in `drop` or `keep` (`settled`) answers no."""
    if outcome.rule.spec.percentile:
        return None
    rows, classes = outcome.flow.kept, outcome.rule.classes
    y = outcome.y.filter(rows).to_numpy()
    if len(classes) > 2 and "0" not in classes and not vocabulary.ALIVE & {each.lower() for each in classes}:
        return None
    event = y != next((place for place, each in enumerate(classes) if each.lower() in vocabulary.ALIVE), 0)
    title = name_words(outcome.rule.spec.title)
    found = []
    for names, values in _named_as_times(columns):
        time, words = values.filter(rows).to_numpy(), name_words(names[-1])
        is_plain = bool(vocabulary.FOLLOW_UP_TIME.fullmatch(words))
        # Beside an outcome named "status", even "days" is a follow-up. Beside "died", it may be a length of stay.
        is_paired = vocabulary.STATUS.search(title) and (len(names) > 1 or vocabulary.BARE_TIME.fullmatch(words))
        is_sure = is_paired or (is_plain and (vocabulary.STATUS.search(title) or vocabulary.DEAD & set(title.split())))
        if early := _ending_early(time, event, is_surely_time=bool(is_sure)):
            # Of several times, "dtime" goes with "death", and "os_months" with "os_status".
            found.append(((names[-1][0].lower() == title[:1], is_plain, _shorter(time, event)), names, time, early))
    if not found or any(names[-1] in settled for _, names, _, _ in found):
        return None
    _, names, time, early = max(found, key=lambda each: each[0])
    question = _question(names, time, event, early)
    others = ", ".join(f'"{each[-1]}"' for _, each, _, _ in found if each != names)
    return replace(question, text=f"{question.text} Its time may also be in {others}.") if others else question


def _named_as_times(columns: Columns) -> Iterator[tuple[list[str], pl.Series]]:
    """Yield the columns of each possible follow-up, with its times."""
    for name in columns.names:
        words = name_words(name)
        is_time = any(
            each.fullmatch(words) for each in (vocabulary.FOLLOW_UP_TIME, vocabulary.FOLLOW_UP, vocabulary.BARE_TIME)
        )
        if vocabulary.STAY.search(words) or not (is_time or vocabulary.LAST_CONTACT.search(words)):
            continue
        column = columns.unchecked(name)
        if column.is_numbers and is_time:
            yield [name], column.values
        elif column.is_dates and (start := _start_date(columns, column.values)):
            yield [start, name], days_between(columns.made[start].values, column.values)


def _start_date(columns: Columns, end: pl.Series) -> str | None:
    """Find the latest column of dates that nearly always comes before `end`."""
    gaps = {name: days_between(each.values, end) for name, each in columns.made.items() if each.is_dates}
    earlier = {
        name: float(np.nanmedian(days.to_numpy()))
        for name, days in gaps.items()
        if int((days > 0).sum()) >= 0.9 * len(end) and not vocabulary.BIRTH.search(name_words(name))
    }
    return min(earlier, key=earlier.__getitem__, default=None)


def _ending_early(time: Floats, event: NDArray[np.bool_], *, is_surely_time: bool) -> int:
    """Count the rows without the event that end while events still occur. 0 if few do, or if it is no follow-up."""
    events, others = (time[each & ~np.isnan(time)] for each in (event, ~event))
    if len(events) < _FEWEST or len(others) < (~event).sum() / 2 or np.nanmin(time) < 0:
        return 0
    early = int((others < np.quantile(events, _LATE)).sum())
    if early < max(_FEWEST, _MANY * len(others)) or len(np.unique(events)) < 5:
        return 0
    chance = 3 * math.sqrt((1 / len(events) + 1 / len(others)) / 12)
    least = 0.45 - chance if is_surely_time else 0.5 + max(0.08, chance)  # events cut a follow-up short
    return early if _shorter(time, event) > least else 0


def _shorter(time: Floats, event: NDArray[np.bool_]) -> float:
    known = ~np.isnan(time)
    return auroc(event[known], -time[known])


def _question(names: list[str], time: Floats, event: NDArray[np.bool_], early: int) -> Question:
    known = ~np.isnan(time)
    usual = float(np.quantile(time[known & event], 0.75)) or 1.0
    parts = parts_of(FollowUp.of(time[known], event[known], usual), MIN_EVENTS)
    horizon = workable_horizon(parts, usual) or float(f"{usual:.2g}")
    yes = choice("Yes, by a time of your choice, such as", "follow_up", ",".join(names))
    yes = replace(yes, flag=f"{yes.flag} --horizon {number_text(horizon)}", also={"horizon": horizon})
    what = f'"{names[0]}"' if len(names) == 1 else f'The time from "{names[0]}" to "{names[1]}", in days,'
    text = (
        f"{what} looks like a follow-up time, and {early:,} of the {(~event).sum():,} rows without the event end while "
        "events still occur. Counting them as free of the event would understate the risk. Is the study of the risk "
        "by a horizon?"
    )
    answers = [yes, choice("No, every outcome is known", "drop", names[-1:])]
    if len(names) == 1:
        answers.append(choice("No, it is a predictor, known at the start", "keep", names))
    return Question(names[-1], text, answers)
