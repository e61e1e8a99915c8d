"""A delimited text file, compressed or not, as consecutive grids of text."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from rarecast.errors import InputError
from rarecast.spec.reading import Reading
from rarecast.tables.find_table import TOP_ROWS, GridFacts
from rarecast.tables.raw import check_bytes, check_shape

__all__ = ["check_text_size", "encoding_of", "text_grids"]

BLOCK_BYTES = 12_000_000
_FIRST_BLOCK_BYTES = 2_000_000
_MAX_ROW_BYTES = 1_000_000
_MAX_BLOCK_CELLS = 40_000_000  # more than two blocks of full rows can hold
_SLOW_BATCH_CELLS = 1_000_000
_SEPARATORS = "\t;|,"  # a comma is the likeliest to be inside cells, so it loses a tie
_QUOTED = re.compile(rf'(?<![^\n{_SEPARATORS}])"[^"]*(?:""[^"]*)*"(?![^\n{_SEPARATORS}])')
_ROW = re.compile(rf'((?:{_QUOTED.pattern}|[^\n"]+|")*)\n?')
_LONG_CELL = 1000


def text_grids(path: Path, reading: Reading, facts: GridFacts) -> Iterator[pl.DataFrame]:
    """Yield the rows as they stand in the file, titles and empty ones too. `facts` is filled in on the way."""
    blocks = _whole_rows(_utf8_blocks(path, reading.encoding, facts))
    first = next(blocks, b"")
    if not first.strip():
        return
    top = _top_lines(first.decode(), TOP_ROWS + (reading.header_row or 0))
    told = re.fullmatch(r'"?sep=(.)"?\W*', top[0])
    separator = reading.separator or (told[1] if told else _find_separator(top))
    facts.top_widths = [len(row) for row in _top_rows(top, separator)]
    usual = max(filter(None, facts.top_widths), key=facts.top_widths.count, default=1)
    check_shape(path.name, 0, max(facts.top_widths))
    names = [str(place) for place in range(max(facts.top_widths) + 1)]  # the spare shows a row with too many cells
    rows_before = 0
    for block in (remaining := chain([first], blocks)):
        if block.count(b"\n") * len(names) > _MAX_BLOCK_CELLS:
            raise InputError(f"{path.name} has millions of rows that are empty or cut short. Export it again.")
        if (grid := _regular_grid(block, separator, names, facts.numbers)) is None:
            yield from _irregular_grids(chain([block], remaining), separator, names, path.name, rows_before)
            return
        if grid[:, usual - 1].has_nulls() and block.count(separator.encode()) != grid.height * (usual - 1):
            facts.short_rows += (_short_rows(block, separator, usual) + rows_before + 1).to_list()
        rows_before += grid.height
        yield grid


def check_text_size(path: Path, columns: int) -> None:
    """Refuse a file that is over the size limits, without loading it into memory."""
    size = rows = 0
    check_bytes(path.name, path.stat().st_size)
    with _open(path) as stream:
        while block := stream.read(BLOCK_BYTES):
            size, rows = size + len(block), rows + block.count(b"\n")
            check_bytes(path.name, size)
            check_shape(path.name, rows - 1, columns)


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(path))
    if re.match(rb"BZh\d1A", magic):
        return bz2.open(path)
    if magic == b"\xfd7zXZ\x00":
        return lzma.open(path)
    if magic.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise InputError(f"{path.name} holds {len(names)} files. Unpack it and name the table.")
            return archive.open(names[0])
    return path.open("rb")


def _utf8_blocks(path: Path, encoding: str | None, facts: GridFacts) -> Iterator[bytes]:
    """Yield the file as UTF-8 in whole lines, each ended by a line feed whatever the file uses."""
    decoder, rest, size = None, b"", _FIRST_BLOCK_BYTES
    with _open(path) as stream:
        while block := stream.read(size) + stream.readline(_MAX_ROW_BYTES):
            is_last, size = len(block) < size, BLOCK_BYTES
            if decoder is None and not block.isascii():
                facts.encoding = _encoding(block, encoding, path.name, facts.notes)
                decoder = codecs.getincrementaldecoder(facts.encoding)()
            text = rest + (decoder.decode(block).encode() if decoder else block)
            cut = len(text) if is_last else text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
            text, rest = text[:cut].removeprefix(codecs.BOM_UTF8), text[cut:]
            if len(rest) > _MAX_ROW_BYTES or b"\x00\x00\x00" in text[:1000]:
                raise InputError(f"{path.name} is not a table of text with rows under 1 MB. Save it as CSV or .xlsx.")
            yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    if rest:
        yield rest.rstrip(b"\r")


def _whole_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Move the start of a row to the next block, where a block ends at a line break inside a quoted cell."""
    rest = b""
    for lines in blocks:
        block = rest + lines
        cut, is_inside = len(block), b'"' in block and block.count(b'"') % 2 == 1
        while is_inside:
            start = block.rfind(b"\n", 0, block.rfind(b'"', 0, cut)) + 1
            cut, is_inside = start, block.count(b'"', start, cut) % 2 == 0
        if len(block) - cut > _MAX_ROW_BYTES:  # more likely an inch mark than so long a cell
            cut = len(block)
        rest = block[cut:]
        if cut:
            yield block[:cut]
    if rest:
        yield rest


def _top_lines(text: str, rows: int) -> list[str]:
    """Give the first rows, each on one line and without its quoted notes, whose commas could pass for separators."""

    def shortened(cell: re.Match[str]) -> str:
        return '"…"' if "\n" in cell[0] or len(cell[0]) > _LONG_CELL else cell[0]

    return [_QUOTED.sub(shortened, row[1]) for row in islice(_ROW.finditer(text), rows)]


def encoding_of(content: bytes, legacy: str = "cp1252") -> str | None:
    """Detect whether bytes are UTF-8, UTF-16 or `legacy`, preferring Unicode. None if they are none of these."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", legacy], threshold=10)
    # The library's own first choice can read a lone UTF-8 "±" as two legacy letters.
    return min((each.encoding for each in matches), key=lambda name: not name.startswith("utf"), default=None)


def _encoding(block: bytes, given: str | None, source: str, notes: list[str]) -> str:
    try:
        legacy = codecs.lookup(given or "cp1252").name
    except LookupError as error:
        raise InputError(
            f'`encoding`: "{given}" is not known. Examples are "cp1251" and "shift_jis".', setting="encoding"
        ) from error
    whole_letters = block[:-1] if len(block) % 2 and block.endswith(b"\n") else block  # UTF-16 takes bytes in pairs
    if (found := encoding_of(whole_letters, legacy)) is None:
        raise InputError(
            f"{source} is neither Unicode nor {legacy} text. Save it as CSV UTF-8, or set `encoding`.",
            setting="encoding",
        )
    if not given and not found.startswith("utf"):
        notes.append("it is not Unicode, and was read as Western European. If letters look wrong, set `encoding`.")
    return found


def _top_rows(top: list[str], separator: str) -> list[list[str]]:
    lines = (line[: csv.field_size_limit() // 2] + "\n" for line in top)
    rows: list[list[str]] = []
    with suppress(csv.Error):  # a quote that never closes; reading the rows reports it
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows or [[]]


def _find_separator(top: list[str]) -> str:
    def regularity(separator: str) -> float:
        widths = Counter(len(row) for row in _top_rows(top, separator) if row)
        width, rows = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        split = widths.total() - widths[1]
        return rows / widths.total() if width > 1 and (split > 1 or widths.total() == 1) else 0

    best = max(_SEPARATORS, key=regularity)
    if regularity(best):
        return best
    return " " if regularity(" ") > 0.9 else ","


def _regular_grid(block: bytes, separator: str, names: list[str], numbers: set[str]) -> pl.DataFrame | None:
    """Read the rows with polars' fast reader. None if their quoting is not standard or a row is too long.

    The columns in `numbers` are read straight to floats, at half the cost. One that holds text is removed from the set.
    """
    if separator == " " or not separator.isascii():
        return None
    if b'"' in block:
        mark = f"\\x{ord(separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)'
        if not pl.Series([block.decode()]).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z").item():
            return None
    # polars takes the width from the first row and skips empty rows before it, so it is given a full one.
    block = f"{separator.join(names)}\n".encode() + block
    if numbers:
        schema = {name: pl.Float64 if name in numbers else pl.String for name in names}
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(block, separator=separator, schema=schema, null_values=dict.fromkeys(numbers, "NA"))
    try:
        grid = pl.read_csv(block, separator=separator, schema=dict.fromkeys(names, pl.String))
    except pl.exceptions.PolarsError:
        return None
    numbers -= {
        name for name in numbers if (grid[name].cast(pl.Float64, strict=False).is_null() & (grid[name] != "NA")).any()
    }
    return grid


def _short_rows(block: bytes, separator: str, usual: int) -> pl.Series:
    lines = pl.Series([block.decode()]).str.replace_all(r'"[^"]*"', "").str.split("\n").item()
    return (lines.str.count_matches(separator, literal=True) < usual - 1).arg_true()


def _irregular_grids(
    blocks: Iterator[bytes], separator: str, names: list[str], source: str, rows_before: int
) -> Iterator[pl.DataFrame]:
    """Read the rows with Python's reader, which accepts inch marks, and spaces before a quote."""
    lines = (line for block in blocks for line in io.StringIO(block.decode()))
    width, schema = len(names), dict.fromkeys(names, pl.String)

    def rows() -> Iterator[list[str | None]]:
        number = rows_before
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
                number += 1
                if len(row) > width:
                    row[width - 1 :] = [" ".join(row[width - 1 :])]
                yield [cell or None for cell in row] + [None] * (width - len(row))
        except csv.Error as error:
            raise InputError(
                f"{source}, row {number + 1}: a cell opens with a quote mark but does not end with one, "
                "or is longer than 130,000 characters. Correct that cell.",
                row=number + 1,
            ) from error

    every_row = rows()
    while batch := list(islice(every_row, max(_SLOW_BATCH_CELLS // width, 2000))):
        yield pl.DataFrame(batch, schema=schema, orient="row")
