"""Chooses the predictors, and gives a reason for every column that is not one."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.kinds import codes_note, coding_for, merged_spellings, suspected_missing_codes, unusable
from rarecast.cohort.leaks import Screen
from rarecast.cohort.summary import SinglePredictor, ValueCount
from rarecast.errors import InputError
from rarecast.recipe.coding import Coding, code_column
from rarecast.recipe.columns import Columns
from rarecast.spec.data import DataSpec
from rarecast.tables.words import find_name

__all__ = ["Chosen", "Exclusions", "choose_predictors", "named_columns", "predictor_sets"]


@dataclass(frozen=True)
class Exclusions:
    """Columns that are no predictors whatever they hold, each with its reason."""

    always: dict[str, str]
    unless_kept: dict[str, str]
    kept: set[str]


@dataclass
class Chosen:
    codings: list[Coding] = field(default_factory=list)
    values: list[NDArray[np.float64]] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    strength: list[SinglePredictor] = field(default_factory=list)
    suspected: list[ValueCount] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def named_columns(columns: Columns, patterns: list[str], setting: str) -> list[str]:
    found, names = [], columns.names
    for pattern in patterns:
        glob = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        matches = [] if "*" not in pattern or pattern in names else [name for name in names if glob.fullmatch(name)]
        found += matches or [columns.name(pattern, setting)]
    return list(dict.fromkeys(found))


def choose_predictors(
    columns: Columns, spec: DataSpec, exclusions: Exclusions, rows: pl.Series, screen: Screen
) -> Chosen:
    chosen = Chosen()
    for name in columns.names:
        kept = name in exclusions.kept
        reason = exclusions.always.get(name) or (None if kept else exclusions.unless_kept.get(name))
        if reason := reason or _consider(columns, name, spec, kept, rows, screen, chosen):
            chosen.set_aside[name] = reason
    if not chosen.codings:
        reasons = "; ".join(f'"{name}": {reason}' for name, reason in list(chosen.set_aside.items())[:8])
        raise InputError(f"No column of {columns.table.source} is left to predict from. {reasons}.")
    return chosen


def predictor_sets(columns: Columns, spec: DataSpec, chosen: Chosen) -> dict[str, tuple[int, ...]]:
    places = {coding.predictor.name: place for place, coding in enumerate(chosen.codings)}
    sets = {}
    for title, patterns in spec.predictor_sets.items():
        names = named_columns(columns, patterns, f"predictor_sets.{title}")
        sets[title] = tuple(sorted(places[name] for name in names if name in places))
        left_out = [name for name in names if name not in places and find_name(name, patterns)]
        if not sets[title]:
            raise InputError(f'The predictor set "{title}" has no predictor: all its columns are set aside.')
        chosen.notes += [f'The predictor set "{title}" lacks "{name}": {chosen.set_aside[name]}.' for name in left_out]
    return sets


def _consider(
    columns: Columns, name: str, spec: DataSpec, kept: bool, rows: pl.Series, screen: Screen, chosen: Chosen
) -> str | None:
    """Adds the column to the predictors, or returns why not."""
    column = columns.unchecked(name)
    if column.is_dates and not kept:
        return unusable(column, name, 0)[0]  # unused, so its order of day and month does not matter
    column = replace(columns.get(name), values=column.values.filter(rows))
    distinct = _distinct(column.values, exact=not column.is_numbers or bool(column.kind or column.value_labels))
    reason, can_keep = unusable(column, name, distinct)
    if reason and kept and not can_keep:
        raise InputError(f'`keep` names "{name}", which cannot be a predictor: {reason}.')
    missing = column.values.null_count() / len(column.values)
    if not reason and spec.max_missing is not None and missing > spec.max_missing:
        reason = f"{missing:.0%} of its values are missing, and the limit is {spec.max_missing:.0%}"
    if reason and not kept:
        return reason
    rule = columns.plan.rules.get(name)
    coding, levels = coding_for(column, name, distinct, rule.reference if rule else None)
    if len(levels) == 1 and not kept:
        return "it has one value only"
    values, _ = code_column(column, coding)
    verdict = screen.judge(values, category=bool(levels))
    if verdict.leak and spec.leak_screen and not kept:
        return f"it leaks the outcome: {verdict.leak}"
    if verdict.leak:
        chosen.notes.append(f'"{name}" is a predictor as asked, although it may leak the outcome: {verdict.leak}.')
    elif verdict.only_in_events:
        level, count = verdict.only_in_events
        events = f"{count:,} events" if count >= getattr(spec, "hide_below", 0) else "a few events"
        chosen.notes.append(
            f'"{name}" is {levels[level].label} in {events} and in no other {"training " * screen.has_hold_out}row. '
            "With such separation, an unpenalised odds ratio is infinite; check that the value was known before the "
            "outcome."
        )
    chosen.codings.append(coding)
    chosen.values.append(values)
    chosen.strength.append(SinglePredictor(name, verdict.auroc))
    chosen.notes += filter(None, [columns.typist.notes.get(name), merged_spellings(name, levels)])
    if not levels:
        chosen.notes += filter(None, [codes_note(name, values)])
        chosen.suspected += [ValueCount(name, *found) for found in suspected_missing_codes(values).items()]
    return None


def _distinct(values: pl.Series, *, exact: bool) -> int:
    """Unless exact, any count above two will do."""
    values = values.drop_nulls()
    return early if not exact and (early := values.head(500).n_unique()) > 2 else values.n_unique()
