"""Tracks which rows are in the cohort, and counts those excluded at each step."""

import re
from dataclasses import dataclass
from typing import Self

import polars as pl

from rarecast.errors import InputError
from rarecast.recipe.columns import Columns
from rarecast.results.cohort import FlowStep
from rarecast.spec.outcomes import Criterion
from rarecast.tables.cells import fold, fold_all

__all__ = ["Flow", "include_rows"]


@dataclass(frozen=True)
class Flow:
    kept: pl.Series
    steps: tuple[FlowStep, ...] = ()

    def then(
        self, label: str, stays: pl.Series, *, setting: str, column: str | None = None, always_shown: bool = False
    ) -> Self:
        """Return the flow with a step that excludes rows where `stays` is false or null. Raises if none remain."""
        kept = self.kept & stays.fill_null(False)
        before, remaining = int(self.kept.sum()), int(kept.sum())
        if not remaining:
            raise InputError(
                f"None of {before:,} rows is left after the step: {label}.", setting=setting, column=column
            )
        if remaining == before and not always_shown:
            return self
        step = FlowStep(label, before - remaining, remaining, int((self.kept & stays.is_null()).sum()))
        return type(self)(kept, (*self.steps, step))


def include_rows(columns: Columns, criteria: list[Criterion]) -> Flow:
    """Apply the criteria in order, then the ranges that drop rows. Also narrows `columns.learn_from` to those kept."""
    flow = Flow(pl.repeat(True, columns.table.height, eager=True))
    for criterion in criteria:
        matches = _matches(columns, criterion)
        stays = ~matches.fill_null(False) if criterion.exclude else matches
        flow = flow.then(criterion.label or _in_words(criterion), stays, setting="include", always_shown=True)
        columns.learn_from &= flow.kept
    for name, rule in list(columns.plan.rules.items()):
        if rule.out_of_range == "drop" and (outside := (column := columns.get(name)).outside) is not None:
            label = f"{column.label or name} within its plausible range"
            flow = flow.then(label, ~outside, setting=f"columns.{name}", column=name, always_shown=True)
            columns.learn_from &= flow.kept
    return flow


def _matches(columns: Columns, criterion: Criterion) -> pl.Series:
    matches = columns.holds(criterion.where) if criterion.where else pl.repeat(False, columns.table.height, eager=True)
    # "afebrile" must not match "febrile", but scripts without spaces have no starts of words.
    terms = [
        (r"\b" if re.match("[0-9a-zÀ-ӿ]", term) else "") + pl.escape_regex(term) for term in map(fold, criterion.search)
    ]
    for name in criterion.search_columns:
        text = fold_all(columns.get(columns.name(name, "search_columns")).as_words())
        matches |= text.str.contains("|".join(terms)).fill_null(False)
    return matches


def _in_words(criterion: Criterion) -> str:
    search = f"{' or '.join(criterion.search_columns)} mentions {' or '.join(criterion.search)}"
    words = ", or ".join(filter(None, [criterion.where, search if criterion.search else None]))
    return f"Not: {words}" if criterion.exclude else words
