"""Finds the rows within a table that hold the sums or means of the group of patients above them."""

import math
import re
from itertools import pairwise

import numpy as np
import polars as pl

from rarecast.tables.row_block import SAMPLE_ROWS, RowBlock
from rarecast.tables.running_figures import SUMS_AND_MEANS, UNLIKELY, Agreement, RunningFigures, agreement

__all__ = ["find_subtotals"]

_LATEST_START = 7  # row at which the first group of several patients may start
_LONGEST_LABEL = 100  # characters; a longer cell is a note
_MOST_TRIES = 10
_GROUPS_TRIED = 20


def find_subtotals(rows: pl.DataFrame, names: list[str]) -> list[int]:
    """Give the row numbers of subtotals: the first found by its values, the rest by looking like it and adding up."""
    head = RowBlock(rows.head(SAMPLE_ROWS), names)
    if (found := _first_subtotal(head)) is None:
        return []
    whole, patients = RowBlock(rows, names), head.tallies(0, head.height)
    group: dict[str, RunningFigures] = {}
    lines, start = [], 0
    for place in np.flatnonzero(_alike(whole, *found)).tolist():
        if place > start:  # otherwise it is a second row of figures for the same group
            group = whole.tallies(start, place)
        if agreement(whole.row(place), group, patients).holds:
            lines.append(whole.lines[place])
            start = place + 1
    return lines


def _first_subtotal(head: RowBlock) -> tuple[int, int] | None:
    """Find the first subtotal that has patients below it. Give its group's first row and its own, or None."""
    patients = None
    for start in range(_LATEST_START):  # the first groups may be of one patient, which shows nothing
        for place in _running_matches(head, start)[:_MOST_TRIES]:
            alike = _alike(head, start, place)
            if not alike[place] or alike[place:].all() or (start and not alike[start - 1]):
                continue
            patients = patients or head.tallies(0, head.height)
            own = _evidence(head, start, place, patients)
            if not own.holds:
                continue
            # Small groups have totals that a patient might have, so several must add up.
            ends = [place, *(place + 1 + np.flatnonzero(alike[place + 1 :])[:_GROUPS_TRIED]).tolist()]
            later = [_evidence(head, above + 1, end, patients) for above, end in pairwise(ends) if end - above > 2]
            chances = [each.chance for each in later if each.holds]
            chance = own.chance * (math.prod(chances) if len(chances) >= 0.8 * len(later) else 1)
            if chance * alike.sum() < UNLIKELY:
                return start, place
    return None


def _evidence(head: RowBlock, start: int, place: int, patients: dict[str, RunningFigures]) -> Agreement:
    """Measure how well a row matches its group's sums or means, ignoring constant columns, which any row matches."""
    varying = {name: each for name, each in head.tallies(start, place).items() if each.high > each.low}
    return agreement(head.row(place), varying, patients, kinds=[SUMS_AND_MEANS])


def _running_matches(head: RowBlock, start: int) -> list[int]:
    """Find the rows whose numbers are mostly near the sums or means of the rows from `start` to just above them."""
    if head.height < start + 4:
        return []
    matches = misses = np.zeros(head.height - start - 1, int)
    for column in head.columns.values():
        above, values = column.numbers[start:-1], column.numbers[start + 1 :]
        sums, counts = np.nancumsum(above), np.isfinite(above).cumsum()
        if not counts[-1]:
            continue
        tolerance = np.where(values % 1 > 0, 0.051, 0.5)
        is_sum, is_mean = (np.abs(values - figure) <= tolerance for figure in (sums, sums / np.maximum(counts, 1)))
        low, high = np.fmin.accumulate(above), np.fmax.accumulate(above)
        matches = matches + ((is_sum & (values > high)) | (is_mean & (values > low) & (values < high)))
        misses = misses + (np.isfinite(values) & ~is_sum & ~is_mean & (values != counts))
    return (np.flatnonzero((matches > 0) & (matches >= 2 * misses)) + start + 1).tolist()


def _alike(part: RowBlock, start: int, place: int) -> np.ndarray:
    """Flag the rows that look like the subtotal at `place`: with the same empty column or the same kind of label."""
    if gaps := part.gaps(place, start, place):
        # A short group may have a value by chance in a column that is mostly empty, so the fullest column is used.
        return ~max((part.columns[name].is_filled for name in gaps), key=np.sum)
    for column in part.columns.values():
        is_word = column.is_filled & np.isnan(column.numbers)
        if is_word[place] and not is_word[start:place].any():
            return is_word
    for column in part.columns.values():
        if np.isnan(column.numbers[place]) and column.is_filled[place] and len(column.text[place]) <= _LONGEST_LABEL:
            usual = set(re.findall(r"[^\W\d]+", " ".join(column.text[start:place].str.head(_LONGEST_LABEL))))
            if own := [word for word in re.findall(r"[^\W\d]+", column.text[place]) if word not in usual]:
                return column.text.str.contains(own[-1], literal=True).to_numpy()
    return np.zeros(part.height, bool)
