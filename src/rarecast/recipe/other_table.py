"""A table that is joined to the table of patients."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from rarecast.recipe.plan import Link
from rarecast.spec.columns import ColumnSpec
from rarecast.tables.cells import as_text, require_name
from rarecast.tables.column import TypedColumn, read_column
from rarecast.tables.infer import Typist
from rarecast.tables.keys import key_text
from rarecast.tables.raw import RawTable
from rarecast.tables.unreadable import refuse_unreadable

__all__ = ["OtherTable", "one_key"]


def one_key(parts: list[pl.Series]) -> pl.Series:
    if len(parts) == 1:
        return parts[0]
    return pl.select(pl.concat_str(parts, separator="\x1f")).to_series()


class OtherTable:
    """A table held whole, with what every batch of patients needs from it."""

    def __init__(self, name: str, table: RawTable, link: Link, *, learning: bool, strict: bool) -> None:
        self.name, self.table, self.link, self.spec = name, table, link, link.spec
        self.learning, self.strict = learning, strict

    def column_name(self, name: str) -> str:
        return require_name(name, self.table.columns, source=self.table.source, setting=f"tables.{self.name}")

    def part(self, name: str, rows: pl.Series) -> RawTable:
        """Give some rows of one column, by its exact name, as a table."""
        return replace(self.table, columns={name: self.table.columns[name]}).rows(rows)

    def read(
        self, name: str, rows: pl.Series, spec: ColumnSpec, stored_as: str | None = None, *, as_written: bool = False
    ) -> TypedColumn:
        found = self.column_name(name)
        part = self.part(found, rows)
        name = stored_as or name
        if name in self.link.types:
            column = read_column(part.columns[found], self.link.types[name], part.declared.get(found))
        else:
            self.link.types[name], column = Typist(part, self.spec).read(found, spec, as_written=as_written)
        if self.strict:
            refuse_unreadable(column, self.link.types[name], part, found, self.name)
        return column

    @cached_property
    def keys(self) -> pl.DataFrame:
        cells = [self.table.columns[self.column_name(name)] for name in self.spec.key]
        return (
            one_key([key_text(each, self.spec.missing_values) for each in cells]).to_frame("key").with_row_index("row")
        )

    def words(self, name: str, rows: pl.Series) -> pl.Series:
        """Read the names or units of tests. Only an empty cell is missing, since "NA" is sodium."""
        cells = as_text(self.table.columns[self.column_name(name)].gather(rows)).str.strip_chars()
        return cells.set((cells == "").fill_null(False), None)
