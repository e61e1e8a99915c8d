"""Finds the table in a grid of text: its header, and the titles, units, totals and empty rows around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from rarecast.errors import InputError
from rarecast.tables.raw import Declared, RawTable, distinct_names
from rarecast.tables.words import MISSING, MISSING_AMONG_NUMBERS, find_name, quoted

__all__ = ["TOP_ROWS", "GridFacts", "find_header", "tables_in"]

TOP_ROWS = 60
_LINE = "line"
_KEPT_EMPTY = "a row of blank cells was read as a patient with nothing measured, so that the others keep their places."
_NUMBER = re.compile(r"[<>≤≥=(+−$€£ -]*[\d.,]*\d[\d.,/:' \xa0-]*([eE][+-]?\d+)?[)%]?")
_TOTAL = re.compile(r"(grand )?(totals?|sum)\W*", re.IGNORECASE)


@dataclass
class GridFacts:
    """What the reader of a text file saw that its grid, in which every row is as long, no longer shows."""

    notes: list[str] = field(default_factory=list)
    top_widths: list[int] = field(default_factory=list)  # the cells in each of the first rows
    short_rows: list[int] = field(default_factory=list)  # rows with fewer cells than most
    numbers: set[str] = field(default_factory=set)  # the grid's columns whose text the caller does not need
    # When each row is owed an answer: the columns that would name it. Without one, rows are known by their place.
    identifiers: Sequence[str] | None = None


def find_header(top: list[list[str]]) -> int:
    """The index of the first row with about as many different words as any row has."""
    words = [len({cell for cell in row if cell and not _NUMBER.fullmatch(cell)}) for row in top]
    header = next(index for index, count in enumerate(words) if count >= 0.75 * max(words))
    below = top[header + 1 : header + 3]
    names_follow = len(below) == 2 and words[header + 1] > words[header] and all(below[0][: words[header + 1]])
    if names_follow and not _has_number(below[0]) and _has_number(below[1]):
        return header + 1  # this row only names groups of columns
    return header


def tables_in(
    grids: Iterator[pl.DataFrame], source: str, header_row: int | None, facts: GridFacts, numbers: Sequence[str] = ()
) -> Iterator[RawTable]:
    """A batch of data rows for each consecutive piece of a grid."""
    first = next(grids, None)
    if first is None or first.is_empty():
        raise InputError(f"{source} is empty.")
    top = [[(cell or "").strip() for cell in row] for row in first.head(TOP_ROWS + (header_row or 0)).rows()]
    header = header_row - 1 if header_row else find_header(top)
    if header >= len(top) or not any(top[header]):
        raise InputError(f"{source} has no column names in row {header + 1}.")
    names = distinct_names(top[header][: facts.top_widths[header] if header < len(facts.top_widths) else None])
    facts.numbers |= {first.columns[names.index(found)] for name in numbers if (found := find_name(name, names))}
    units = _units(top[header + 1 :])
    if header:
        facts.notes.append(f"the column names are in row {header + 1}; the rows above were skipped.")
    if units is not None:
        facts.notes.append(f"row {header + 2} was read as units, not as a patient.")
    declared = {name: Declared(unit=unit) for name, unit in zip(names, units or [], strict=False) if unit}
    declared |= {name: Declared(unnamed=True) for name, cell in zip(names, top[header], strict=False) if not cell}
    skip, first_line = header + 1 + (units is not None), 1
    rows_seen, last_line, short = 0, skip, []
    by_place = facts.identifiers is not None and not any(find_name(name, names) for name in facts.identifiers)
    grid: pl.DataFrame | None = first
    del first
    while grid is not None:
        following = next(grids, None)
        numbered = grid.with_row_index(_LINE, first_line).slice(skip)
        rows = _data_rows(numbered, top[header])
        if following is None:
            rows = _without_footer(rows, facts.notes)
        if by_place and rows.height < numbered.height:
            rows = _with_empty_rows(numbered, rows, facts, is_cut=following is None and len(names) > 1)
        short += rows[_LINE].filter(rows[_LINE].is_in(facts.short_rows)).to_list()
        rows_seen, last_line = rows_seen + rows.height, rows[_LINE][-1] if rows.height else last_line
        if following is None:
            facts.notes += _closing_notes(last_line - rows_seen - header - 1 - (units is not None), short)
        notes = tuple(f"{source}: {note}" for note in facts.notes)
        yield RawTable(source, _named(rows, names, source), rows[_LINE], declared, notes, header + 1)
        skip, first_line = 0, first_line + grid.height
        grid = following


def _closing_notes(skipped: int, short: list[int]) -> Iterator[str]:
    if skipped:
        yield f"rows that are empty or repeat the column names were skipped ({skipped:,})."
    if short:
        yield (
            f"row {short[0]} has fewer cells than the others ({len(short):,} such in all), so its last columns "
            "were read as blank. Check that no cell has moved."
        )


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _units(rows: list[list[str]]) -> list[str] | None:
    """The first row, if it has words above columns of numbers and nothing that a patient's row has."""
    if len(rows) < 2 or not any(rows[0]) or _has_number(rows[0]):
        return None
    if set(rows[0]) <= {"", "-"}:
        return []
    above_numbers: list[str] = []
    above_words: list[str] = []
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
    dropped = pl.concat([_rows_like(grid, [""] * len(header)), _rows_like(grid, header)])
    return grid.filter(~pl.col(_LINE).is_in(dropped.implode())) if len(dropped) else grid


def _with_empty_rows(grid: pl.DataFrame, rows: pl.DataFrame, facts: GridFacts, *, is_cut: bool) -> pl.DataFrame:
    """A row of blank cells is a patient with nothing measured. With `is_cut`, the table ends at its last value."""
    empty = _rows_like(grid, [""] * (grid.width - 1))
    empty = empty.filter(~empty.is_in(facts.short_rows))  # a bare line break has no cells
    if is_cut:
        empty = empty.filter(empty < (rows[_LINE][-1] if rows.height else 0))
    if len(empty) and _KEPT_EMPTY not in facts.notes:
        facts.notes.append(_KEPT_EMPTY)
    return grid.filter(pl.col(_LINE).is_in(pl.concat([rows[_LINE], empty]).implode()))


def _rows_like(grid: pl.DataFrame, texts: list[str]) -> pl.Series:
    rows = None  # every row
    for cells, text in zip(grid.get_columns()[1:], texts, strict=True):
        cells = cells if rows is None else cells.gather(rows)
        if cells.dtype == pl.String:
            alike = cells.fill_null("").str.strip_chars() == text
        else:
            alike = cells.is_null() & (text == "")
        rows = alike.arg_true() if rows is None else rows.filter(alike)
        if rows.is_empty():
            break
    return grid[_LINE].gather(rows if rows is not None else [])


def _without_footer(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    for _ in range(10):
        if rows.height < 2 or not (what := _footer(rows.tail(5000).cast(pl.String))):
            break
        notes.append(f"row {rows[_LINE][-1]} was read as {what}, not as a patient.")
        rows = rows.head(-1)
    return rows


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


def _named(rows: pl.DataFrame, names: list[str], source: str) -> dict[str, pl.Series]:
    columns = {}
    for place, cells in enumerate(rows.get_columns()[1:]):
        if place < len(names):
            columns[names[place]] = cells
        elif cells.count() and (filled := cells.str.strip_chars() != "").any():
            row = filled.arg_true()[0]
            raise InputError(
                f"{source}, row {rows[_LINE][row]}: {quoted(cells[row])} lies beyond the last named column. "
                "Name its column, or put quotes around any cell in that row that contains the separator."
            )
    return columns
