"""Each row's class, from a column, a condition, a percentile or codes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.endings import endings_of, event_among
from rarecast.cohort.events import NO_YES, FoundClasses, classes_of, unknown_words
from rarecast.cohort.flow import Flow
from rarecast.cohort.follow_up_times import follow_up_columns, read_times, unit_of
from rarecast.cohort.horizon import check_horizon, parts_of
from rarecast.errors import InputError, concerning
from rarecast.recipe.columns import Columns
from rarecast.recipe.formula import columns_in, holds, looks_like_formula
from rarecast.recipe.levels import level_index
from rarecast.recipe.recipe import OutcomeRule
from rarecast.review import Action, Question, QuestionsError, choice
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.stats.follow_up import CENSORED, EVENT, FollowUp
from rarecast.stats.periods import time_in_words
from rarecast.tables.cells import as_text, find_name, fold, fold_all, is_missing, number_text, quoted
from rarecast.tables.column import TypedColumn

__all__ = ["DefinedOutcome", "apply_outcome", "check_classes", "learn_outcome"]

MIN_EVENTS = 5
_MOST_BLANK_UNASKED = 0.2


@dataclass(frozen=True)
class DefinedOutcome:
    rule: OutcomeRule
    y: pl.Series  # for every row read; null where it is unknown
    flow: Flow
    why: str = ""  # how the event was chosen
    questions: tuple[Question, ...] = ()  # until they are answered, the other fields assume the likelier answers
    actions: tuple[Action, ...] = ()
    time: pl.Series | None = None  # with a horizon, each row's follow-up
    status: pl.Series | None = None  # and how it ended
    named_censored: pl.Series | None = None  # the rows with a value that `censored` names

    def follow_up(self, weights: NDArray[np.float64] | None = None) -> FollowUp | None:
        """Give the follow-up of the included rows, whose sampling weights these are. None without a horizon."""
        if self.time is None or self.status is None or self.rule.spec.horizon is None:
            return None
        time, status = (each.filter(self.flow.kept).to_numpy() for each in (self.time, self.status))
        return FollowUp.of(time, status, self.rule.spec.horizon, weights)

    def counts(self) -> list[int]:
        return np.bincount(self.y.filter(self.flow.kept).to_numpy(), minlength=len(self.rule.classes)).tolist()

    def statement(self) -> str:
        counts = self.counts()
        rows = sum(counts)
        if len(counts) > 2:
            classes = ", ".join(f"{label} ({count:,})" for label, count in zip(self.rule.classes, counts, strict=True))
            return f"{self.rule.spec.title} has {len(counts)} classes in {rows:,} rows: {classes}."
        opening = f"The event is {self.rule.event}{self.why}: {counts[1]:,} of {rows:,} rows"
        competing = f" The competing event is {self.rule.competing}." if self.rule.competing else ""
        if (follow_up := self.follow_up()) is None or follow_up.is_complete:
            return f"{opening} ({counts[1] / rows:.1%}).{competing}"
        risk = follow_up.incidence(np.array([follow_up.horizon]))[0]
        return f"{opening}, a risk of {risk:.1%} after allowing for censoring.{competing}"


def learn_outcome(columns: Columns, spec: OutcomeSpec, flow: Flow) -> DefinedOutcome:
    """Decide the classes from the included rows, and give each row its class."""
    name = _column_name(columns, spec)
    timed_by = follow_up_columns(columns, spec.follow_up) if spec.follow_up else []
    if timed_by == [name]:
        raise InputError(
            f'"{name}" cannot be both the outcome and its time. The outcome says how follow-up ended.',
            setting="follow_up",
            column=name,
        )
    if name in timed_by[1:-1]:  # the date of the event
        spec, name = spec.model_copy(update={"name": spec.title, "outcome": f"{name} is not null"}), None
    found = FoundClasses(OutcomeRule(spec=spec, classes=NO_YES, event=spec.outcome or ""))
    if spec.percentile:
        found = FoundClasses(_percentile(columns, found.rule, flow))
    elif name:
        column = _outcome_column(columns, name, spec)
        column = replace(column, values=column.values.filter(flow.kept))
        with concerning(column=name):
            found = _classes(columns, column, name, spec, flow)
    elif spec.positive:
        raise InputError(
            f'"{spec.outcome}" is a condition, which says what the event is. Leave `positive` out.', setting="positive"
        )
    rule = found.rule
    if len(rule.classes) > 2 and (spec.codes or spec.absent == "no_event"):
        raise InputError(
            f'"{name}" has {len(rule.classes)} values. Say which is the event with `positive`.',
            setting="positive",
            column=name,
        )
    coded = f"a code starting {', '.join(spec.codes)} in {' or '.join(spec.code_columns)}" if spec.codes else None
    event = ", or ".join(filter(None, [rule.event, coded]))
    unit = unit_of(columns, spec.follow_up) if spec.follow_up else None
    if spec.follow_up and spec.horizon:
        event += f", by {time_in_words(spec.horizon, unit, spec.follow_up)}"
    rule = rule.model_copy(update={"event": event, "classes": NO_YES if spec.codes else rule.classes, "unit": unit})
    outcome = apply_outcome(columns, rule, flow)
    # Until the event is known, the other ways in which follow-up ends cannot be asked about.
    later = [each for each in outcome.questions if not (spec.horizon and found.questions and each.column == name)]
    return replace(outcome, why=found.why, questions=(*found.questions, *later))


def _classes(columns: Columns, column: TypedColumn, name: str, spec: OutcomeSpec, flow: Flow) -> FoundClasses:
    if column.is_dates and column.values.count():
        raise InputError(f'The outcome "{name}" holds dates. Write a condition, such as "{name} is not null".')
    if spec.horizon and (column.values.drop_nulls().n_unique() > 1 or not spec.codes):
        return event_among(column, name, spec)
    return classes_of(column, name, spec, _settings(columns, name), has_blanks=_mostly(_blank(columns, name), flow))


def apply_outcome(columns: Columns, rule: OutcomeRule, flow: Flow) -> DefinedOutcome:
    """Give each row its class by a rule that is already decided."""
    spec, questions = rule.spec, []
    y = _from_values(columns, rule, flow)
    blank = y.is_null()
    for name in columns_in(spec.outcome or "", columns.names):
        blank &= columns.get(name).values.is_not_null() & ~_says_unknown(columns, name, spec) | _blank(columns, name)
    if not spec.absent and _mostly(blank, flow):
        questions.append(_what_is_blank(spec, int((blank & flow.kept).sum()), int(flow.kept.sum())))
    if spec.absent == "no_event" or (questions and y.filter(flow.kept).drop_nulls().n_unique() < 2):
        y = y.set(blank, 0)
    if spec.codes:
        y = _completed(columns, spec, y)
    outcome = DefinedOutcome(rule, y, flow, questions=tuple(questions))
    if spec.horizon:
        outcome = _followed(columns, outcome)
    column = _column_name(columns, spec)
    return replace(outcome, flow=flow.then("Outcome known", outcome.y.is_not_null(), setting="outcome", column=column))


def _settings(columns: Columns, name: str) -> ColumnSpec:
    return columns.plan.rules.get(name, ColumnSpec())


def _outcome_column(columns: Columns, name: str, spec: OutcomeSpec) -> TypedColumn:
    """Get the outcome's column, restoring the `positive` value if it was read as a code for missing."""
    return columns.get(name).with_code(
        pl.Series([spec.positive], dtype=pl.String).cast(pl.Float64, strict=False).item()
    )


def _mostly(blank: pl.Series, flow: Flow) -> bool:
    return int((blank & flow.kept).sum()) > _MOST_BLANK_UNASKED * int(flow.kept.sum())


def _blank(columns: Columns, name: str) -> pl.Series:
    """Flag the rows that are blank without explanation. "LTFU" or a declared missing code means unknown, not blank."""
    column = columns.get(name)
    blank = column.values.is_null()
    if name not in columns.table.columns or not blank.any():
        return blank
    cells = as_text(columns.table.columns[name]).set(~blank, None).str.strip_chars()
    is_silent = is_missing(cells).fill_null(True)
    if column.coded is not None:  # it may stand for "does not apply", and so for no event
        is_silent |= column.coded.is_in(columns.plan.type_of(name).found_codes).fill_null(False)
    return blank & is_silent


def _says_unknown(columns: Columns, name: str, spec: OutcomeSpec) -> pl.Series:
    """Flag the rows with a word such as "pending", unless the outcome's own definition uses that word."""
    column, definition = columns.get(name), fold(f"{spec.outcome} '{spec.positive}'")
    if column.values.dtype != pl.String and not column.value_labels:
        return pl.repeat(False, columns.table.height, eager=True)
    words = [word for word in unknown_words(_settings(columns, name)) if f"'{word}'" not in definition]
    return fold_all(column.as_words()).is_in(words).fill_null(False)


def _what_is_blank(spec: OutcomeSpec, blank: int, rows: int) -> Question:
    answers = [
        choice("A blank means no event", "absent", "no_event"),
        choice("A blank means unknown, so leave those rows out", "absent", "unknown"),
    ]
    text = f'The outcome "{spec.title}" is blank in {blank:,} of {rows:,} rows. Does that mean no event, or unknown?'
    return Question(spec.outcome, text, answers)


def _followed(columns: Columns, outcome: DefinedOutcome) -> DefinedOutcome:
    """Add each row's time and status, and count only the events by the horizon.

    A row with a time but no status is censored at that time, unless `absent` says to leave it out.
    """
    rule, spec, rows, actions = outcome.rule, outcome.rule.spec, outcome.flow.kept, []
    assert spec.follow_up and spec.horizon
    endings = endings_of(columns, rule, outcome.y, rows)
    status = endings.status.set(~rows, None)
    is_unsaid = rows & status.is_null() & (spec.absent != "unknown")
    times = read_times(columns, spec.follow_up, status, is_unsaid)
    if (is_unsaid := is_unsaid & times.values.is_not_null()).any():
        status, undo = status.set(is_unsaid, CENSORED), choice("Leave those rows out", "absent", "unknown")
        topic = "Censored each row without an outcome at its last contact"
        actions.append(Action(topic, spec.title, undo=undo, count=int(is_unsaid.sum())))
    return replace(
        outcome,
        rule=rule.model_copy(update={"competing": endings.competing}),
        y=((status == EVENT) & (times.values <= spec.horizon)).cast(pl.Int64).set(status.is_null(), None),
        questions=(*outcome.questions, *endings.questions, *times.questions),
        actions=(*actions, *times.actions),
        time=times.values,
        status=status,
        named_censored=endings.named_censored,
    )


def check_classes(
    columns: Columns, outcome: DefinedOutcome, least: int, held_out: NDArray[np.bool_] | float | None = None
) -> None:
    """Stop if a class has under `least` rows, or if too few patients, in either part of a hold-out, reach a horizon."""
    try:
        _check_classes(columns, outcome, least, held_out)
    except InputError as error:
        if outcome.questions:  # the error may only follow from a wrong guess at their answers
            raise QuestionsError(outcome.questions) from error
        raise


def _check_classes(
    columns: Columns, outcome: DefinedOutcome, least: int, held_out: NDArray[np.bool_] | float | None
) -> None:
    column = _column_name(columns, outcome.rule.spec)
    counts, rule = outcome.counts(), outcome.rule
    if (follow_up := outcome.follow_up()) is not None and (follow_up.status == EVENT).any():
        check_horizon(parts_of(follow_up, least, held_out), follow_up.horizon, rule.spec.follow_up or "", rule.unit)
    if len(counts) == 2 and not min(counts):
        raise InputError(
            f"The outcome has one value only: {rule.event} holds in {'all' if counts[1] else 'none'} of the "
            f'{sum(counts):,} rows. Check it against the table. A condition is written as "weight < 2500".',
            setting="outcome",
            column=column,
        )
    if min(counts) >= least:
        return
    if len(counts) == 2:
        which = "events" if counts[1] < least else "rows without the event"
        raise InputError(
            f"There are too few {which}: {rule.event} holds in {counts[1]:,} of {sum(counts):,} rows. At least {least} "
            "rows with and without the event are needed to run a study, and far more to trust one.",
            setting="outcome",
            column=column,
        )
    rare = ", ".join(f"{quoted(label)} ({n})" for label, n in zip(rule.classes, counts, strict=True) if n < least)
    raise InputError(
        f'The outcome "{rule.spec.title}" has {len(counts)} values, with too few rows of {rare}; each needs {least}. '
        "Correct those rows, or add the value to `missing_values`, or name the event with --positive.",
        setting="outcome",
        column=column,
    )


def _column_name(columns: Columns, spec: OutcomeSpec) -> str | None:
    if not spec.outcome or (looks_like_formula(spec.outcome) and not find_name(spec.outcome, columns.names)):
        return None
    return columns.name(spec.outcome)


def _percentile(columns: Columns, rule: OutcomeRule, flow: Flow) -> OutcomeRule:
    spec = rule.spec
    assert spec.outcome and spec.percentile
    rows = flow.kept & columns.learn_from
    if spec.among:
        with columns.working_out(":among", "among"):  # it only places the cut, so its columns may still predict
            rows &= columns.holds(spec.among).fill_null(False)
    values = columns.numbers(spec.outcome, "percentile").filter(rows).drop_nulls()
    among = f" where {spec.among}" if spec.among else ""
    if values.is_empty():
        raise InputError(
            f'"{spec.outcome}" has no values{among}.', setting="among" if spec.among else "outcome", column=spec.outcome
        )
    cut = float(np.percentile(values.to_numpy(), spec.percentile))
    event = f"{spec.outcome} {spec.tail} {cut:.6g} (percentile {number_text(spec.percentile)}{among})"
    return rule.model_copy(update={"cut": cut, "event": event})


def _from_values(columns: Columns, rule: OutcomeRule, flow: Flow) -> pl.Series:
    spec = rule.spec
    if not spec.outcome:
        return pl.repeat(None, columns.table.height, dtype=pl.Int64, eager=True)
    if rule.cut is not None:
        values = columns.numbers(spec.outcome, "percentile")
        return (values > rule.cut if spec.tail == "above" else values < rule.cut).cast(pl.Int64)
    if not rule.keys:

        def known(name: str) -> TypedColumn:
            column = columns.get(name)
            return replace(column, values=column.values.set(_says_unknown(columns, name, spec), None))

        return holds(spec.outcome, columns.names, known, columns.table.source).cast(pl.Int64)
    name = columns.name(spec.outcome)
    column = _outcome_column(columns, name, spec)
    y = level_index(column.values, rule.keys)
    other = y.is_null() & column.values.is_not_null()
    if other.any():
        other &= ~_says_unknown(columns, name, spec)
    if rule.rest_is_no_event or spec.horizon:  # with a horizon, `endings_of` asks about the other values
        return y.set(other, 0)
    if len(rows := (other & flow.kept).arg_true()):
        problem = f"{quoted(column.as_words()[rows[0]])} is not one of the outcome's values ({', '.join(rule.classes)})"
        raise columns.table.error(
            name, rows[0], f"{problem}. Correct it, or name this table's outcome and event.", "outcome"
        )
    return y


def _completed(columns: Columns, spec: OutcomeSpec, y: pl.Series) -> pl.Series:
    window = spec.window or []
    if spec.absent == "unknown" and not spec.outcome:
        y = y.set(columns.has_any_code(spec.code_columns, window), 0)
    return y.set(columns.has_codes(spec.codes, spec.code_columns, window), 1)
