"""Finds the rows that are not patients: totals and averages at a table's foot or within it, and footnotes.

A row is judged by its values; its label is only a hint. A frame's first column holds the file's row numbers.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarecast.tables.row_block import SAMPLE_ROWS, RowBlock
from rarecast.tables.row_likeness import is_blank, is_number
from rarecast.tables.running_figures import UNLIKELY, Agreement, RunningFigures, agreement, numbers_in
from rarecast.tables.subtotals import find_subtotals

__all__ = ["FOOT_ROWS", "Skipped", "find_totals", "tallied"]

FOOT_ROWS = 25

_FIRST_COLUMNS, _FILLED_COLUMNS = 20, 40  # that are looked at, in a wide table
_UNLIKELY_IN_A_STUDY = 1e-4  # laxer: a study can spare one average patient, but scoring must keep every patient
_FORMULA = re.compile(r"=[\w.]+\(.*\$?(\b[A-Z]{1,3})\$?\d+:\$?\1\$?\d+.*", re.IGNORECASE)  # over a column's rows
# Only hints, for a table that is too short or too coarse to rule out chance, or whose totals are out of date.
_SUM_WORD = re.compile(
    r"(grand |sub-?)?(total[esti]?|totaal|sum(me|ma)?|som(me|a)?|gesamt|toplam|razem"
    r"|итого|всего|合计|合計|总计|합계)\W*",
    re.IGNORECASE,
)
_FIGURE_WORD = re.compile(r"(mean|average|m[eé]dian[ae]?|min(imum)?|max(imum)?)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Skipped:
    """The rows that are not patients, by their numbers in the file."""

    totals: list[int]
    footnotes: list[int]


def tallied(earlier: Mapping[str, RunningFigures], rows: pl.DataFrame, names: list[str]) -> dict[str, RunningFigures]:
    """Add a batch to the running figures of a table that is too long to hold."""
    later = {name: RunningFigures.of(numbers_in(rows[name]), rows[name].count()) for name in names}
    return {name: earlier[name].followed_by(each) if name in earlier else each for name, each in later.items()}


def find_totals(rows: pl.DataFrame, earlier: Mapping[str, RunningFigures] | None, *, is_scoring: bool) -> Skipped:
    """Find the totals among a table's last `rows`. `earlier` has the running figures of any batches before them.

    In a table to be scored, a total also needs a label or an impossible value, since a real patient may be average.
    """
    if rows.height < 2:
        return Skipped([], [])
    last = rows.tail(3)
    filled = [name for name in rows.columns[1:] if last[name].count()]
    names = list(dict.fromkeys([*rows.columns[1 : _FIRST_COLUMNS + 1], *filled[:_FILLED_COLUMNS]]))
    names.sort(key=rows.columns.index)
    subtotals = find_subtotals(rows, names) if earlier is None else []
    if subtotals:
        rows = rows.filter(~rows.to_series().is_in(subtotals))
    foot = _foot(rows, names, earlier, is_scoring=is_scoring)
    return Skipped(sorted([*subtotals, *foot.totals]), foot.footnotes)


def _foot(
    rows: pl.DataFrame, names: list[str], earlier: Mapping[str, RunningFigures] | None, *, is_scoring: bool
) -> Skipped:
    """Find the totals and footnotes that end the table: the longest run of last rows without a patient."""
    tail = RowBlock(rows.tail(SAMPLE_ROWS), names)
    whole = tail if rows.height == tail.height else RowBlock(rows, names)
    last = tail.height - 1
    for first in _odd_rows(tail):
        if whole is not tail and first < last and not _stands_out(tail, last, first):
            continue
        tallies = _tallies_above(whole, whole.height - tail.height + first, earlier)
        if found := _foot_from(first, tail, rows, tallies, is_scoring=is_scoring):
            return found
    return Skipped([], [])


def _foot_from(
    first: int, tail: RowBlock, rows: pl.DataFrame, tallies: dict[str, RunningFigures], *, is_scoring: bool
) -> Skipped | None:
    """Sort the rows from `first` on into totals and footnotes. None if one may be a patient, or no total is sure."""
    found, least_chance = Skipped([], []), 1.0
    limit = UNLIKELY if is_scoring else _UNLIKELY_IN_A_STUDY
    for place in range(first, tail.height):
        figures = agreement(tail.row(place), tallies, tallies)
        chance = _chance_of_a_patient(tail, place, first, figures, is_scoring=is_scoring)
        is_labelled = _has_own_label(tail, place, first)
        if chance >= limit and _is_footnote(tail, place, first, rows):
            found.footnotes.append(tail.lines[place])
            continue
        has_gaps = bool(tail.gaps(place, 0, first))
        fits_in = figures.is_possible and (is_labelled or has_gaps)
        goes_on = least_chance < limit and (tail.label(place, first) or (is_labelled and has_gaps))
        if not (chance < limit or fits_in or goes_on):
            return None
        found.totals.append(tail.lines[place])
        least_chance = min(least_chance, chance)
    return found if least_chance < limit or not found.totals else None


def _stands_out(tail: RowBlock, place: int, end: int) -> bool:
    return bool(tail.gaps(place, 0, end) or tail.label(place, end)) or _has_impossible_number(tail, place, end)


def _has_own_label(tail: RowBlock, place: int, end: int) -> bool:
    """Whether the row starts with words that no patient has, such as "IQR" or "95% CI"."""
    if tail.label(place, end):
        return True
    name, cell = tail.first_cell(place)
    if is_blank(cell) or is_number(cell):
        return False
    above = tail.columns[name].text[:end]
    return above.n_unique() <= end / 4 and not (above == cell).any()  # among names, a new word is a new patient


def _tallies_above(
    whole: RowBlock, end: int, earlier: Mapping[str, RunningFigures] | None
) -> dict[str, RunningFigures]:
    if earlier is None:
        return whole.tallies(0, end)
    return {
        name: each.followed_by(whole.columns[name].tally(0, end))
        for name, each in earlier.items()
        if name in whole.columns
    }


def _odd_rows(tail: RowBlock) -> Iterator[int]:
    """Yield the places near the end where totals could start, such as a column's first blank, word or fraction."""
    places = np.arange(max(1, tail.height - FOOT_ROWS), tail.height)
    is_odd = np.zeros(len(places), bool)
    for column in tail.columns.values():
        values, is_filled = column.numbers, column.is_filled
        is_word = is_filled & np.isnan(values)
        for sign in (~is_filled, is_word, np.isfinite(values), values % 1 > 0):
            if sign.any():
                is_odd |= places == sign.argmax()
        is_odd |= values[places] > 1.5 * np.fmax.accumulate(np.abs(values))[places - 1]
    for place, odd in zip(places.tolist(), is_odd, strict=True):
        if odd or tail.height <= FOOT_ROWS or _starts_anew(tail, place):
            yield place


def _starts_anew(tail: RowBlock, place: int) -> bool:
    """Whether the row follows an empty one, or its first cell is words that could be a label."""
    name, cell = tail.first_cell(place)
    if tail.lines[place] > tail.lines[place - 1] + 1 or _SUM_WORD.fullmatch(cell):
        return True
    return bool(cell) and (tail.columns[name].has_digit[place] != tail.columns[name].has_digit[:place]).all()


def _is_footnote(tail: RowBlock, place: int, end: int, rows: pl.DataFrame) -> bool:
    """Whether the row is a lone sentence or, under an empty row, a label and a figure such as "Deaths", 37."""
    cells = rows.row(rows.height - tail.height + place)[1:]
    filled = sum(cell is not None and bool(str(cell).strip()) for cell in cells)
    name, words = tail.first_cell(place)
    if not words or len(cells) < 3:
        return False
    is_set_apart = tail.lines[end] > tail.lines[end - 1] + 1
    if is_set_apart and filled <= min(3, len(cells) / 2) and tail.label(place, end):
        return True
    if filled > 1:
        return False
    is_sentence = " " in words and not tail.columns[name].text[:end].str.contains(" ", literal=True).any()
    return is_sentence or (is_set_apart and words.count(" ") >= 4) or words.startswith("```")


def _chance_of_a_patient(tail: RowBlock, place: int, end: int, figures: Agreement, *, is_scoring: bool) -> float:
    """Estimate roughly the chance that a patient's row would look as much like a row of totals as this one."""
    row, label = tail.row(place), tail.label(place, end)
    if not row:
        return 1
    formulas = [cell for cell in row.values() if _FORMULA.fullmatch(cell)]
    if (formulas and len(formulas) >= len(row) - 1) or _is_called_a_sum(tail, place, end):
        return 0
    if figures.is_possible and _FIGURE_WORD.fullmatch(tail.first_cell(place)[1]) and _has_own_label(tail, place, end):
        return 0
    if not figures.holds or (is_scoring and not label and not _has_impossible_number(tail, place, end)):
        return 1
    chance = figures.chance
    if tail.gaps(place, 0, end):
        chance /= end + 1
    if label:
        chance /= max(end + 1, 1000)
    return chance


def _is_called_a_sum(tail: RowBlock, place: int, end: int) -> bool:
    """Whether the row is labelled as a total, and is one: "Total" may also be a kind of operation."""
    (name, words), *others = tail.row(place).items()
    if not _SUM_WORD.fullmatch(words) or (tail.columns[name].text[:end] == words).any():
        return False
    if not all(is_number(cell) or is_blank(cell) for _, cell in others):
        return False
    return bool(tail.label(place, end)) or (end > 2 and _exceeds_every_patient(tail, place, end))


def _exceeds_every_patient(tail: RowBlock, place: int, end: int) -> bool:
    return any(
        column.numbers[place] > 2 * np.fmax.reduce(column.numbers[:end], initial=1) for column in tail.columns.values()
    )


def _has_impossible_number(tail: RowBlock, place: int, end: int) -> bool:
    """Whether the row has a number far above every patient's, or a fraction among whole numbers."""
    fractions = (column.numbers % 1 > 0 for column in tail.columns.values())
    return _exceeds_every_patient(tail, place, end) or any(each[place] and not each[:end].any() for each in fractions)
