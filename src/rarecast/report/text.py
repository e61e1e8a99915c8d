"""Sections as plain text, for a terminal. Figures are left out."""

import re
from collections.abc import Collection, Iterator
from textwrap import fill, wrap
from unicodedata import combining, east_asian_width

from rarecast.report import blocks
from rarecast.report.blocks import Block, Indented, Report, Table, printable, walk

__all__ = ["as_text"]

_WIDTH, _WIDEST_CELL = 100, 36


def as_text(report: Report, *, also: Collection[str] = ()) -> str:
    """Render a report for a terminal. Of the supplementary tables, only those with a key in `also` are kept."""
    every = walk(report.sections)
    kept = [each for each in every if not (isinstance(each, Table) and each.supplementary) or each.key in also]
    return printable("\n\n".join(filter(None, (_text(each, report) for each in kept))))


def _text(block: Block, report: Report) -> str:
    match block:
        case blocks.Section():
            return block.title and f"{block.title}\n{'=' * _width(block.title)}"
        case blocks.Paragraph():
            return fill(block.text, _WIDTH)
        case blocks.Note():
            text = fill(f"Warning: {block.text}" if block.warning else block.text, _WIDTH)
            return f"{text}\n  {block.command}" if block.command else text
        case blocks.Bullets():
            return "\n".join(fill(f"- {each}", _WIDTH, subsequent_indent="  ") for each in block.items)
        case blocks.Answers():
            items = (f"{label} {text}" if label.endswith("?") else f"{label}: {text}" for label, text in block.items)
            return "\n".join(fill(each, _WIDTH, subsequent_indent="  ") for each in items)
        case blocks.Tiles():
            return "\n".join(f"  {label:30}{value:>9}  {under}".rstrip() for label, value, under in block.items)
        case blocks.Table():
            caption = f"{report.label(block)}. {block.caption}"
            return "\n".join([caption, *_table(block), fill(block.footnote, _WIDTH)]).rstrip()
    return ""


def _table(table: Table) -> Iterator[str]:
    rows = [[_cell(cell) for cell in row] for row in table.cells]
    body = [max((_width(line) for row in rows for line in row[place]), default=0) for place in range(len(table.header))]
    rows.insert(0, [_heading(name, max(width, 14)) or [""] for name, width in zip(table.header, body, strict=True)])
    widths = [max(width, *map(_width, lines)) for width, lines in zip(body, rows[0], strict=True)]
    for number, row in enumerate(rows):
        for line in range(max(map(len, row))):
            texts = ["".join(cell[line : line + 1]) for cell in row]
            yield "  ".join(map(_padded, texts, widths, table.numeric)).rstrip()
        if number == 0:
            yield "  ".join("-" * width for width in widths)


def _padded(text: str, width: int, to_the_right: bool) -> str:
    gap = " " * (width - _width(text))
    return gap + text if to_the_right else text + gap


def _heading(name: str, width: int) -> list[str]:
    """Wrap a column's heading. If it needs several lines, any part in brackets starts a new line."""
    parts = [name] if len(name) <= width else re.split(r" (?=\()", name)
    return [line for part in parts for line in wrap(part, width)]


def _cell(cell: str) -> list[str]:
    indent = "  " if isinstance(cell, Indented) else ""
    return wrap(cell, _WIDEST_CELL, initial_indent=indent, subsequent_indent=indent) or [""]


def _width(text: str) -> int:
    """Count the terminal columns that the text takes up."""
    return sum(0 if combining(each) else 2 if east_asian_width(each) in "WF" else 1 for each in text)
