"""What a sheet holds besides values, which fastexcel does not give: its merged cells and its rows of formulas."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from rarecast.tables.merged import Merged

__all__ = ["SheetMarks", "column_number", "sheet_marks"]

_BLOCK_BYTES = 4_000_000
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})["']""")
# A cell's formula over rows of its own column, or the total of an Excel table.
_COLUMN_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*><f[^>]*>[^<]*?(?:SUBTOTAL\(|\(\$?\1\$?\d+:\$?\1\$?(\d{1,7}))'
)
_CELL = re.compile(rb"<c ([^>]*[^/])>(.*?)</c>", re.DOTALL)
_MOST_LABELS = 2
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class SheetMarks:
    merged: list[Merged] = field(default_factory=list)
    formula_rows: list[int] = field(default_factory=list)  # from 1; they sum up rows above and hold no typed number


def column_number(letters: bytes) -> int:
    """Convert a spreadsheet's column letters to a number: A is 1, and AA is 27."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def sheet_marks(path: Path, sheet: str) -> SheetMarks:
    """Read a sheet's merged cells and, from an .xlsx file, its rows of formulas."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if "content.xml" in archive.namelist():
                return SheetMarks(list(_merged_in_ods(archive, sheet)))
            if "xl/workbook.xml" in archive.namelist():  # scanning is many times quicker than loading it again
                return _marks_in_xlsx(archive, _part_of(archive, sheet))
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        ranges = book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges
    except CalamineError as error:
        raise ValueError("the merged cells cannot be read") from error
    return SheetMarks([Merged(*first, *last) for first, last in ranges])


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str:
    """Find the name of the sheet's file within the workbook."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    ids = [value for each in sheets if each.get("name") == sheet for key, value in each.items() if key.endswith("}id")]
    (target,) = (link.attrib["Target"] for link in links if link.get("Id") in ids)
    part = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
    return {name.lower(): name for name in archive.namelist()}[part.lower()]


def _marks_in_xlsx(archive: zipfile.ZipFile, part: str) -> SheetMarks:
    marks, rest = SheetMarks(), b""
    with archive.open(part) as stream:
        while block := stream.read(_BLOCK_BYTES):
            rows, end, rest = (rest + block).rpartition(b"row>")  # merged cells are listed after the last row
            if b"</f>" in rows:
                marks.formula_rows += _formula_rows(rows + end)
    for left, top, right, bottom in _MERGED.findall(rest):
        marks.merged.append(Merged(int(top) - 1, column_number(left) - 1, int(bottom) - 1, column_number(right) - 1))
    return marks


def _formula_rows(xml: bytes) -> list[int]:
    """Find the rows with a formula over the rows above and, unlike a patient's, nothing typed but a label or two."""
    places = {
        int(found[2]): found.start()
        for found in _COLUMN_FORMULA.finditer(xml)
        if found[3] is None or int(found[3]) < int(found[2])
    }
    lines = []
    for line, place in places.items():
        cells = _CELL.findall(xml[xml.rfind(b"<row", 0, place) : xml.find(b"</row>", place)])
        typed = [kind for kind, content in cells if content and b"<f" not in content]
        if len(typed) <= _MOST_LABELS and all(re.search(rb't="(s|str|inlineStr)"', kind) for kind in typed):
            lines.append(line)
    return lines


def _merged_in_ods(archive: zipfile.ZipFile, sheet: str) -> Iterator[Merged]:
    """Read the merged cells of an .ods sheet, which no library gives. Each is two attributes of its first cell."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{what}", 1))

    row, is_chosen = 0, False
    with archive.open("content.xml") as stream:
        for event, element in ElementTree.iterparse(stream, ("start", "end")):
            if event == "start" and element.tag == f"{_ODS_TABLE}table":
                row, is_chosen = 0, element.get(f"{_ODS_TABLE}name") == sheet
            elif event == "end" and element.tag == f"{_ODS_TABLE}table-row":
                column = 0
                for cell in element if is_chosen else ():
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height * width > 1:
                        yield Merged(row, column, row + height - 1, column + width - 1)
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
                element.clear()
