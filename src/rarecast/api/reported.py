"""Gives Python and notebooks the tables and figures of a report."""

from abc import ABC, abstractmethod
from functools import cached_property

import polars as pl

from rarecast.figures.picture import Picture
from rarecast.report.blocks import Report
from rarecast.report.columns import columns_of

__all__ = ["Reported"]


class Reported(ABC):
    """The base of every result that has a report, and that displays as its report in a notebook."""

    @abstractmethod
    def _make_report(self) -> Report: ...

    @cached_property
    def report(self) -> Report:
        return self._make_report()

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table of the report by name, unrounded."""
        return {
            table.key: pl.DataFrame({each.name: each.values for each in columns_of(table)}, strict=False)
            for table in self.report.tables
        }

    @property
    def figures(self) -> dict[str, Picture]:
        """Every figure by name. Each has `svg`, `png` and its matplotlib `figure`."""
        return {each.key: each.picture for each in self.report.figures}

    def _repr_html_(self) -> str:
        from rarecast.report.html import notebook_html

        return notebook_html(self.report)
