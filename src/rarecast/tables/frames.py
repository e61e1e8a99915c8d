"""polars and pandas frames as raw tables. The caller's frame is never changed."""

from typing import Any

import polars as pl

from rarecast.errors import InputError
from rarecast.tables.raw import Declared, RawTable, distinct_names

__all__ = ["from_frame", "plain_series", "row_numbers"]


def from_frame(frame: Any, source: str, first_row: int = 1) -> RawTable:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        typed = [(cells.name, cells, _declared_by_polars(cells)) for cells in frame]
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()  # a named index is usually the patient's ID
        typed = [(str(name), _from_pandas(cells), _declared_by_pandas(cells)) for name, cells in frame.items()]
    else:
        raise InputError(f"The data must be a file's path, or a polars or pandas frame, not {type(frame).__name__}.")
    names = distinct_names([name for name, _, _ in typed])
    columns = {name: plain_series(cells) for name, (_, cells, _) in zip(names, typed, strict=True)}
    declared = {name: about for name, (_, _, about) in zip(names, typed, strict=True)}
    return RawTable(source, columns, row_numbers(len(frame), first_row), declared)


def row_numbers(count: int, first: int = 1) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


def plain_series(cells: pl.Series) -> pl.Series:
    """Convert a column to text, numbers, true and false, or dates without a time zone. A duration is in days."""
    cells, kind = cells.alias(""), cells.dtype  # polars would take a name such as "^a$" for a pattern
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if kind in (pl.Date, pl.Datetime):
        return cells.cast(pl.Datetime("us"))
    if kind == pl.Duration:
        return cells.dt.total_milliseconds() / 86_400_000
    if kind.is_decimal():
        return cells.cast(pl.String)
    if kind.is_numeric() or kind in (pl.String, pl.Boolean):
        return cells
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def _declared_by_polars(cells: pl.Series) -> Declared:
    if isinstance(cells.dtype, pl.Enum):
        return Declared(category=True, levels=tuple(cells.dtype.categories))
    return Declared(category=cells.dtype == pl.Categorical)


def _declared_by_pandas(cells: Any) -> Declared:
    if cells.dtype.name != "category":
        return Declared()
    return Declared(category=True, levels=tuple(map(str, cells.cat.categories)), ordered=bool(cells.cat.ordered))


def _from_pandas(cells: Any) -> pl.Series:
    """Convert a pandas column by way of numpy, since polars' own conversion needs pyarrow."""
    if getattr(cells.dtype, "tz", None):
        cells = cells.dt.tz_convert(None)
    if cells.dtype.kind in "Mm" and cells.to_numpy().dtype.kind in "Mm":
        return pl.Series(cells.to_numpy().astype("datetime64[us]" if cells.dtype.kind == "M" else "timedelta64[us]"))
    # Where pandas would turn whole numbers into floats to hold their blanks, they go by way of text.
    if cells.dtype.kind in "iufb" and (values := cells.to_numpy()).dtype.kind == cells.dtype.kind:
        return pl.Series(values.copy(), nan_to_null=True)
    try:
        codes, distinct = cells.factorize()
    except TypeError:  # cells that hold lists
        codes, distinct = cells.astype(str).factorize()
    return pl.Series([*map(str, distinct), None], dtype=pl.String).gather(codes % (len(distinct) + 1))
