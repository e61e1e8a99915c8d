"""What a report is made of. All text is plain: each rendering escapes it, and none reads markup in it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, TypeVar

from rarecast.figures.picture import Picture
from rarecast.report.numbers import UNDEFINED_MARK, Shown, listed

__all__ = [
    "Answers",
    "Block",
    "Bullets",
    "Command",
    "Figure",
    "Gap",
    "Heading",
    "Hyperlink",
    "Indented",
    "Note",
    "Paragraph",
    "Report",
    "Section",
    "Table",
    "Tiles",
    "citing_all",
    "in_reading_order",
    "only_if",
    "printable",
    "prose",
    "walk",
    "with_brackets_bound",
]

T = TypeVar("T")

_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")
_END_OF_A_NAME = re.compile(rf"(?<={_RIGHT_TO_LEFT.pattern})(?=[,:;.\"] | [(=<>])")


@dataclass(frozen=True)
class Paragraph:
    text: str
    see: Sequence[str] = ()  # keys of tables and figures, cited at the end by number. An absent one is left out


@dataclass(frozen=True)
class Note:
    """Set apart from the prose. A warning changes how the results should be read."""

    text: str
    warning: bool = False
    command: str = ""  # to paste into a shell, so it has a line of its own and is never rewrapped


@dataclass(frozen=True)
class Gap:
    """What only the authors can write."""

    prompt: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    numbered: bool = False


@dataclass(frozen=True)
class Answers:
    """Short answers, each after its question or label."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Tiles:
    """The few numbers to see first, as (label, value, what stands under it)."""

    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Hyperlink:
    text: str
    path: str  # of a file, from the report's own folder


class Heading(str):
    """As a row's first cell: the row stands out."""


class Command(str):
    """A cell that is to be pasted into a shell."""


class Indented(str):
    """As a row's first cell: the row belongs to the one above."""


@dataclass(frozen=True)
class Table:
    """A cell is text, or a number from `report.numbers`. A short row is filled with blanks."""

    key: str  # unique in the report, of lower-case letters, digits and _. It names the sheet, so at most 24 long
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    supplementary: bool = False  # numbered S1, S2...; folded in the HTML, and after the references in Word

    @cached_property
    def cells(self) -> list[list[str]]:
        return [[*row, *[""] * (len(self.header) - len(row))] for row in self.rows]

    @cached_property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [any(isinstance(row[place], Shown) for row in self.cells) for place in range(len(self.header))]

    @property
    def footnote(self) -> str:
        undefined = any(cell == UNDEFINED_MARK for row in self.rows for cell in row)
        dash = "A dash marks a figure that cannot be given." if undefined else ""
        return " ".join(filter(None, [*self.notes, dash]))


@dataclass(frozen=True)
class Figure:
    key: str  # as for a table. It names the files in figures/
    caption: str
    picture: Picture
    supplementary: bool = False


@dataclass(frozen=True)
class Section:
    """It may hold sections of its own."""

    key: str
    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = Paragraph | Note | Gap | Bullets | Answers | Tiles | Hyperlink | Table | Figure | Section


@dataclass(frozen=True)
class Report:
    """A section without a title is the first screen, and follows the report's title directly."""

    title: str
    subtitle: str
    sections: Sequence[Section]

    @property
    def tables(self) -> list[Table]:
        return [block for block in walk(self.sections) if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [block for block in walk(self.sections) if isinstance(block, Figure)]

    def label(self, block: Table | Figure) -> str:
        """Such as "Table 2" or "Figure S1"."""
        return self._labels[type(block).__name__, block.key]

    def cited(self, paragraph: Paragraph) -> str:
        """Its text, with the numbers of the tables and figures that it points to."""
        parts = []
        for kind in ("Figure", "Table"):
            own = [label for (its, key), label in self._labels.items() if its == kind and key in paragraph.see]
            if numbers := sorted((label.split()[1] for label in own), key=lambda number: number.startswith("S")):
                parts.append(f"{kind}{'s' if len(numbers) > 1 else ''} {listed(numbers, len(numbers))}")
        return f"{paragraph.text.removesuffix('.')} ({'; '.join(parts)})." if parts else paragraph.text

    @cached_property
    def _labels(self) -> dict[tuple[str, str], str]:
        labels, seen = {}, Counter[str]()
        for block in walk(self.sections):
            if isinstance(block, Table | Figure):
                kind = type(block).__name__
                series = f"{kind} S" if block.supplementary else f"{kind} "
                seen[series] += 1
                labels[kind, block.key] = f"{series}{seen[series]}"
        return labels


def prose(*sentences: str | None, see: Sequence[str] = ()) -> Paragraph:
    """Join the sentences that are not empty into a paragraph."""
    return Paragraph(" ".join(filter(None, sentences)), see)


def only_if(condition: object, *items: T) -> list[T]:
    """Return the items if the condition holds, and otherwise none: for an optional column, cell or block."""
    return list(items) if condition else []


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def citing_all(section: Section) -> Section:
    """A journal wants every table and figure cited, so one that no paragraph names is cited by the one above it."""
    cited = {key for each in section.blocks if isinstance(each, Paragraph) for key in each.see}
    blocks, uncited = [], list[str]()
    for block in reversed(section.blocks):
        if isinstance(block, Section):
            block = citing_all(block)
        elif isinstance(block, Paragraph):
            block, uncited = replace(block, see=[*block.see, *uncited]), []
        elif isinstance(block, Table | Figure) and block.key not in cited:
            uncited.append(block.key)
        blocks.append(block)
    return replace(section, blocks=blocks[::-1])


def in_reading_order(prose: str) -> str:
    """A Hebrew or Arabic name in an English sentence would pull in the numbers and names after it, and reverse them.

    An invisible left-to-right mark ends it. Prose that is mostly in such a script is left alone.
    """
    if 2 * len(_RIGHT_TO_LEFT.findall(prose)) > sum(map(str.isalpha, prose)):
        return prose
    return _END_OF_A_NAME.sub("\u200e", prose)


def with_brackets_bound(heading: str) -> str:
    """So that a line never breaks within "(n = 177)" or "(95% CI)"."""
    return re.sub(r"\((n = [\d,]+|95% CI)\)", lambda found: found[0].replace(" ", "\xa0"), heading)


def printable(text: str) -> str:
    """XML cannot hold control characters and a terminal would obey them, so each is shown as a replacement mark."""
    return _UNPRINTABLE.sub("\ufffd", text).replace("\x0b", " ").replace("\x0c", " ")
