"""Finds the table in a grid of text: its header, and the titles, units, totals and empty rows around it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from rarecast.errors import InputError
from rarecast.tables.raw import Declared, RawTable, distinct_names
from rarecast.tables.words import MISSING, MISSING_AMONG_NUMBERS, quoted

__all__ = ["TOP_ROWS", "find_header", "tables_in"]

TOP_ROWS = 60
_LINE = "line"
_NUMBER = re.compile(r"[<>≤≥=(+−$€£ -]*[\d.,]*\d[\d.,/:' \xa0-]*([eE][+-]?\d+)?[)%]?")
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)


def find_header(top: list[list[str]]) -> int:
    """The index of the first row with about as many different words as any row has."""
    words = [len({cell for cell in row if cell and not _NUMBER.fullmatch(cell)}) for row in top]
    header = next(index for index, count in enumerate(words) if count >= 0.75 * max(words))
    below = top[header + 1 : header + 3]
    names_follow = len(below) == 2 and words[header + 1] > words[header] and all(below[0][: words[header + 1]])
    if names_follow and not _has_number(below[0]) and _has_number(below[1]):
        return header + 1  # this row only names groups of columns
    return header


def tables_in(grids: Iterator[pl.DataFrame], source: str, header_row: int | None) -> Iterator[RawTable]:
    """A batch of data rows for each consecutive piece of a grid."""
    grid = next(grids, None)
    if grid is None or grid.is_empty():
        raise InputError(f"{source} is empty.")
    top = [[(cell or "").strip() for cell in row] for row in grid.head(TOP_ROWS + (header_row or 0)).rows()]
    header = header_row - 1 if header_row else find_header(top)
    if header >= len(top) or not any(top[header]):
        raise InputError(f"{source} has no column names in row {header + 1}.")
    names = distinct_names(top[header])
    units = _units(top[header + 1 :])
    notes = [f"{source}: the column names are in row {header + 1}; the rows above were skipped."] if header else []
    if units is not None:
        notes.append(f"{source}: row {header + 2} was read as units, not as a patient.")
    declared = {name: Declared(unit=unit) for name, unit in zip(names, units or [], strict=False) if unit}
    table = RawTable(source, {}, pl.Series(), declared, tuple(notes), header + 1)
    skip, first_line = header + 1 + (units is not None), 1
    while grid is not None:
        following = next(grids, None)
        rows = _data_rows(grid.with_row_index(_LINE, first_line).slice(skip), top[header])
        if following is None:
            rows, footer = _without_footer(rows)
            table = replace(table, notes=(*table.notes, *(f"{source}: {note}" for note in footer)))
        yield replace(table, columns=_named(rows, names, top[header], source), lines=rows[_LINE])
        grid, skip, first_line = following, 0, first_line + grid.height


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _units(rows: list[list[str]]) -> list[str] | None:
    """The first row, if it has words above columns of numbers and nothing that a patient's row has."""
    if len(rows) < 2 or not any(rows[0]) or _has_number(rows[0]):
        return None
    if set(rows[0]) <= {"", "-"}:
        return []
    above_numbers, above_words = [], []
    for cell, *below in zip(*rows, strict=True):
        if cell in MISSING or cell.lower() in MISSING_AMONG_NUMBERS:
            continue
        filled = [each for each in below if each not in MISSING]
        if cell in filled:
            return None
        numeric = filled and all(_NUMBER.fullmatch(each) for each in filled)
        (above_numbers if numeric else above_words).append(cell)
    if above_numbers and (not above_words or len(set(above_numbers)) > len(above_words)):
        return ["" if cell in MISSING else cell.strip("()[]") for cell in rows[0]]
    return None


def _data_rows(grid: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    """Without empty rows, and without the header where files that were pasted together repeat it."""
    empty = repeats = grid
    for column, name in zip(grid.columns[1:], header, strict=True):
        if empty.height:
            empty = empty.filter(pl.col(column).is_null() | (pl.col(column).str.strip_chars() == ""))
        if repeats.height:
            repeats = repeats.filter(pl.col(column).fill_null("").str.strip_chars() == name)
    if not empty.height and not repeats.height:
        return grid
    return grid.filter(~pl.col(_LINE).is_in([*empty[_LINE], *repeats[_LINE]]))


def _without_footer(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    notes: list[str] = []
    while rows.height > 1 and len(notes) < 10 and (what := _footer(rows)):
        notes.append(f"row {rows[_LINE][-1]} was read as {what}, not as a patient.")
        rows = rows.head(-1)
    return rows, notes


def _footer(rows: pl.DataFrame) -> str | None:
    last = {name: cell.strip() for name, cell in rows.drop(_LINE).row(-1, named=True).items() if cell and cell.strip()}
    column = next(iter(last))
    words = last.pop(column)
    above = rows.head(-1)
    if _TOTAL.fullmatch(words) and all(_NUMBER.fullmatch(cell) for cell in last.values()):
        # "Total" may also be a kind of operation. Sums leave blank the columns of words, or exceed every value.
        if not (above[column].str.strip_chars() == words).any() and _holds_sums(above, last, column):
            return "totals"
    elif not last and rows.width > 3:
        is_sentence = " " in words and not above[column].str.strip_chars().str.contains(" ", literal=True).any()
        if is_sentence or words.startswith("```"):
            return "a footnote"
    return None


def _holds_sums(above: pl.DataFrame, numbers: dict[str, str], column: str) -> bool:
    if above[column].cast(pl.Float64, strict=False).count() == above[column].count():
        return True
    for name, cell in numbers.items():
        values = pl.concat([above[name], pl.Series([cell])]).cast(pl.Float64, strict=False).to_numpy()
        if above.height > 2 and values[-1] > 2 * values[:-1][values[:-1] > 0].max(initial=1):
            return True
    return False


def _named(rows: pl.DataFrame, names: list[str], header: list[str], source: str) -> dict[str, pl.Series]:
    last_named = max(place for place, cell in enumerate(header) if cell)
    columns = {}
    for place, cells in enumerate(rows.get_columns()[1:]):
        if place <= last_named:
            columns[names[place]] = cells
        elif cells.count() and (filled := cells.str.strip_chars() != "").any():
            row = filled.arg_true()[0]
            raise InputError(
                f"{source}, row {rows[_LINE][row]}: {quoted(cells[row])} lies beyond the last named column. "
                "Name its column, or put quotes around any cell in that row that contains the separator."
            )
    return columns
