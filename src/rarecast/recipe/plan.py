"""Everything that a study decided about its columns, so that new rows are prepared in just the same way."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from rarecast.recipe.derive import BandNorm
from rarecast.spec.columns import ColumnSpec, DerivedSpec
from rarecast.spec.reading import Reading
from rarecast.spec.tables import Summary, TableSpec
from rarecast.tables.column import ColumnType

__all__ = ["ColumnPlan", "Link", "Output", "Part", "Stored"]


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Output(Stored):
    """A column that another table supplies."""

    table: str
    source: str | None  # a column or a test; none for a count of rows
    summary: Summary | None = None
    gathers: Literal["text", "code"] | None = None  # it holds all of a patient's notes, or codes, in the window
    without: list[str] = []  # the codes that define an outcome in those same rows, and so are never gathered


class Part(Stored):
    """One of the two numbers in cells such as 120/80."""

    source: str
    place: int  # 0 or 1
    kind: ColumnType | None = None  # until it is first read


class Link(Stored):
    spec: TableSpec  # without its paths
    types: dict[str, ColumnType] = {}
    units: dict[str, str] = {}  # each test's one unit, where the table has a column of units
    whole_days: bool = False  # its times are dates without a time of day


class ColumnPlan(Stored):
    reading: Reading = Reading()
    types: dict[str, ColumnType] = {}  # the columns of the table of patients
    typed: list[str] = []  # those of its columns that are used as typed: keys and codes
    parts: dict[str, Part] = {}
    links: dict[str, Link] = {}
    outputs: dict[str, Output] = {}
    derived: dict[str, DerivedSpec] = {}
    bands: dict[str, dict[str, BandNorm]] = {}  # for each z-score
    rules: dict[str, ColumnSpec] = {}
    needs: dict[str, list[str]] = {}  # the columns that each is worked out from; "table:" stands for a whole table

    def type_of(self, name: str) -> ColumnType:
        """Give the type by which a column is read. Derived and summarised columns default to plain numbers."""
        if part := self.parts.get(name):
            return part.kind or ColumnType("numbers")
        if (output := self.outputs.get(name)) and output.gathers:
            return ColumnType("words")
        if output and not output.summary:
            return self.links[output.table].types.get(output.source or "", ColumnType("numbers"))
        return self.types.get(name, ColumnType("numbers"))

    def closure(self, names: Iterable[str]) -> list[str]:
        """List these names, and all the columns that they are worked out from."""
        found = dict.fromkeys(names)
        waiting = list(found)
        while waiting:
            new = [need for need in self.needs.get(waiting.pop(), []) if need not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return list(found)

    def only(self, names: Iterable[str]) -> Self:
        """Copy the plan with just these columns and what they are worked out from."""
        kept = set(self.closure(names))
        parts = {
            part: {name: value for name, value in getattr(self, part).items() if name in kept}
            for part in ("types", "parts", "outputs", "derived", "bands", "rules", "needs")
        }
        links = {name: link for name, link in self.links.items() if f"{name}:" in kept}
        typed = [name for name in self.typed if name in kept]
        return self.model_copy(update={**parts, "links": links, "typed": typed}).model_copy(deep=True)
