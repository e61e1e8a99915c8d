"""Each row's class, from a column, a condition, a percentile or codes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarecast.cohort.flow import Flow
from rarecast.errors import InputError, nearest
from rarecast.recipe.columns import Columns
from rarecast.recipe.formula import looks_like_formula
from rarecast.recipe.levels import NO, YES, Level, find_level, level_index, levels_of
from rarecast.recipe.recipe import OutcomeRule
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.tables.column import Column
from rarecast.tables.words import find_name, fold, fold_all, number_text, quoted

__all__ = ["Outcome", "apply_outcome", "check_classes", "learn_outcome"]

MAX_CLASSES = 20
MIN_EVENTS = 5
_MAX_UNASKED_SHARE = 0.45
_NO_YES = ["no", "yes"]
_UNKNOWN = frozenset(["unknown", "not known", "missing", "not recorded", "not available", "lost to follow-up"])
_MISSING_CODES = frozenset(["9", "88", "98", "99", "888", "999", "9999", "-7", "-8", "-9", "-99", "-999"])


@dataclass(frozen=True)
class Outcome:
    rule: OutcomeRule
    y: pl.Series  # for every row read; null where it is unknown
    flow: Flow
    why: str = ""  # how the event was chosen

    def counts(self) -> list[int]:
        return np.bincount(self.y.filter(self.flow.kept).to_numpy(), minlength=len(self.rule.classes)).tolist()

    def statement(self) -> str:
        counts = self.counts()
        rows = sum(counts)
        if len(counts) > 2:
            classes = ", ".join(f"{label} ({count:,})" for label, count in zip(self.rule.classes, counts, strict=True))
            return f"{self.rule.spec.title} has {len(counts)} classes in {rows:,} rows: {classes}."
        return f"The event is {self.rule.event}{self.why}: {counts[1]:,} of {rows:,} rows ({counts[1] / rows:.1%})."


def learn_outcome(columns: Columns, spec: OutcomeSpec, flow: Flow) -> Outcome:
    rule, why, guessed = OutcomeRule(spec=spec, classes=_NO_YES, event=spec.outcome or ""), "", False
    name = _column_name(columns, spec)
    if spec.percentile:
        rule = _percentile(columns, rule, flow)
    elif name:
        rule, why, guessed = _classes_of(columns.get(name), name, spec, flow)
    elif spec.positive:
        raise InputError(f'"{spec.outcome}" is a condition, which says what the event is. Leave `positive` out.')
    if len(rule.classes) > 2 and (spec.codes or spec.follow_up):
        raise InputError(f'"{name}" has {len(rule.classes)} values. Say which is the event with `positive`.')
    coded = f"a code starting {', '.join(spec.codes)} in {' or '.join(spec.code_columns)}" if spec.codes else None
    event = ", or ".join(filter(None, [rule.event, coded]))
    if spec.horizon:
        event += f", by {spec.follow_up} {number_text(spec.horizon)}"
    rule = rule.model_copy(update={"event": event, "classes": _NO_YES if spec.codes else rule.classes})
    outcome = replace(apply_outcome(columns, rule, flow), why=why)
    counts = outcome.counts()
    if guessed and counts[0] and counts[1] > _MAX_UNASKED_SHARE * sum(counts):
        first, second = (quoted(label) for label in rule.classes)
        raise InputError(
            f'"{name}" is {second} in {counts[1]:,} of {sum(counts):,} rows and {first} in {counts[0]:,}, so it is not '
            f"clear which is the event. Say which with --positive {first} or --positive {second} "
            "(`positive` in study.toml)."
        )
    return outcome


def apply_outcome(columns: Columns, rule: OutcomeRule, flow: Flow) -> Outcome:
    spec = rule.spec
    y = _from_values(columns, rule, flow)
    if spec.codes:
        y = _completed(columns, spec, y)
    flow = flow.then("Outcome known", y.is_not_null())
    if spec.follow_up and spec.horizon:
        time = columns.numbers(spec.follow_up, "follow_up")
        y = ((y == 1) & (time <= spec.horizon)).cast(pl.Int64)
        label = f"Followed to the event or to {spec.follow_up} {number_text(spec.horizon)}"
        flow = flow.then(label, (y == 1) | (time >= spec.horizon), always_shown=True)
    return Outcome(rule, y, flow)


def check_classes(outcome: Outcome, least: int) -> None:
    counts, rule = outcome.counts(), outcome.rule
    if len(counts) == 2 and not min(counts):
        raise InputError(
            f"The outcome has one value only: {rule.event} holds in {'all' if counts[1] else 'none'} of the "
            f'{sum(counts):,} rows. Check it against the table. A condition is written as "weight < 2500".'
        )
    if min(counts) >= least:
        return
    if len(counts) == 2:
        which = "events" if counts[1] < least else "rows without the event"
        raise InputError(
            f"There are too few {which}: {rule.event} holds in {counts[1]:,} of {sum(counts):,} rows. At least {least} "
            "rows with and without the event are needed to run a study, and far more to trust one."
        )
    rare = ", ".join(f"{quoted(label)} ({n})" for label, n in zip(rule.classes, counts, strict=True) if n < least)
    raise InputError(
        f'The outcome "{rule.spec.title}" has {len(counts)} values, with too few rows of {rare}; each needs {least}. '
        "Correct those rows, or add the value to `missing_values`, or name the event with --positive."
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
        with columns.working_out(":among"):  # it only places the cut, so its columns may still predict
            rows &= columns.holds(spec.among).fill_null(False)
    values = columns.numbers(spec.outcome, "percentile").filter(rows).drop_nulls()
    if values.is_empty():
        raise InputError(f'"{spec.outcome}" has no values{f" where {spec.among}" if spec.among else ""}.')
    cut = float(np.percentile(values.to_numpy(), spec.percentile))
    among = f" where {spec.among}" if spec.among else ""
    event = f"{spec.outcome} {spec.tail} {cut:.6g} (percentile {number_text(spec.percentile)}{among})"
    return rule.model_copy(update={"cut": cut, "event": event})


def _classes_of(column: Column, name: str, spec: OutcomeSpec, flow: Flow) -> tuple[OutcomeRule, str, bool]:
    """The rule, why it has this event, and whether that was guessed."""
    values = column.values.filter(flow.kept).drop_nulls()
    distinct = values.n_unique()
    if column.is_dates and distinct:
        raise InputError(f'The outcome "{name}" holds dates. Write a condition, such as "{name} is not null".')
    levels = levels_of(replace(column, values=values), name) if distinct <= 10_000 else []
    levels = _without_unknown(levels, column, name, spec)
    if spec.positive is not None and levels:
        if not (event := find_level(levels, spec.positive)):
            known = nearest(spec.positive, (level.label for level in levels))
            raise InputError(
                f'The outcome "{name}" never has the value "{spec.positive}" that `positive` names. {known}'
            )
        return _two_classes(spec, column, name, event, [level for level in levels if level is not event]), "", False
    if len(levels) == 1 and spec.codes and set(levels[0].keys) & (YES | NO | {"0", "1"}):
        is_event = bool(set(levels[0].keys) & (YES | {"1"}))
        keys = [(*NO, "0"), (*YES, "1")]
        keys[is_event] += levels[0].keys
        return (
            OutcomeRule(spec=spec, classes=_NO_YES, event=name, keys=[tuple(sorted(each)) for each in keys]),
            "",
            False,
        )
    _refuse_unusable(name, column, values, levels)
    if len(levels) > 2:
        commonest = max(levels, key=lambda level: level.rows)
        rule = OutcomeRule(
            spec=spec,
            classes=[level.label for level in levels],
            keys=[level.keys for level in levels],
            event=f"{column.label or name} other than {commonest.label}",
        )
        return rule, "", False
    for yes, no in [(YES, NO), ({"1"}, {"0"})]:  # a label outranks its code: 0 may be labelled "yes"
        for event, other in [levels, levels[::-1]]:
            if yes & set(event.keys) and no & set(other.keys):
                is_labelled_one = "1" in yes and event.label != "1"
                why = ", which is coded 1" if is_labelled_one else f", since the other value is {other.label}"
                return _two_classes(spec, column, name, event, [other]), why, True
    event, other = sorted(levels, key=lambda level: level.rows)
    return _two_classes(spec, column, name, event, [other]), ", the rarer value", True


def _without_unknown(levels: list[Level], column: Column, name: str, spec: OutcomeSpec) -> list[Level]:
    """Beside yes and no, "unknown" is no third class, and it is not the absence of the event."""
    event = None if spec.positive is None else find_level(levels, spec.positive)
    known = [level for level in levels if level is event or fold(level.label) not in _UNKNOWN]
    labels = {level.label for level in known if level is not event or level.label not in _MISSING_CODES}
    if len(labels) == 3 and len(codes := labels - {"0", "1", "2"}) == 1 and codes <= _MISSING_CODES and not column.kind:
        raise InputError(
            f'The outcome "{name}" has the value {min(codes)}, which looks like a code for unknown. In study.toml, add '
            'it to `missing_values`, or give the column `kind = "category"` if it is a real value.'
        )
    return known if len(known) == 2 or (event and len(known) > 2) else levels


def _refuse_unusable(name: str, column: Column, values: pl.Series, levels: list[Level]) -> None:
    if values.is_empty():
        raise InputError(f'The outcome "{name}" is blank in every row.')
    if len(levels) == 1:
        raise InputError(
            f'The outcome "{name}" has one value only, {quoted(levels[0].label)}. Choose another column, or write a '
            f'condition such as "weight < 2500"; if a blank means no event, write "{name} is not null".'
        )
    fractions = column.is_numbers and len(levels) > 2 and (values % 1 != 0).any() and not column.kind
    if not levels or len(levels) > MAX_CLASSES or fractions:
        example = f"< {values.quantile(0.1):g}" if column.is_numbers else f"= '{values.mode().sort()[0][:30]}'"
        raise InputError(
            f'The outcome "{name}" has {values.n_unique():,} different values. '
            f'Say which are the event with a condition, such as --outcome "{name} {example}".'
        )


def _two_classes(spec: OutcomeSpec, column: Column, name: str, event: Level, others: list[Level]) -> OutcomeRule:
    only_other = others[0] if len(others) == 1 else None
    return OutcomeRule(
        spec=spec,
        classes=[only_other.label if only_other else f"not {event.label}", event.label],
        keys=[only_other.keys if only_other else (), event.keys],
        rest_is_no_event=not only_other,
        event=f"{column.label or name} = {event.label}",
    )


def _from_values(columns: Columns, rule: OutcomeRule, flow: Flow) -> pl.Series:
    spec = rule.spec
    if not spec.outcome:
        return pl.repeat(None, columns.table.height, dtype=pl.Int64, eager=True)
    if rule.cut is not None:
        values = columns.numbers(spec.outcome, "percentile")
        return (values > rule.cut if spec.tail == "above" else values < rule.cut).cast(pl.Int64)
    if not rule.keys:
        return columns.holds(spec.outcome).cast(pl.Int64)
    name = columns.name(spec.outcome)
    column = columns.get(name)
    y = level_index(column.values, rule.keys)
    other = y.is_null() & column.values.is_not_null()
    if other.any():
        other &= ~fold_all(column.as_words()).is_in(list(_UNKNOWN)).fill_null(False)
    if rule.rest_is_no_event:
        return y.set(other, 0)
    if len(rows := (other & flow.kept).arg_true()):
        raise InputError(
            f"{columns.table.place(name, rows[0])}: {quoted(column.as_words()[rows[0]])} is not one of the outcome's "
            f"values ({', '.join(rule.classes)}). Correct it, or name this table's outcome and event."
        )
    return y


def _completed(columns: Columns, spec: OutcomeSpec, y: pl.Series) -> pl.Series:
    window = spec.window or []
    if spec.absent == "no_event":
        y = y.fill_null(0)
    elif not spec.outcome:
        y = y.set(columns.has_any_code(spec.code_columns, window), 0)
    return y.set(columns.has_codes(spec.codes, spec.code_columns, window), 1)
