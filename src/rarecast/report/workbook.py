"""A report's tables as a workbook: a sheet each, with unrounded numbers, and text that stays text."""

import io
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import xlsxwriter

from rarecast.report.blocks import Heading, Indented, Report, only_if, printable
from rarecast.report.columns import TableColumn, columns_of

__all__ = ["workbook"]

_UNDATED = datetime(2000, 1, 1)  # the same results give the same file
_FIRST_ROW = 3  # under the caption, the footnote and the header
_STYLES: dict[str, dict[str, Any]] = {
    "bold": {"bold": True},
    "header": {"bold": True, "text_wrap": True, "bottom": 1, "bg_color": "#eef4fa", "valign": "top"},
    "indented": {"indent": 1},
    "share": {"num_format": "0.0%"},
    "whole": {"num_format": "#,##0"},
    "decimal": {"num_format": "#,##0.000"},
    "tiny": {"num_format": "0.0E+00"},
}


def workbook(report: Report, more: Mapping[str, tuple[str, Sequence[TableColumn]]] | None = None) -> bytes:
    """Write the report's tables as an Excel file. `more` adds sheets: by name, a caption and the columns."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": _UNDATED})
        styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        tables = {f"{report.label(each).split()[1]} {each.key}"[:31]: each for each in report.tables}
        tables = dict(sorted(tables.items(), key=lambda named: named[1].supplementary))
        captions = {name: f"{report.label(each)}. {each.caption}" for name, each in tables.items()}
        captions |= {name: caption for name, (caption, _) in (more or {}).items()}
        contents = book.add_worksheet("Contents")
        listing = [TableColumn("Sheet", list(captions)), TableColumn("Table", list(captions.values()))]
        _fill(contents, styles, report.title, "", listing)
        for row, name in enumerate(captions, _FIRST_ROW):
            contents.write_url(row, 0, f"internal:'{name}'!A1", string=name)
        for name, table in tables.items():
            firsts = [row[0] for row in table.cells]
            _fill(book.add_worksheet(name), styles, captions[name], table.footnote, columns_of(table), firsts)
        for name, (caption, columns) in (more or {}).items():
            _fill(book.add_worksheet(name), styles, caption, "", columns)
    return file.getvalue()


def _fill(
    sheet: Any,
    styles: dict[str, Any],
    caption: str,
    note: str,
    columns: Sequence[TableColumn],
    firsts: Sequence[str] = (),
) -> None:
    """Write one table to a sheet. `firsts` are the rows' first cells, whose types mark headings and indents."""
    _write_text(sheet, 0, 0, caption, styles["bold"])
    _write_text(sheet, 1, 0, note, None)
    sheet.freeze_panes(_FIRST_ROW, 1)
    kinds = {Heading: styles["bold"], Indented: styles["indented"]}
    for place, column in enumerate(columns):
        _write_text(sheet, _FIRST_ROW - 1, place, column.name, styles["header"])
        longest = max((len(each) for each in column.values if isinstance(each, str)), default=0)
        sheet.set_column(place, place, min(max(longest + 2, 14), 70))
        for row, value in enumerate(column.values):
            if isinstance(value, str):
                style = kinds.get(type(firsts[row])) if firsts and place == 0 else None
                _write_text(sheet, _FIRST_ROW + row, place, value, style)
            elif value is not None and math.isfinite(value):
                kind = "whole" if value == round(value) else "tiny" if abs(value) < 0.001 else "decimal"
                is_share = bool(column.shares) and column.shares[row]
                sheet.write_number(_FIRST_ROW + row, place, value, styles["share" if is_share else kind])


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    text = printable(text)
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would write it as its own markup, unescaped
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], *only_if(style, style))
    elif text:
        sheet.write_string(row, place, text, style)
