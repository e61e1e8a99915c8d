"""A cohort's summary without the counts that `hide_below` hides."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rarecast.cohort.follow_up import hidden_follow_up
from rarecast.errors import InputError
from rarecast.recipe.join_count import JoinCount
from rarecast.results.cohort import CohortSummary, FlowStep, HiddenJoin
from rarecast.review import Review
from rarecast.stats.small_counts import is_small, shown_totals

__all__ = ["check_class_sizes", "hidden_in_words", "hidden_summary"]

# The user's own words are in quotes, and a number after "than" and the like is a limit, not a count.
_QUOTED_OR_COUNT = re.compile(
    r'"[^"]*"|(?<!than )(?<!under )(?<!least )(?<!most )(?<![\w.,])(\d[\d,]*)'
    r"(?= (?:(?:more|other|training|of [\d,]+) )?(?:row|record|patient|event|case|cell|value)s?\b)"
)


def check_class_sizes(sizes: Mapping[str, int], below: int, where: str = "the cohort") -> None:
    """Stop if a class is itself too small to show, since every rate and interval would give its size away."""
    for label, size in sizes.items():
        if is_small(size, below):
            raise InputError(
                f'The study has hide_below = {below}, and {where} has fewer rows than that with the outcome "{label}". '
                "Every rate would give their number away. Lower hide_below, join that class to another, or add rows.",
                setting="hide_below",
            )


def hidden_in_words(text: str, below: int) -> str:
    """Put "a few" for each small count of rows, patients or values in a sentence."""

    def hidden(found: re.Match[str]) -> str:
        if found[1] is None or not is_small(int(found[1].replace(",", "")), below):
            return found[0]
        return "A few" if found.start() == 0 else "a few"

    return re.sub(
        r"\b([Aa] few (?:row|record|patient|event|case|cell|value))\b", r"\1s", _QUOTED_OR_COUNT.sub(hidden, text)
    )


def hidden_summary(summary: CohortSummary, below: int) -> CohortSummary:
    """Replace with None each count from 1 to under `below`, and each that would reveal one by subtraction.

    Every count of a column's cells is hidden, since subtracting it from Table 1's blanks could leave a small count.
    """
    if below <= 1:
        return summary
    rows_read, flow = _hidden_flow(summary, below)
    few_repeat = summary.patients is not None and is_small(summary.rows - summary.patients, below)
    grouping = summary.grouping_statement
    if grouping and few_repeat:
        grouping = "A few rows share a patient with another, and stay with it in one fold."
    return replace(
        summary,
        rows_read=rows_read,
        flow=flow,
        patients=None if few_repeat else summary.patients,
        grouping_statement=grouping and hidden_in_words(grouping, below),
        joins=[_hidden_join(each, summary, below) for each in summary.joins],
        missing_tokens=[replace(each, count=None) for each in summary.missing_tokens],
        suspected_missing_codes=[replace(each, count=None) for each in summary.suspected_missing_codes],
        at_limit=dict.fromkeys(summary.at_limit),
        out_of_range=dict.fromkeys(summary.out_of_range),
        duplicate_rows=None if is_small(summary.duplicate_rows or 0, below) else summary.duplicate_rows,
        set_aside={name: hidden_in_words(why, below) for name, why in summary.set_aside.items()},
        notes=[hidden_in_words(each, below) for each in summary.notes],
        review=_hidden_review(summary.review, below),
        follow_up=summary.follow_up and hidden_follow_up(summary.follow_up, below),
    )


def _hidden_review(review: Review, below: int) -> Review:
    return replace(
        review,
        columns=[replace(each, evidence=hidden_in_words(each.evidence, below)) for each in review.columns],
        actions=[replace(each, count=None, rows=[]) for each in review.actions],
        layout=[hidden_in_words(each, below) for each in review.layout],
    )


def _hidden_flow(summary: CohortSummary, below: int) -> tuple[int | None, list[FlowStep]]:
    """Give the rows read and the flow's steps with small counts hidden. The final size is always shown."""
    totals = [summary.rows_read, *(step.remaining for step in summary.flow)]
    shown = shown_totals(np.array(totals[::-1])[:, None], below)[::-1]
    steps = []
    for step, before, after in zip(summary.flow, shown, shown[1:], strict=False):
        excluded, unknown = step.excluded or 0, step.unknown or 0
        is_safe = excluded == 0 or (before and after and not is_small(excluded, below))
        parts_are_safe = unknown == 0 or (is_safe and not is_small([unknown, excluded - unknown], below).any())
        steps.append(
            replace(
                step,
                excluded=excluded if is_safe else None,
                remaining=step.remaining if after else None,
                unknown=unknown if parts_are_safe else None,
            )
        )
    return summary.rows_read if shown[0] else None, steps


def _hidden_join(join: JoinCount | HiddenJoin, summary: CohortSummary, below: int) -> JoinCount | HiddenJoin:
    """Hide all of a join's counts if any is small, since they add up to one another and to the rows read."""
    if isinstance(join, HiddenJoin):
        return join
    unused = [join.rows_unmatched, join.rows_outside_window, join.rows_unnamed, join.values_out_of_range]
    counts = [*unused, join.rows - sum(unused), join.patients_matched, join.patients_unmatched]
    counts += [join.rows, *(step.excluded or 0 for step in summary.flow)]
    return HiddenJoin(join.table, join.source) if is_small(counts, below).any() else join
