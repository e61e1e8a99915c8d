"""Opens any table that a user brings, whole or in batches."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from rarecast.errors import InputError, nearest
from rarecast.spec.reading import Reading
from rarecast.tables.frames import from_frame
from rarecast.tables.layout import GridFacts, tables_in
from rarecast.tables.raw import BATCH_ROWS, RawTable, check_shape
from rarecast.tables.text_file import check_text_size, text_grids

__all__ = ["Data", "read_batches", "read_table"]

Data = Any
"""A file's path, or a polars or pandas frame."""

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_LABELLED = {".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"}
_BATCHES_BEFORE_SIZE_CHECK = 3  # a small file is not worth a second pass


def read_table(data: Data, reading: Reading, wanted: Sequence[str] = (), *, any_sheet: bool = False) -> RawTable:
    """The whole table. `wanted` are column names or conditions, which tell a workbook's sheets apart."""
    batches = list(_read(data, reading, wanted, GridFacts(), any_sheet=any_sheet, whole=True))
    table = batches[-1]
    if len(batches) > 1:
        columns = {name: pl.concat([batch.columns[name] for batch in batches]) for name in table.columns}
        table = replace(table, columns=columns, lines=pl.concat([batch.lines for batch in batches]))
    check_shape(table.source, table.height, len(table.columns))
    unnamed = [name for name, declared in table.declared.items() if declared.unnamed]
    spacers = [name for name in unnamed if not (table.columns[name].str.strip_chars() != "").any()]
    return replace(table, columns={name: cells for name, cells in table.columns.items() if name not in spacers})


def read_batches(
    data: Data,
    reading: Reading,
    wanted: Sequence[str] = (),
    numbers: Sequence[str] = (),
    identifiers: Sequence[str] | None = None,
) -> Iterator[RawTable]:
    """At least one batch. Text and Parquet files of any length take bounded memory.

    The columns in `numbers` may come as numbers instead of as text, which is faster. Given `identifiers`, a table
    that has none of them keeps its rows of blank cells.
    """
    return _read(
        data, reading, wanted, GridFacts(identifiers=identifiers), any_sheet=True, whole=False, numbers=numbers
    )


def _read(
    data: Data,
    reading: Reading,
    wanted: Sequence[str],
    facts: GridFacts,
    *,
    any_sheet: bool,
    whole: bool,
    numbers: Sequence[str] = (),
) -> Iterator[RawTable]:
    if not isinstance(data, str | os.PathLike):
        yield from_frame(data, "The table")
        return
    path = Path(data).expanduser()
    try:
        magic = _first_bytes(path)
        suffix = path.suffix.lower()
        if magic == b"PAR1":
            yield from _parquet(path, whole)
        elif magic == b"\xd0\xcf\x11\xe0" or (magic == b"PK\x03\x04" and suffix in _WORKBOOKS):
            from rarecast.tables.workbook import read_workbook

            yield read_workbook(path, reading, wanted, facts, any_sheet=any_sheet)
        elif suffix in _LABELLED:
            from rarecast.tables.labelled import read_labelled

            yield read_labelled(path, reading)
        else:  # also the text that some systems export under the name .xls
            yield from _text(path, reading, facts, whole, numbers)
    except UnicodeError as error:
        raise InputError(f"{path.name} mixes encodings. Save it as CSV UTF-8, or set `encoding`.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition("\n")[0]
        raise InputError(f"{path} cannot be read: {reason}. Check the file, or export it again.") from error


def _first_bytes(path: Path) -> bytes:
    if not path.exists():
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = nearest(path.name, beside)
        raise InputError(f"There is no file {path}. {hint if hint.endswith('?') else 'Check its name and folder.'}")
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the table's own file.")
    with path.open("rb") as stream:
        if not (magic := stream.read(4)):
            raise InputError(f"{path.name} is empty.")
    return magic


def _parquet(path: Path, whole: bool) -> Iterator[RawTable]:
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    rows = scan.select(pl.len()).collect().item()
    check_shape(path.name, rows if whole else 0, len(scan.collect_schema()))
    step = max(rows, 1) if whole else 2 * BATCH_ROWS
    for start in range(0, max(rows, 1), step):
        yield from_frame(scan.slice(start, step).collect(), path.name, start + 1)


def _text(path: Path, reading: Reading, facts: GridFacts, whole: bool, numbers: Sequence[str]) -> Iterator[RawTable]:
    for count, batch in enumerate(
        tables_in(text_grids(path, reading, facts), path.name, reading.header_row, facts, numbers)
    ):
        if whole and count == _BATCHES_BEFORE_SIZE_CHECK:
            check_text_size(path, len(batch.columns))
        yield batch
