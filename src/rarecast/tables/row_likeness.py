"""Whether a row near the top of a file looks like the rows below it. Cells are stripped text."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from rarecast.tables.vocabulary import MISSING, MISSING_AMONG_NUMBERS

__all__ = ["Row", "RowLikeness", "has_number", "is_blank", "is_number", "likeness", "looks_like_patient"]

Row = list[str]

_NUMBER = re.compile(r"[<>≤≥=(+−$€£ -]*[\d.,]*\d[\d.,/:' \xa0-]*([eE][+-]?\d+)?[)%]?")
_COLUMNS_COMPARED = 200
_NUMBERS_FOR_A_WORD = 3  # a patient may have "haemolysed" for one test, but has numbers for the others


@dataclass
class RowLikeness:
    """How many of a row's cells are like their columns. Blanks, names and comments count neither way."""

    usual_numbers: int = 0
    usual_words: int = 0
    words_above_numbers: int = 0
    novelties: int = 0  # numbers outside their column's range, and new words in a column of few levels


def is_number(cell: str) -> bool:
    """Whether the cell is a number, a date or a time."""
    return bool(_NUMBER.fullmatch(cell))


def has_number(row: Row) -> bool:
    return any(map(is_number, row))


def is_blank(cell: str) -> bool:
    return cell in MISSING or cell.lower() in MISSING_AMONG_NUMBERS


def likeness(row: Row, below: list[Row]) -> RowLikeness:
    """Count the row's cells that are like, and unlike, the values below them in their columns."""
    others = [each for each in below if each != row]  # files that were pasted together repeat their header
    others = [each for each in others if has_number(each[:_COLUMNS_COMPARED])] or others
    found = RowLikeness()
    for cell, *column in zip(row[:_COLUMNS_COMPARED], *others, strict=False):
        filled = [each for each in column if not is_blank(each)]
        if is_blank(cell) or not filled:
            continue
        numbers = [each for each in filled if is_number(each)]
        if is_number(cell):
            if numbers and _is_in_range(cell, numbers):
                found.usual_numbers += 1
            else:
                found.novelties += 1
        elif cell in filled:
            if len(set(filled)) > 1:  # a column of ticks may hold its own name, or a blank
                found.usual_words += 1
        elif len(numbers) >= 0.8 * len(filled):
            found.words_above_numbers += 1
        elif len(set(filled)) <= len(filled) / 4:
            found.novelties += 1
    return found


def looks_like_patient(row: Row, below: list[Row]) -> bool:
    """Whether the row holds a patient's values rather than column names, which may be years or 1, 2, 3."""
    found, numbers = likeness(row, below), _values(row)
    if found.words_above_numbers:
        is_ascending = all(first < second for first, second in pairwise(numbers))
        needed = _NUMBERS_FOR_A_WORD * found.words_above_numbers + found.novelties
        return found.usual_numbers >= needed and not is_ascending
    if _is_evenly_spaced(numbers) and not any(_is_evenly_spaced(_values(each)) for each in below if each != row):
        return False
    return found.usual_numbers + found.usual_words > found.novelties


def _values(cells: Row) -> list[float]:
    values = []
    for cell in filter(is_number, cells):
        with suppress(ValueError):  # a date, a time or a range
            values.append(float(cell.lstrip("<>≤≥= ").rstrip("%").replace(",", ".")))
    return values


def _is_in_range(cell: str, column: Row) -> bool:
    own, values = _values([cell]), _values(column)
    if not own or not values:
        return len(values) < len(column)
    low, high = min(values), max(values)
    margin = high - low if len(values) >= 10 else max(abs(low), abs(high), 1)
    return low - margin <= own[0] <= high + margin


def _is_evenly_spaced(numbers: list[float]) -> bool:
    steps = {round(second - first, 9) for first, second in pairwise(numbers)}
    return len(numbers) >= 3 and len(steps) == 1 and steps != {0}
