"""Each row's follow-up time, from a column of times or from dates."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rarecast.cohort.predictors import rejoined
from rarecast.errors import InputError
from rarecast.recipe.columns import Columns
from rarecast.review import Action, Question, choice, column_choice
from rarecast.spec.columns import ColumnSpec
from rarecast.stats.follow_up import CENSORED, EVENT
from rarecast.tables.cells import name_words, number_text
from rarecast.tables.odd_values import missing_codes
from rarecast.tables.vocabulary import TIME_UNITS

__all__ = ["Times", "days_between", "follow_up_columns", "read_times", "unit_of"]

_SETTING = "follow_up"


@dataclass(frozen=True)
class Times:
    values: pl.Series  # for every row read
    actions: tuple[Action, ...] = ()
    questions: tuple[Question, ...] = ()


def follow_up_columns(columns: Columns, follow_up: str) -> list[str]:
    """Name the column of times, or else the column of start dates and then those of end dates."""
    pieces = rejoined([each.strip() for each in follow_up.strip(",").split(",")], columns.names)
    return [columns.name(each, _SETTING) for each in pieces]


def unit_of(columns: Columns, follow_up: str) -> str | None:
    """Find the unit of time that the dates imply, or that the column's settings, label or name state."""
    name, *ends = follow_up_columns(columns, follow_up)
    if ends:
        return "days"
    column = columns.unchecked(name)
    for text in filter(None, [column.unit, column.label, name]):
        words = set(name_words(text).replace("(", " ").replace(")", " ").split())
        if len(found := [unit for unit, spellings in TIME_UNITS.items() if words & spellings]) == 1:
            return found[0]
    return column.unit


def days_between(start: pl.Series, end: pl.Series) -> pl.Series:
    """Count the days between dates. An end without a time of day, on the day of the start, gives 0."""
    days = (end - start).dt.total_seconds() / 86_400
    return days.set(((days < 0) & (end == start.dt.truncate("1d"))).fill_null(False), 0.0)


def read_times(columns: Columns, follow_up: str, status: pl.Series, unsaid: pl.Series) -> Times:
    """Read the times. Of several end dates, the first that is filled in counts.

    Rows with a `status` must have a time. The `unsaid` rows, which are included but have no status, need not.
    """
    name, *ends = follow_up_columns(columns, follow_up)
    checked = status.is_not_null() | unsaid
    if ends:
        return Times(_from_dates(columns, name, ends, status, checked))
    if columns.unchecked(name).is_dates:
        raise InputError(
            f'"{name}" holds dates. Name the start date and then the end date, as in --follow-up "START,{name}".',
            setting=_SETTING,
            column=name,
        )
    time = columns.numbers(name, _SETTING)
    _refuse(columns, name, checked & (time < 0), "a follow-up time cannot be negative", "Correct it.")
    _refuse_blanks(columns, name, time, status)
    return _with_codes_checked(columns, name, time, status)


def _from_dates(columns: Columns, start: str, ends: list[str], status: pl.Series, checked: pl.Series) -> pl.Series:
    begun, *dates = (columns.dates(name, _SETTING) for name in [start, *ends])
    end = pl.select(pl.coalesce(dates)).to_series()
    if len(ends) > 1:
        advice = "Correct it, or list the start date, the event's date and the last contact in that order."
        is_undated = pl.select(pl.coalesce(dates[:-1])).to_series().is_null()
        _refuse(columns, ends[0], (status == EVENT) & is_undated, "the patient has the event, but no date", advice)
        is_dated = (status == CENSORED) & dates[0].is_not_null()
        _refuse(columns, ends[0], is_dated, "the event has a date, but the outcome says that there was none", advice)
    _refuse_blanks(columns, start, begun, status)
    _refuse_blanks(columns, ends[-1], end, status)
    time = days_between(begun, end)
    for name, own in zip(ends, dates, strict=True):
        is_early = checked & (time < 0) & (own == end)
        problem = f'the date is before "{start}", so the follow-up time would be negative'
        _refuse(columns, name, is_early, problem, "Correct it. The start date is named first.")
    return time


def _refuse_blanks(columns: Columns, name: str, values: pl.Series, status: pl.Series) -> None:
    """Stop at a blank time. Leaving the rows out is offered only if they are not just those without the event."""
    blank = status.is_not_null() & values.is_null()
    if (blank & (status == EVENT)).any() or int(blank.sum()) <= 0.02 * status.count():
        known = choice("", "include", f"{name} is not null")
        advice = f"Fill it in. If it is blank by chance, leave such rows out with {known.flag}"
    else:
        advice = "Only patients without the event lack it, so leaving them out would inflate the risks. "
        if values.dtype == pl.Datetime:
            advice += "Name the date of last contact too, as in --follow-up START,EVENT,LAST_CONTACT."
        else:
            advice += (
                "Give their time to last contact or, if all were followed equally long, the column's `missing_as`."
            )
    _refuse(columns, name, blank, "the follow-up is blank", advice)


def _refuse(columns: Columns, name: str, is_bad: pl.Series, problem: str, advice: str) -> None:
    if len(rows := is_bad.fill_null(False).arg_true()):
        more = f" {len(rows):,} rows have this problem." if len(rows) > 1 else ""
        raise columns.table.error(name, rows[0], f"{problem}.{more} {advice}", _SETTING)


def _with_codes_checked(columns: Columns, name: str, time: pl.Series, status: pl.Series) -> Times:
    """Keep a time such as 999 that stands apart from the others, but ask about it if several events have it."""
    rule = columns.plan.rules.get(name, ColumnSpec())
    found = missing_codes(np.sort(time.filter(status.is_not_null()).to_numpy()), name)
    codes = [code for code in found if code > 0 and number_text(code) not in rule.real_values]
    if not codes:
        return Times(time)
    shown, has_code = ", ".join(map(number_text, codes)), time.is_in(codes) & status.is_not_null()
    unknown = column_choice("The time is unknown there", name, "missing_values", [*rule.missing_values, *codes])
    if (events := int((has_code & (status != CENSORED)).sum())) < 2:
        topic = "Kept a follow-up time that looks like a code for missing"
        return Times(time, (Action(topic, name, shown, unknown, int(has_code.sum())),))
    real = column_choice("It is a real time", name, "real_values", [*rule.real_values, *codes])
    text = f'The follow-up time "{name}" is {shown} for {events:,} events, far from its other values. Is that a code?'
    return Times(time, questions=(Question(name, text, [unknown, real]),))
