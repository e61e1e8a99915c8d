"""Findings as polars frames, and a report as Python and a notebook see it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from rarecast.figures.picture import Picture
from rarecast.report.blocks import Report
from rarecast.report.columns import columns_of
from rarecast.stats.estimate import Estimate

__all__ = ["Reported", "frame_of"]


def frame_of(rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """An estimate becomes three columns: its own, and that name with _low and _high."""
    flat = [{name: value for key, each in row.items() for name, value in _flattened(key, each).items()} for row in rows]
    return pl.DataFrame(flat, infer_schema_length=None)


def _flattened(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Estimate):
        return {name: value}
    stem = "" if name == "estimate" else f"{name}_"
    return {name: value.estimate, f"{stem}low": value.low, f"{stem}high": value.high}


class Reported(ABC):
    """Whatever has a report. In a notebook, it displays as that."""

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
