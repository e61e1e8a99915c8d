"""Finds what stands above a table's first patient: titles, one or more rows of names, units and labels."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from rarecast.tables.cells import fold, tidy
from rarecast.tables.row_likeness import Row, has_number, is_blank, is_number, likeness, looks_like_patient
from rarecast.tables.vocabulary import MISSING

__all__ = ["HeaderRows", "Spans", "find_heading"]

Spans = Mapping[tuple[int, int], int]
"""For the row and column at which a merged cell starts, its last column."""

_MOST_ROWS_OF_NAMES = 3
_MOST_ROWS_OF_LABELS = 3
_LONGEST_UNIT = 12
_PART_OF_A_TITLE = re.compile(r".*[:：]|.*\d[-/.]\d\d?[-/.]\d.*")


@dataclass(frozen=True)
class HeaderRows:
    """The rows above a table's first patient, counted from 0."""

    cells: Row  # each column's name as typed; there are none in a table without a header
    start: int  # the first row of names; titles stand above it
    names_end: int
    end: int  # the first patient's row
    units: Row = field(default_factory=list)
    labels: Row = field(default_factory=list)


def find_heading(top: list[Row], header_row: int | None, spans: Spans, *, skip_labels: bool = True) -> HeaderRows:
    """Find the header rows among a file's first rows, `top`. The user's `header_row` counts from 1, within `top`."""
    names = header_row - 1 if header_row else None
    if header_row is None:
        names = _row_of_names(top)
    if names is None:
        first = _first_patient(top)
        return HeaderRows([], first, first, first)
    heading = HeaderRows(top[names], names, names + 1, names + 1) if header_row else _with_groups(top, names, spans)
    return _with_units_and_labels(heading, top) if skip_labels else heading


def _row_of_names(top: list[Row]) -> int | None:
    """Find the row of column names, usually the first with many distinct words. None if there is no header."""
    words = [len({cell for cell in row if cell and not is_number(cell)}) for row in top]
    found = next(place for place, count in enumerate(words) if count >= 0.75 * max(words) and any(top[place]))
    below = top[found + 1 : found + 3]
    names_follow = len(below) == 2 and words[found + 1] > words[found] and all(below[0][: words[found + 1]])
    if names_follow and not has_number(below[0]) and has_number(below[1]):
        return found + 1  # this row only names groups of columns
    if _is_title(top[found], top) and any(map(has_number, top[found + 1 :])):  # the table itself has hardly a word
        found = next((place for place in range(found, len(top)) if _is_wide(top[place], top)), found)
    body = top[found + 1 :] or top[1:found]
    if not looks_like_patient(top[found], body) and not _stands_among_patients(top, found):
        return found
    for place in reversed(range(found)):
        if _is_wide(top[place], top) and not looks_like_patient(top[place], top[place + 1 :]):
            unlike = likeness(top[place], top[place + 1 :])
            if unlike.words_above_numbers or unlike.novelties or has_number(top[place]):
                return place
    return None


def _stands_among_patients(top: list[Row], place: int) -> bool:
    """Whether the row at `place` is a patient: the row above looks like one, and it shares values with those below."""
    if not place or not _is_wide(top[place - 1], top) or not looks_like_patient(top[place - 1], top[place + 1 :]):
        return False
    found = likeness(top[place], top[place + 1 :])
    return found.usual_numbers + found.usual_words > 0


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_wide(row: Row, top: list[Row]) -> bool:
    return 2 * _filled(row) > max(map(_filled, top))


def _is_title(row: Row, top: list[Row]) -> bool:
    return _filled(row) == 1 and max(map(_filled, top)) > 2


def _first_patient(top: list[Row]) -> int:
    for place, row in enumerate(top):
        if not any(row) or row[0].startswith("sep="):
            continue
        if not (_is_title(row, top) and likeness(row, top[place + 1 :]).words_above_numbers):
            return place
    return 0


def _with_groups(top: list[Row], found: int, spans: Spans) -> HeaderRows:
    """Join the row of names at `found` with adjacent rows, where a header has group names above column names."""
    last = found
    while last + 2 < len(top) and last - found + 1 < _MOST_ROWS_OF_NAMES and _names_continue(top, last):
        last += 1
    first, cells = last, top[last]
    used = [any(column) for column in zip(*top[last + 1 :], strict=True)] or [True for _ in cells]
    while first > 0 and last - first + 1 < _MOST_ROWS_OF_NAMES:
        upper = top[first - 1]
        ends = {column: end for (row, column), end in spans.items() if row == first - 1}
        joined = _joined(upper, cells, ends)
        if first <= found and not (_names_groups(upper, cells) and _unnamed(joined, used) < _unnamed(cells, used)):
            break
        first, cells = first - 1, joined
    return HeaderRows(cells, first, last + 1, last + 1)


def _names_continue(top: list[Row], place: int) -> bool:
    """Whether the row at `place` names groups of columns, and the next row names the columns themselves."""
    upper, lower = top[place], top[place + 1]
    start = next((column for column, cell in enumerate(upper) if cell), len(upper))
    gaps = [column for column in range(start, len(upper)) if lower[column] and not upper[column]]
    repeats = sum(1 for left, right in pairwise(upper) if left and left == right)
    if not gaps and 4 * repeats < _filled(upper):
        return False
    found = likeness(lower, top[place + 2 :])
    if not found.usual_numbers and not found.usual_words:
        return found.words_above_numbers + found.novelties >= 2
    # Names such as 0, 24 and 48 hours look like values, but only a header is blank in just the ungrouped columns.
    alone = [column for column, cell in enumerate(upper) if cell and column + 1 not in gaps]
    return bool(gaps) and len(alone) >= 2 and not any(lower[column] for column in alone)


def _names_groups(upper: Row, lower: Row) -> bool:
    """Whether the upper row could name groups of columns, and is no title."""
    if any(_PART_OF_A_TITLE.fullmatch(cell) for cell in upper):
        return False
    if upper[0] and not lower[0]:  # a title may stand above a column of row numbers that has no name
        return _filled(upper) >= 3
    return _filled(upper) >= 2 or not upper[0]


def _unnamed(cells: Row, used: list[bool]) -> int:
    """Count the columns that hold something but lack a name of their own."""
    names = [cell for cell, is_used in zip(cells, used, strict=True) if is_used]
    return len(names) - len(set(names) - {""})


def _joined(upper: Row, lower: Row, merged_ends: dict[int, int]) -> Row:
    """Prefix each column's name with its group's. Unless merged cells say, a group usually runs up to the next."""
    starts = [column for column, cell in enumerate(upper) if cell]
    copies = Counter(lower)
    lone_names_are_above = any(not lower[column] for column in starts)
    cells = list(lower)
    for start, following in pairwise([*starts, len(upper)]):
        repeated = [column for column in range(start, following) if lower[column] and copies[lower[column]] > 1]
        if start in merged_ends:
            end = min(merged_ends[start], following - 1)
        elif not lower[start]:
            end = start
        elif repeated and not lone_names_are_above:  # the names after these may belong to no group
            end = repeated[-1]
        else:
            end = following - 1
        for column in range(start, end + 1):
            if lower[column] != upper[start] and (lower[column] or column == start):
                cells[column] = f"{upper[start]} {lower[column]}".strip()
    return cells


def _with_units_and_labels(heading: HeaderRows, top: list[Row]) -> HeaderRows:
    for place in range(heading.end, min(heading.end + _MOST_ROWS_OF_LABELS, len(top) - 1)):
        row, below = top[place], top[place + 1 :]
        units = _units(row, below)
        if _holds_labels(row, below, heading.cells) and (units is None or _is_wordy(row, heading.cells)):
            heading = replace(heading, labels=heading.labels or [tidy(cell) for cell in row])
        elif units is not None and not heading.units:
            heading = replace(heading, units=units)
        else:
            break
        heading = replace(heading, end=place + 1)
    return heading


def _holds_labels(row: Row, below: list[Row], names: Row) -> bool:
    """Whether the row holds column labels: distinct text in most columns, unlike the values below it."""
    words = [cell for cell in row if not is_blank(cell)]
    if row == names or has_number(row) or len(words) < 0.7 * _filled(names) or len(set(words)) < 0.7 * len(words):
        return False
    found = likeness(row, below)
    # A box that is ticked may hold its own label, so a few cells may recur below.
    return found.words_above_numbers + found.novelties >= max(2, 3 * found.usual_words, len(words[:200]) / 3)


def _is_wordy(row: Row, names: Row) -> bool:
    """Whether the cells are labels rather than units: longer, or echoing their columns' names."""
    wordy = [
        len(cell) > _LONGEST_UNIT or " " in cell or fold(cell)[:3] == fold(name)[:3]
        for cell, name in zip(row, names, strict=True)
        if cell
    ]
    return 2 * sum(wordy) >= len(wordy)


def _units(row: Row, below: list[Row]) -> Row | None:
    """Read the row as units, which are words above columns of numbers. None if it is not a row of units."""
    if not any(row) or has_number(row):
        return None
    if set(row) <= {"", "-"}:
        return []
    above_numbers: list[str] = []
    above_words: list[str] = []
    for cell, *column in zip(row, *([each for each in below if has_number(each)] or below), strict=True):
        if is_blank(cell):
            continue
        filled = [each for each in column if not is_blank(each)]
        if cell in filled:
            return None
        numeric = filled and sum(map(is_number, filled)) >= 0.9 * len(filled)
        (above_numbers if numeric else above_words).append(cell)
    if above_numbers and (not above_words or len(set(above_numbers)) > len(above_words)):
        return ["" if cell in MISSING else cell.strip("()[]") for cell in row]
    return None
