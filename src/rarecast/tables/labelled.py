"""SPSS, Stata and SAS files, with their labels and their declared missing values."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from rarecast.errors import InputError
from rarecast.spec.reading import Reading
from rarecast.tables.cells import as_text, tidy, value_text
from rarecast.tables.frames import plain_series, row_numbers
from rarecast.tables.raw import Declared, RawTable, check_bytes, check_shape
from rarecast.tables.stored_numbers import Clock, as_dates, clock_of, from_short_sas, from_single

__all__ = ["read_labelled"]

_XPORT_RECORD = 80  # bytes


def read_labelled(path: Path, reading: Reading) -> RawTable:
    check_bytes(path.name, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix == ".xpt" and path.stat().st_size % _XPORT_RECORD:  # it states no number of rows to check against
        raise InputError(f"{path.name} is cut short, or is not a SAS transport file. Copy or export it again.")
    read: Any = getattr(pyreadstat, "read_" + {".zsav": "sav", ".xpt": "xport"}.get(suffix, suffix[1:]))
    options: dict[str, Any] = {"output_format": "dict", "disable_datetime_conversion": True}
    if reading.encoding and suffix != ".por":
        options["encoding"] = reading.encoding
    if suffix not in (".por", ".xpt"):
        options["user_missing"] = True
    try:
        _, about = read(path, metadataonly=True, **options)
        check_shape(path.name, about.number_rows or 0, about.number_columns)
        columns, about = read(path, **options)
        formats = pyreadstat.read_sas7bcat(reading.catalogue, output_format="dict")[1] if reading.catalogue else about
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{path.name} cannot be read ({error}). If it is damaged, export it again; or else set `encoding`."
        ) from error
    cells, declared = {}, {}
    for name, values in columns.items():
        kept, missing_counts, ranges = _without_declared_missing(list(values), name, about)
        labels = formats.value_labels.get(about.variable_to_label.get(name), {})
        stored = pl.Series(kept, strict=False)
        clock = clock_of(about.original_variable_types.get(name) or "", suffix)
        if clock and stored.dtype.is_numeric():
            stored, missing_counts = _dated(stored, clock, missing_counts)
            labels, ranges = {}, ()
        elif stored.dtype.is_float():
            length = about.variable_storage_width.get(name, 8) if suffix in (".sas7bdat", ".xpt") else 8
            stored = from_short_sas(stored, length) if 2 <= length < 8 else from_single(stored)
        cells[name] = plain_series(stored)
        declared[name] = Declared(
            label=tidy(about.column_names_to_labels.get(name) or "") or None,
            value_labels={value_text(code): tidy(label) for code, label in labels.items() if tidy(label)},
            ordered=about.variable_measure.get(name) == "ordinal",
            missing_ranges=ranges,
            missing_counts=missing_counts,
        )
    return RawTable(path.name, cells, row_numbers(len(next(iter(cells.values()), []))), declared)


def _dated(numbers: pl.Series, clock: Clock, missing_counts: dict[str, int]) -> tuple[pl.Series, dict[str, int]]:
    """Convert stored numbers to dates, and restate the counts of missing codes by date, as the user sees them."""
    dates, counts = as_dates(numbers, clock), Counter[str]()
    for code, count in missing_counts.items():
        is_letter = code.startswith(".")
        date = None if is_letter else as_text(as_dates(pl.Series([float(code)]), clock)).item()
        counts[date or code] += count
    counts.update(map(value_text, numbers.filter(dates.is_null()).drop_nulls().drop_nans()))
    return dates, dict(counts)


def _without_declared_missing(
    values: list[Any], name: str, about: Any
) -> tuple[list[Any], dict[str, int], tuple[tuple[float, float], ...]]:
    bounds = [(each["lo"], each["hi"]) for each in about.missing_ranges.get(name, [])]
    letters = set(about.missing_user_values.get(name, []))
    if not bounds and not letters:
        return values, {}, ()
    counts = {
        value: count
        for value, count in Counter(values).items()
        if value in letters or any(type(value) is type(low) and low <= value <= high for low, high in bounds)
    }
    largest = sys.float_info.max  # JSON has no infinity
    return (
        [None if value in counts else value for value in values],
        {f".{value}" if value in letters else value_text(value): count for value, count in counts.items()},
        tuple((max(low, -largest), min(high, largest)) for low, high in bounds if isinstance(low, float)),
    )
