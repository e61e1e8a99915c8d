"""Applies what the user declared about a column: missing codes, a plausible range, merged levels, labels."""

import math
from dataclasses import replace

import polars as pl

from rarecast.errors import InputError
from rarecast.spec.columns import ColumnSpec, Limits
from rarecast.tables.cells import as_text, fold, map_distinct
from rarecast.tables.column import TypedColumn, blank_codes

__all__ = ["apply_rules", "within_limits"]


def apply_rules(column: TypedColumn, spec: ColumnSpec, name: str) -> TypedColumn:
    labels = column.value_labels | {fold(code): label for code, label in spec.value_labels.items()}
    column = replace(within_limits(column, spec, name), value_labels=labels, kind=spec.kind or column.kind)
    if spec.merge:
        column = _merged(column, spec.merge)
    if spec.missing_as is not None:
        column = _filled(column, spec.missing_as)
    if spec.levels:
        column = replace(column, levels=tuple(spec.levels), ordered=True)
    if spec.levels or spec.reference or (spec.value_labels and not spec.kind):
        column = replace(column, kind="category")
    return replace(column, kind=spec.kind) if spec.kind in ("text", "code") else column


def within_limits(column: TypedColumn, limits: Limits, name: str) -> TypedColumn:
    column = replace(column, label=limits.label or column.label, unit=limits.unit or column.unit)
    if column.is_numbers:
        column = blank_codes(column, tuple(limits.missing_values))
    if limits.min is None and limits.max is None:
        return column
    if not column.is_numbers:
        raise InputError(f'"{name}" has a min or a max, but does not hold numbers.')
    low = -math.inf if limits.min is None else limits.min
    high = math.inf if limits.max is None else limits.max
    outside = ~column.values.is_between(low, high).fill_null(True)
    return replace(column, values=column.values.set(outside, None), outside=outside)


def _merged(column: TypedColumn, merge: dict[str, list[str]]) -> TypedColumn:
    merged = {fold(old): new for new, olds in merge.items() for old in olds}

    def level(cell: str) -> str:
        label = column.value_labels.get(cell, cell)
        return merged.get(fold(cell)) or merged.get(fold(label), label)

    values = map_distinct(as_text(column.values), level)
    return replace(column, values=values, value_labels={}, levels=(), ordered=False, kind="category")


def _filled(column: TypedColumn, filler: str) -> TypedColumn:
    number = pl.Series([filler]).cast(pl.Float64, strict=False).item()
    if column.is_numbers and number is not None:
        return replace(column, values=column.values.fill_null(number))
    values = column.as_words().fill_null(filler)
    return replace(column, values=values, value_labels={}, levels=(), ordered=False, kind="category")
