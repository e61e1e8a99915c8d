"""Findings as polars frames."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from rarecast.report.blocks import Report
from rarecast.report.columns import columns_of
from rarecast.stats.estimate import Estimate

__all__ = ["frame_of", "tables_of"]


def frame_of(rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """An estimate becomes three columns: its own, and that name with _low and _high."""
    flat = [{name: value for key, each in row.items() for name, value in _flattened(key, each).items()} for row in rows]
    return pl.DataFrame(flat, infer_schema_length=None)


def _flattened(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Estimate):
        return {name: value}
    stem = "" if name == "estimate" else f"{name}_"
    return {name: value.estimate, f"{stem}low": value.low, f"{stem}high": value.high}


def tables_of(report: Report) -> dict[str, pl.DataFrame]:
    """Each table of the report by its key, unrounded."""
    return {
        table.key: pl.DataFrame({each.name: each.values for each in columns_of(table)}, strict=False)
        for table in report.tables
    }
