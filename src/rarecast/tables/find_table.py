"""Extracts the column names and patients' rows from a grid (a file's cells as text), and notes what was skipped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from rarecast.errors import InputError
from rarecast.spec.reading import Reading
from rarecast.tables.cells import find_name, quoted
from rarecast.tables.heading import HeaderRows, find_heading
from rarecast.tables.merged import Merged, fill_down
from rarecast.tables.raw import Declared, RawTable, distinct_names
from rarecast.tables.row_likeness import Row
from rarecast.tables.running_figures import RunningFigures
from rarecast.tables.totals import FOOT_ROWS, find_totals, tallied

__all__ = ["TOP_ROWS", "GridFacts", "tables_in", "top_rows", "totals_note"]

TOP_ROWS = 60
_LINE = "line"
_COLUMNS_TALLIED = 12  # while a long table streams by
_KEPT_EMPTY = "a row of blank cells was read as a patient with nothing measured, so that the others keep their places."


@dataclass
class GridFacts:
    """The caller's options for reading a grid, and details of the file's layout that the readers fill in."""

    wanted: Sequence[str] = ()  # column names or conditions
    is_for_model: bool = False  # the wanted names are those of a study's earlier file
    is_scoring: bool = False
    notes: list[str] = field(default_factory=list)
    top_widths: list[int] = field(default_factory=list)  # the cells in each of the first rows
    short_rows: list[int] = field(default_factory=list)  # rows with fewer cells than most
    numbers: set[str] = field(default_factory=set)  # the grid's columns whose text the caller does not need
    # In scoring, the ID columns. A table with none of them keeps its blank rows, so that the scores line up.
    identifiers: Sequence[str] | None = None
    encoding: str | None = None  # of a text file that is not plain ASCII
    merged: list[Merged] = field(default_factory=list)
    formula_rows: list[int] = field(default_factory=list)  # whose formulas sum up the rows above


@dataclass
class _Account:
    """Running counts and row numbers of the rows below the heading that were kept or skipped."""

    last_line: int
    patients: int = 0
    totals: list[int] = field(default_factory=list)
    footnotes: list[int] = field(default_factory=list)
    repeats: int = 0
    short: list[int] = field(default_factory=list)
    tallies: dict[str, RunningFigures] | None = None


def top_rows(grid: pl.DataFrame, header_row: int | None = None) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in grid.head(TOP_ROWS + (header_row or 0)).rows()]


def tables_in(
    grids: Iterator[pl.DataFrame], source: str, reading: Reading, facts: GridFacts, numbers: Sequence[str] = ()
) -> Iterator[RawTable]:
    """Yield a table of data rows for each consecutive piece of a grid, adding to `facts.notes` on the way."""
    grid = next(grids, None)
    if grid is None or grid.is_empty():
        raise InputError(f"{source} is empty.")
    top = top_rows(grid, reading.header_row)
    heading, names = _heading(top, source, reading, facts)
    declared = _declared(heading, names)
    facts.notes += _heading_notes(heading, top, is_told=reading.header_row is not None)
    facts.numbers |= {grid.columns[names.index(found)] for name in numbers if (found := find_name(name, names))}
    if reading.fill_merged:
        grid = fill_down(grid, facts.merged, heading.end, facts.notes)
    repeated = [row for row in top[heading.start : heading.end] if set(row) - {"", "-"}] if reading.skip_labels else []
    by_place = facts.identifiers is not None and not any(find_name(name, names) for name in facts.identifiers)
    account, skip, first_line = _Account(heading.end), heading.end, 1
    while grid is not None:
        following = next(grids, None)
        if following is not None and following.height <= 2 * FOOT_ROWS:  # the table's foot stays in one piece
            grid, following = pl.concat([grid, following], how="vertical_relaxed"), next(grids, None)
        is_last = following is None
        numbered = grid.with_row_index(_LINE, first_line).slice(skip)
        rows = _data_rows(numbered, repeated, account)
        if reading.skip_totals:
            rows = _without_totals(rows, facts, account, is_last=is_last)
        if by_place and rows.height < numbered.height:
            rows = _with_empty_rows(numbered, rows, facts, is_cut=is_last and len(names) > 1)
        account.short += rows[_LINE].filter(rows[_LINE].is_in(facts.short_rows)).to_list()
        account.patients += rows.height
        account.last_line = rows[_LINE][-1] if rows.height else account.last_line
        if is_last:
            facts.notes += _closing_notes(account, heading)
        notes = tuple(f"{source}: {note}" for note in facts.notes)
        header_line = heading.names_end if heading.cells else None
        yield RawTable(source, _named(rows, names, source, header_line), rows[_LINE], declared, notes, header_line)
        skip, first_line = 0, first_line + grid.height
        grid = following


def _heading(top: list[Row], source: str, reading: Reading, facts: GridFacts) -> tuple[HeaderRows, list[str]]:
    told = reading.header_row
    if not any(map(any, top[told - 1 : told] if told else top)):
        raise InputError(
            f"{source} has no column names in row {told or 1}. Set `header_row` to the row that has them.",
            setting="header_row",
        )
    spans = {
        (each.first_row, each.first_column): each.last_column for each in facts.merged if each.first_row < len(top)
    }
    heading = find_heading(top, told, spans, skip_labels=reading.skip_labels)
    if not heading.cells and told is None and facts.is_for_model and facts.wanted:
        first = distinct_names(top[heading.end])
        if all(find_name(name, first) for name in facts.wanted):  # the study's own names look like values
            heading = find_heading(top, heading.end + 1, spans, skip_labels=reading.skip_labels)
    if heading.cells:
        widths = facts.top_widths[heading.start : heading.names_end]
        return heading, distinct_names(heading.cells[: max(widths, default=None)])
    widths = [width for width in facts.top_widths[heading.end :] if width]
    names = distinct_names(["" for _ in range(max(widths, key=widths.count, default=len(top[0])))])
    if told is None and not facts.is_for_model and not any(find_name(name, names) for name in facts.wanted):
        row = heading.end + 1
        raise InputError(
            f"{source} seems to have no header: row {row} looks like the rows below it. Add a row of column names, or "
            f'give --set header_row=0 to call the columns "column 1" to "{names[-1]}". '
            f"If row {row} does hold the names, give --set header_row={row}.",
            setting="header_row",
            row=row,
        )
    return heading, names


def _declared(heading: HeaderRows, names: list[str]) -> dict[str, Declared]:
    units, labels = (dict(zip(names, cells, strict=False)) for cells in (heading.units, heading.labels))
    return {
        name: Declared(label=labels.get(name) or None, unit=units.get(name) or None, unnamed=not cell)
        for name, cell in zip(names, heading.cells, strict=False)
        if labels.get(name) or units.get(name) or not cell
    }


def _heading_notes(heading: HeaderRows, top: list[Row], *, is_told: bool) -> Iterator[str]:
    names = list(range(heading.start + 1, heading.names_end + 1))
    above = f"the {heading.start:,} rows above were" if heading.start > 1 else "the row above was"
    if not heading.cells:
        if not is_told:
            yield 'it has no header, so its columns are called "column 1" and so on. `header_row` overrules this.'
        if any(map(any, top[: heading.start])):
            yield f"the table starts in row {heading.start + 1}; {above} skipped."
    elif heading.start:
        yield f"the column names start in row {heading.start + 1}; {above} skipped. `header_row` overrules this."
    if len(names) > 1:
        example = next((name for name in heading.cells if not any(name in row for row in top)), heading.cells[0])
        yield (
            f"{_rows(names)} joined into one row of names, such as {quoted(example)}. "
            f"`header_row = {names[-1]}` takes that row alone."
        )
    if heading.end > heading.names_end:
        what = " and ".join(word for word, cells in [("labels", heading.labels), ("units", heading.units)] if cells)
        rows = list(range(heading.names_end + 1, heading.end + 1))
        yield f"{_rows(rows)} skipped as {what or 'units'}. `skip_labels = false` undoes this."


def totals_note(lines: list[int], what: str = "totals, averages or the like") -> str:
    return f"{_rows(lines)} skipped as {what}. `skip_totals = false` undoes this."


def _rows(lines: list[int]) -> str:
    """Start a sentence about some rows, as in "2 rows (4, 9) were"."""
    if len(lines) == 1:
        return f"1 row (row {lines[0]}) was"
    return f"{len(lines):,} rows ({', '.join(map(str, lines[:5]))}{', ...' if len(lines) > 5 else ''}) were"


def _closing_notes(account: _Account, heading: HeaderRows) -> Iterator[str]:
    if account.totals:
        yield totals_note(sorted(account.totals))
    if account.footnotes:
        yield totals_note(account.footnotes, "notes under the table")
    if account.repeats:
        yield f"rows that repeat the heading were skipped ({account.repeats:,}). `skip_labels = false` undoes this."
    subtotals = sum(line < account.last_line for line in account.totals)
    if (empty := account.last_line - heading.end - account.patients - account.repeats - subtotals) > 0:
        yield f"empty rows were skipped ({empty:,})."
    if account.short:
        yield (
            f"row {account.short[0]} has fewer cells than the others ({len(account.short):,} such in all), so its "
            "last columns were read as blank. Check that no cell has moved."
        )


def _data_rows(grid: pl.DataFrame, heading: list[Row], account: _Account) -> pl.DataFrame:
    """Drop empty rows and repeats of the header, as in files pasted together. Count the repeats in `account`."""
    repeats = [_rows_like(grid, row) for row in heading]
    account.repeats += sum(map(len, repeats))
    return _without(grid, pl.concat([_rows_like(grid, [""] * (grid.width - 1)), *repeats]).to_list())


def _without(rows: pl.DataFrame, lines: list[int]) -> pl.DataFrame:
    return rows.filter(~pl.col(_LINE).is_in(lines)) if lines else rows


def _without_totals(rows: pl.DataFrame, facts: GridFacts, account: _Account, *, is_last: bool) -> pl.DataFrame:
    if not is_last:
        names = sorted(facts.numbers, key=int) if account.tallies is None else list(account.tallies)
        account.tallies = tallied(account.tallies or {}, rows, names[:_COLUMNS_TALLIED])
        return rows
    formulas = [line for line in facts.formula_rows if line > account.last_line]
    rows = _without(rows, formulas)
    found = find_totals(rows, account.tallies, is_scoring=facts.is_scoring)
    account.totals, account.footnotes = [*formulas, *found.totals], found.footnotes
    return _without(rows, [*found.totals, *found.footnotes])


def _with_empty_rows(grid: pl.DataFrame, rows: pl.DataFrame, facts: GridFacts, *, is_cut: bool) -> pl.DataFrame:
    """Put the grid's blank rows back among `rows`, and note it in `facts`. `is_cut` omits trailing ones."""
    empty = _rows_like(grid, [""] * (grid.width - 1))
    empty = empty.filter(~empty.is_in(facts.short_rows))  # a bare line break has no cells
    if is_cut:
        empty = empty.filter(empty < (rows[_LINE][-1] if rows.height else 0))
    if len(empty) and _KEPT_EMPTY not in facts.notes:
        facts.notes.append(_KEPT_EMPTY)
    return grid.filter(pl.col(_LINE).is_in(pl.concat([rows[_LINE], empty]).implode()))


def _rows_like(grid: pl.DataFrame, texts: Row) -> pl.Series:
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


def _named(rows: pl.DataFrame, names: list[str], source: str, header_line: int | None) -> dict[str, pl.Series]:
    columns = rows.get_columns()[1:]
    for cells in columns[len(names) :]:
        if not cells.count() or (long := (cells.str.strip_chars() != "").arg_true()).is_empty():
            continue
        if header_line and len(long) > max(1, rows.height / 2):
            raise InputError(
                f"{source}, row {header_line}: the header has {len(names)} names, but most rows have more cells. Add "
                "the name that it lacks: R leaves out the first, above its row names. Or, if numbers have decimal "
                "commas, export the table with semicolons between its cells.",
                row=header_line,
            )
        more = f" So does a cell in {len(long) - 1:,} more of the {rows.height:,} rows." if len(long) > 1 else ""
        raise InputError(
            f"{source}, row {rows[_LINE][long[0]]}: {quoted(cells[long[0]])} lies beyond the last named column.{more} "
            "Name its column, or put quotes around any cell in that row that contains the separator.",
            row=rows[_LINE][long[0]],
        )
    return dict(zip(names, columns, strict=False))
