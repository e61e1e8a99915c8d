"""Tracks which rows are in the cohort, and counts those excluded at each step."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from rarecast.cohort.search import mentions
from rarecast.errors import InputError
from rarecast.recipe.columns import Columns
from rarecast.results.cohort import FlowStep
from rarecast.review import Action, choice
from rarecast.spec.outcomes import Criterion

__all__ = ["Flow", "include_rows"]


@dataclass(frozen=True)
class Flow:
    kept: pl.Series
    steps: tuple[FlowStep, ...] = ()
    actions: tuple[Action, ...] = ()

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
        return replace(self, kept=kept, steps=(*self.steps, step))


def include_rows(columns: Columns, criteria: list[Criterion]) -> Flow:
    """Apply the criteria in order, then the ranges that drop rows. Also narrows `columns.learn_from` to those kept."""
    flow = Flow(pl.repeat(True, columns.table.height, eager=True))
    for criterion in criteria:
        matches, negated = _matches(columns, criterion)
        if count := int((negated & flow.kept).sum()):
            flow = replace(flow, actions=(*flow.actions, _negation_action(criteria, criterion, count)))
        stays = ~matches.fill_null(False) if criterion.exclude else matches
        flow = flow.then(criterion.label or _in_words(criterion), stays, setting="include", always_shown=True)
        columns.learn_from &= flow.kept
    for name, rule in list(columns.plan.rules.items()):
        if rule.out_of_range == "drop" and (outside := (column := columns.get(name)).outside) is not None:
            label = f"{column.label or name} within its plausible range"
            flow = flow.then(label, ~outside, setting=f"columns.{name}", column=name, always_shown=True)
            columns.learn_from &= flow.kept
    return flow


def _matches(columns: Columns, criterion: Criterion) -> tuple[pl.Series, pl.Series]:
    """Flag the rows that meet the criterion, and then those that fail it only because their words are negated."""
    nobody = pl.repeat(False, columns.table.height, eager=True)
    matches, negated = columns.holds(criterion.where) if criterion.where else nobody, nobody
    for name in criterion.search_columns:
        notes = columns.get(columns.name(name, "search_columns")).as_words()
        held, only_negated = mentions(notes, criterion.search, negation=criterion.negation)
        matches |= held & ~only_negated
        negated |= only_negated
    return matches, negated & ~matches.fill_null(False)


def _negation_action(criteria: list[Criterion], criterion: Criterion, count: int) -> Action:
    """Tell of the rows that a search passed over. A list can only be set whole, so the undoing has every criterion."""
    undone = [each.model_copy(update={"negation": False}) if each is criterion else each for each in criteria]
    undo = choice("They match too", "include", [each.model_dump(exclude_defaults=True) for each in undone])
    column, words = " or ".join(criterion.search_columns), " or ".join(criterion.search)
    return Action("Did not match words that are only negated", column, words, undo, count)


def _in_words(criterion: Criterion) -> str:
    search = f"{' or '.join(criterion.search_columns)} mentions {' or '.join(criterion.search)}"
    words = ", or ".join(filter(None, [criterion.where, search if criterion.search else None]))
    return f"Not: {words}" if criterion.exclude else words
