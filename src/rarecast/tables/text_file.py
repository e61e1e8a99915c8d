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
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import polars as pl
from charset_normalizer import from_bytes

from rarecast.errors import InputError
from rarecast.spec.columns import Reading
from rarecast.tables.layout import TOP_ROWS
from rarecast.tables.raw import check_bytes, check_shape

__all__ = ["check_text_size", "text_grids"]

BLOCK_BYTES = 16_000_000
_MAX_ROW_BYTES = 1_000_000
_SLOW_BATCH_CELLS = 1_000_000
_SEPARATORS = "\t;|,"  # a comma is the likeliest to be inside cells, so it loses a tie


def text_grids(path: Path, reading: Reading, notes: list[str]) -> Iterator[pl.DataFrame]:
    """Rows as they stand in the file, titles and empty ones too. `notes` receives what the reader should know."""
    blocks = _text_blocks(path, reading.encoding, notes)
    first = next(blocks, "")
    if not first.strip():
        return
    top = first[:_MAX_ROW_BYTES].split("\n")[: TOP_ROWS + (reading.header_row or 0)]
    told = re.fullmatch(r'"?sep=(.)"?\W*', top[0])
    separator = reading.separator or (told[1] if told else _find_separator(top))
    width = max(map(len, _top_rows(top, separator))) + 1  # the spare column shows a row with too many cells
    check_shape(path.name, 0, width - 1)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    rows_before = 0
    for block in (remaining := chain([first], blocks)):
        if block.count('"') % 2:  # the block may end inside a quoted cell
            block += next(remaining, "")
        if (grid := _regular_grid(block, separator, schema)) is None:
            yield from _irregular_grids(chain([block], remaining), separator, schema, path.name, rows_before)
            return
        rows_before += grid.height
        yield grid


def check_text_size(path: Path, columns: int) -> None:
    """Refuses a file past the limits without holding any of it."""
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


def _text_blocks(path: Path, encoding: str | None, notes: list[str]) -> Iterator[str]:
    """Whole lines of text, each ended by a line feed whatever the file uses."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    decoder, rest = None, ""
    with _open(path) as stream:
        while block := stream.read(BLOCK_BYTES) + stream.readline(_MAX_ROW_BYTES):
            if decoder is None and not block.isascii():
                decoder = codecs.getincrementaldecoder(_encoding(block, encoding, path.name, notes))()
            text = rest + line_ends.decode(decoder.decode(block) if decoder else block.decode("ascii"))
            cut = text.rfind("\n") + 1 if len(block) >= BLOCK_BYTES else len(text)
            text, rest = text[:cut], text[cut:]
            if len(rest) > _MAX_ROW_BYTES or "\x00\x00\x00" in text[:1000]:
                raise InputError(f"{path.name} is not a table of text with rows under 1 MB. Save it as CSV or .xlsx.")
            yield text.removeprefix("\ufeff")
    if rest:
        yield rest


def _encoding(block: bytes, given: str | None, source: str, notes: list[str]) -> str:
    try:
        legacy = codecs.lookup(given or "cp1252").name
    except LookupError as error:
        raise InputError(f'`encoding`: "{given}" is not known. Examples are "cp1251" and "shift_jis".') from error
    whole_letters = block[:-1] if len(block) % 2 and block.endswith(b"\n") else block  # UTF-16 takes bytes in pairs
    best = from_bytes(whole_letters, cp_isolation=["utf_8", "utf_16", legacy], threshold=10).best()
    if best is None:
        raise InputError(f"{source} is neither Unicode nor {legacy} text. Save it as CSV UTF-8, or set `encoding`.")
    if not given and not best.encoding.startswith("utf"):
        notes.append(
            f"{source} is not Unicode and was read as Western European. If letters look wrong, set `encoding`."
        )
    return best.encoding


def _top_rows(top: list[str], separator: str) -> list[list[str]]:
    lines = (line[: csv.field_size_limit() // 2] + "\n" for line in top)
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        pass  # a quote that never closes; reading the rows reports it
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


def _regular_grid(block: str, separator: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame | None:
    """The rows by polars' fast reader, if they are quoted as the standard says and none is too long."""
    if separator == " " or not separator.isascii():
        return None
    if '"' in block:
        mark = f"\\x{ord(separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)'
        if not pl.Series([block]).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z").item():
            return None
    # polars takes the width from the first row and skips empty rows before it, so it is given a full one.
    full_row = separator.join(schema) + "\n"
    try:
        return pl.read_csv((full_row + block).encode(), separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None


def _irregular_grids(
    blocks: Iterator[str], separator: str, schema: dict[str, type[pl.String]], source: str, rows_before: int
) -> Iterator[pl.DataFrame]:
    """The rows by Python's reader, which takes inch marks, and spaces before a quote."""
    lines = (line for block in blocks for line in io.StringIO(block))
    width = len(schema)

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
                "or is longer than 130,000 characters. Correct that cell."
            ) from error

    every_row = rows()
    while batch := list(islice(every_row, max(_SLOW_BATCH_CELLS // width, 2000))):
        yield pl.DataFrame(batch, schema=schema, orient="row")
