"""Types a column's cells by a stored description, without guessing. Studies and scoring both read through here."""

from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from rarecast.review import Action, Question
from rarecast.tables.cells import as_text, fold, is_missing, map_distinct, number_text
from rarecast.tables.dates import (
    LOOKS_LIKE_DATE,
    Order,
    dates_from_numbers,
    in_other_order,
    order_shown,
    parse_dates,
    usual_order,
)
from rarecast.tables.numbers import LARGEST, Mark, Size, marks_shown, parse_numbers, settle
from rarecast.tables.raw import Declared
from rarecast.tables.vocabulary import MISSING_AMONG_NUMBERS, NO, YES

__all__ = [
    "BLANK",
    "ColumnType",
    "TypedColumn",
    "blank_codes",
    "missing_among_numbers",
    "read_column",
    "without_odd_values",
]

BLANK = "(blank)"
NOT_A_NUMBER = "is not a number"
EITHER_WAY_NUMBER = "could have a decimal mark or a thousands mark"
NOT_A_DATE = "is not a date with a four-digit year"
EITHER_WAY_DATE = "could have the day first or the month first"
OTHER_ORDER = "has its day and month the other way round from most rows"


@dataclass(frozen=True)
class ColumnType:
    holds: Literal["numbers", "words", "dates"]
    missing_values: tuple[str, ...] = ()
    missing_ranges: tuple[tuple[float, float], ...] = ()
    not_missing: tuple[str, ...] = ()  # levels that look like missing values, such as "-" beside "+"
    value_labels: dict[str, str] = field(default_factory=dict)
    decimal: Mark | None = None
    suffix: str | None = None  # a unit written in every cell
    size: Size | None = None
    date_order: Order | None = None
    date_format: str | None = None
    unit: str | None = None  # as the study's file stated it
    brackets_are_minus: bool = True  # as in accounts; a laboratory brackets a doubtful result
    fractions_are_percent: bool = False  # 0.95 beside 95%
    is_flag: bool = False  # the study's column held only 0 and 1, so "no" and "yes" are read as 0 and 1
    found_codes: tuple[float, ...] = ()  # numbers that stand for missing, although nobody declared them
    plausible: tuple[float, float] | None = None  # beyond these limits a value is absurd

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The ends of `plausible`, each None if there is no limit or the user's `min` or `max` replaces it."""
        low, high = self.plausible or (-LARGEST, LARGEST)
        return low if low > -LARGEST else None, high if high < LARGEST else None

    @property
    def doubts_points(self) -> bool:
        """Whether, in this column, the point in a cell such as 2.523 may be a thousands separator."""
        size = self.size
        return self.decimal == "," or (size is not None and size.high >= 1000 and (size.whole or size.low > 1))


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series  # Float64, String or Datetime
    label: str | None = None
    unit: str | None = None
    kind: str | None = None  # as `ColumnSpec.kind`, where the user or the file says
    value_labels: dict[str, str] = field(default_factory=dict)
    levels: tuple[str, ...] = ()
    ordered: bool = False
    is_banded: bool = False  # its levels are the user's own bins
    missing_counts: dict[str, int] = field(default_factory=dict)
    at_limit: pl.Series | None = None  # the rows read at a limit, such as <0.01
    problems: pl.Series | None = None  # for each row, null or why its value cannot be read
    outside: pl.Series | None = None  # the rows whose value was blanked as beyond a stated `min` or `max`
    absurd: pl.Series | None = None  # the rows whose value was blanked as beyond `ColumnType.plausible`
    coded: pl.Series | None = None  # for each row, null or the code for missing that it held
    actions: tuple[Action, ...] = ()
    question: Question | None = None  # to be asked if the column is used

    @property
    def is_numbers(self) -> bool:
        return self.values.dtype == pl.Float64

    @property
    def is_dates(self) -> bool:
        return self.values.dtype == pl.Datetime

    @property
    def has_words(self) -> bool:
        return self.kind in ("text", "code")

    def as_words(self) -> pl.Series:
        """The values as text, with codes replaced by their labels."""
        text = as_text(self.values)
        return text.replace(self.value_labels) if self.value_labels else text

    def with_code(self, code: float | None) -> "TypedColumn":
        """Copy the column with the blanked missing code `code` restored, for a setting such as "sbp = 999"."""
        if (
            code is None
            or self.coded is None
            or not self.is_numbers
            or not (rows := (self.coded == code).fill_null(False)).any()
        ):
            return self
        return replace(self, values=self.values.set(rows, code))


def read_column(cells: pl.Series, kind: ColumnType, declared: Declared | None = None) -> TypedColumn:
    """Convert cells to numbers, words or dates as `kind` says, and count those that are missing."""
    declared = declared or Declared()
    if kind.holds == "words" and declared.value_labels and not kind.value_labels:
        cells = as_text(cells).replace(declared.value_labels)  # the study's file had the labels themselves
    column = {"numbers": _numbers, "words": _words, "dates": _dates}[kind.holds](cells, kind)
    blanks = cells.null_count() - sum(declared.missing_counts.values())
    counts = {**declared.missing_counts, **column.missing_counts}
    if blanks := blanks + counts.pop("", 0):
        counts[BLANK] = blanks
    return replace(
        column,
        label=declared.label,
        unit=declared.unit or kind.unit or kind.suffix,
        kind="category" if declared.category and kind.holds != "dates" else None,
        value_labels=kind.value_labels,
        levels=declared.levels,
        ordered=declared.ordered,
        missing_counts=counts,
    )


def missing_among_numbers(cells: pl.Series, declared: tuple[str, ...]) -> pl.Series:
    # "None" is how Python writes a blank; "none" may be a count of zero, so the user is asked.
    return is_missing(cells, [*declared, *MISSING_AMONG_NUMBERS]) | (cells == "None")


def blank_codes(
    column: TypedColumn, codes: tuple[str, ...], ranges: tuple[tuple[float, float], ...] = ()
) -> TypedColumn:
    """Blank the numbers that stand for missing, and count them."""
    if not codes and not ranges:
        return column
    numbers = pl.Series(codes, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    coded = column.values.is_in(numbers.to_list())
    for low, high in ranges:
        coded |= column.values.is_between(low, high)
    counts = {number_text(value): count for value, count in _counts(column.values.filter(coded)).items()}
    if not counts:
        return column
    coded = coded.fill_null(False)
    held = column.values.set(~coded, None)
    return replace(
        column,
        values=column.values.set(coded, None),
        coded=held if column.coded is None else column.coded.fill_null(held),
        missing_counts={**column.missing_counts, **counts},
    )


def without_odd_values(column: TypedColumn, kind: ColumnType) -> TypedColumn:
    """Blank the codes for missing that the study found, and the absurd values."""
    column = blank_codes(column, tuple(map(number_text, kind.found_codes)))
    if kind.plausible is None or column.values.is_between(*kind.plausible).all():
        return column
    absurd = ~column.values.is_between(*kind.plausible).fill_null(True)
    return replace(column, values=column.values.set(absurd, None), absurd=absurd)


def _counts(cells: pl.Series) -> dict:
    return dict(sorted(cells.alias("cell").value_counts().iter_rows())) if len(cells) else {}


def _numbers(cells: pl.Series, kind: ColumnType) -> TypedColumn:
    if cells.dtype == pl.Datetime:
        cells = as_text(cells)
    if cells.dtype == pl.Float32:
        cells = cells.cast(pl.String).cast(pl.Float64)  # so that 0.1 stays 0.1
    values = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64, strict=False)
    odd = _needs_a_closer_look(cells, values, kind)
    column = TypedColumn(values) if odd is None else _odd_numbers(cells, values, odd, kind)
    if kind.fractions_are_percent:
        is_fraction = column.values.is_between(0, 1) & ~as_text(cells).str.contains("%", literal=True)
        column = replace(column, values=(100 * column.values).round(10).zip_with(is_fraction, column.values))
    return without_odd_values(blank_codes(column, kind.missing_values, kind.missing_ranges), kind)


def _needs_a_closer_look(cells: pl.Series, values: pl.Series, kind: ColumnType) -> pl.Series | None:
    """Give the indices of the rows that a plain cast to float may have misread, or None if there are none."""
    odd = None
    if values.null_count() > cells.null_count() or not abs(float(values.sum())) < LARGEST:
        odd = cells.is_not_null() & ~(values.abs() < LARGEST).fill_null(False)
    if cells.dtype == pl.String and kind.doubts_points:
        doubtful = cells.str.contains(".", literal=True)
        if kind.decimal != "," and kind.size and doubtful.any():
            doubtful &= values.to_frame().select(~kind.size.fits(pl.first())).to_series()
        odd = doubtful if odd is None else odd | doubtful
    return odd.arg_true() if odd is not None and odd.any() else None


def _odd_numbers(cells: pl.Series, values: pl.Series, rows: pl.Series, kind: ColumnType) -> TypedColumn:
    odd = cells.gather(rows).cast(pl.String).str.strip_chars()
    missing = missing_among_numbers(odd, kind.missing_values)
    values = values.clone().scatter(rows, None)
    counts = _counts(odd.filter(missing))
    odd, rows = odd.filter(~missing), rows.filter(~missing)
    if odd.is_empty():
        return TypedColumn(values, missing_counts=counts)
    distinct = odd.unique()
    parsed = parse_numbers(distinct, kind.suffix or kind.unit, brackets_are_minus=kind.brackets_are_minus)
    read = settle(parsed, kind.decimal, kind.size)
    if read.has_nulls() and len(shown := marks_shown(parsed)) == 1:
        # Other rows may make a cell readable, but never change how a readable one is read.
        read = read.fill_null(settle(parsed, shown.pop(), kind.size))
    if read.has_nulls():
        codes = dict.fromkeys(NO, "0") | dict.fromkeys(YES, "1") if kind.is_flag else {"false": "0", "true": "1"}
        codes |= {fold(label): code for code, label in kind.value_labels.items()}
        by_label = map_distinct(distinct.set(read.is_not_null(), None), lambda cell: codes.get(fold(cell)))
        read = read.fill_null(by_label.cast(pl.Float64, strict=False))
    index = odd.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    read, parsed = read.gather(index), parsed[index]
    at_limit = rows.filter(parsed["at_limit"] & read.is_not_null())
    return TypedColumn(
        values.scatter(rows, read),
        missing_counts=counts,
        at_limit=pl.repeat(False, len(cells), eager=True).scatter(at_limit, True) if len(at_limit) else None,
        problems=_problems(len(cells), rows, odd, read, parsed["doubt"].is_not_null(), EITHER_WAY_NUMBER, NOT_A_NUMBER),
    )


def _problems(
    height: int, rows: pl.Series, cells: pl.Series, read: pl.Series, doubtful: pl.Series, doubt: str, fault: str
) -> pl.Series | None:
    if not read.has_nulls():
        return None
    why = doubtful.replace_strict({True: doubt, False: fault})
    messages = ('"' + cells.str.head(60).str.replace_all(r"\p{Cc}", " ") + '" ' + why).filter(read.is_null())
    return pl.repeat(None, height, dtype=pl.String, eager=True).scatter(rows.filter(read.is_null()), messages)


def _words(cells: pl.Series, kind: ColumnType) -> TypedColumn:
    cells = as_text(cells)
    distinct = cells.unique().drop_nulls()
    stripped = distinct.str.strip_chars()
    if not stripped.equals(distinct):
        cells = cells.str.strip_chars()
    tokens = [
        each for each in stripped.filter(is_missing(stripped, kind.missing_values)) if each not in kind.not_missing
    ]
    if not tokens:
        return TypedColumn(cells)
    missing = cells.is_in(tokens).fill_null(False)
    return TypedColumn(cells.set(missing, None), missing_counts=_counts(cells.filter(missing)))


def _dates(cells: pl.Series, kind: ColumnType) -> TypedColumn:
    if cells.dtype == pl.Datetime:
        return TypedColumn(cells)
    words = _words(cells, replace(kind, missing_values=(*kind.missing_values, *MISSING_AMONG_NUMBERS)))
    text = words.values
    distinct = text.unique().drop_nulls()
    orders = order_shown(distinct) | ({kind.date_order} if kind.date_order else set())
    read = parse_dates(distinct, min(orders) if len(orders) == 1 else None)
    is_odd = pl.repeat(False, len(distinct), eager=True)
    if len(orders) > 1 and not kind.date_format and (usual := usual_order(distinct)):
        # Report the few dates with day and month swapped, rather than call all the others ambiguous.
        is_odd = in_other_order(distinct, usual)
        read = parse_dates(distinct, usual).set(is_odd, None)
    if kind.date_format:
        as_told = distinct.str.to_datetime(kind.date_format, time_unit="us", strict=False)
        read = as_told.dt.replace_time_zone(None).fill_null(read)
    elif cells.dtype.is_numeric():
        read = dates_from_numbers(distinct.cast(pl.Float64))
    values = text.replace_strict(distinct, read, default=None, return_dtype=pl.Datetime("us"))
    rows = (text.is_not_null() & values.is_null()).arg_true()
    if rows.is_empty():
        return replace(words, values=values)
    bad = text.gather(rows)
    doubtful = bad.str.contains(LOOKS_LIKE_DATE) & parse_dates(bad, "day_first").is_not_null()
    doubt = OTHER_ORDER if is_odd.any() else EITHER_WAY_DATE
    problems = _problems(len(cells), rows, bad, values.gather(rows), doubtful, doubt, NOT_A_DATE)
    return replace(words, values=values, problems=problems)
