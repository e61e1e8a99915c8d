"""Decides, once, what a column holds."""

from dataclasses import replace
from functools import cached_property

import polars as pl

from rarecast.errors import InputError
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.reading import Reading
from rarecast.tables.column import (
    EITHER_WAY_DATE,
    EITHER_WAY_NUMBER,
    NOT_A_DATE,
    NOT_A_NUMBER,
    Column,
    ColumnType,
    missing_among_numbers,
    read_column,
)
from rarecast.tables.dates import LOOKS_LIKE_DATE, order_shown
from rarecast.tables.numbers import EITHER_WAY, Mark, marks_shown, parse_numbers, size_of
from rarecast.tables.raw import Declared, RawTable
from rarecast.tables.words import MISSING, fold

__all__ = ["Typist", "refuse_unreadable"]

_SAMPLE_ROWS = 1000
_FEW = 10  # so few different numbers beside words are the levels of a category
_CODE = r"^[A-Za-z]{1,3}[-_]?\d[\w.-]*$"
_ADVICE = {
    NOT_A_NUMBER: "Correct the file, or add the value to `missing_values` in study.toml, "
    'or give the column `kind = "category"`.',
    EITHER_WAY_NUMBER: 'Set `decimal = "."` or `decimal = ","` in study.toml.',
    NOT_A_DATE: "Correct the file, or add the value to `missing_values` in study.toml, "
    'or give the column a `date_format` such as "%d/%m/%y".',
    EITHER_WAY_DATE: 'Set `date_order = "day_first"` or `date_order = "month_first"` in study.toml.',
}


def refuse_unreadable(column: Column, table: RawTable, name: str) -> None:
    if column.problems is None:
        return
    rows = column.problems.is_not_null().arg_true()
    problem = column.problems[rows[0]]
    more = {1: "", 2: "1 more row has this problem. "}.get(
        len(rows), f"{len(rows) - 1:,} more rows have this problem. "
    )
    advice = next(advice for fault, advice in _ADVICE.items() if problem.endswith(fault))
    raise InputError(f"{table.place(name, rows[0])}: {problem}. {more}{advice}")


class Typist:
    """Types the columns of one table. What a column leaves in doubt, the table's other columns may settle."""

    def __init__(self, table: RawTable, reading: Reading) -> None:
        self.table = table
        self.reading = reading
        self.notes: dict[str, str] = {}  # by column

    def read(self, name: str, spec: ColumnSpec) -> tuple[ColumnType, Column]:
        declared = self.table.declared.get(name, Declared())
        kind = ColumnType(
            "words",
            missing_values=(*self.reading.missing_values, *spec.missing_values),
            missing_ranges=declared.missing_ranges,
            value_labels=declared.value_labels | {fold(code): label for code, label in spec.value_labels.items()},
            decimal=spec.decimal or self.reading.decimal,
            date_order=self.reading.date_order,
            date_format=spec.date_format,
        )
        cells = self.table.columns[name]
        kind = self._infer(name, kind, spec, declared, trust_top=True)
        column = read_column(cells, kind, declared)
        if kind.holds == "numbers" and (column.problems is not None or column.at_limit):
            kind = self._infer(name, replace(kind, holds="words", suffix=None), spec, declared, trust_top=False)
            column = read_column(cells, kind, declared)
        if kind.holds == "numbers":
            kind = replace(kind, size=size_of(column.values))
        return kind, column

    def _infer(
        self, name: str, kind: ColumnType, spec: ColumnSpec, declared: Declared, *, trust_top: bool
    ) -> ColumnType:
        """With `trust_top`, plain numbers in the first rows are enough, which spares a pass over the text."""
        cells = self.table.columns[name]
        if spec.kind == "date" or spec.date_format or cells.dtype == pl.Datetime:
            return self._dates(cells, kind)
        must_be_numbers = spec.kind == "numeric" or spec.min is not None or spec.max is not None
        if spec.kind == "text" or (cells.dtype == pl.Boolean and not must_be_numbers):
            return kind
        if cells.dtype != pl.String:
            too_long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() > 2.0**53).any()
            return kind if too_long and not must_be_numbers else replace(kind, holds="numbers")
        sample = cells.drop_nulls().head(_SAMPLE_ROWS)
        as_category = spec.kind == "category" or bool(spec.levels) or declared.category
        if not must_be_numbers and sample.str.contains(r"^\d{16,}$" + (r"|^0\d" if as_category else "")).any():
            return kind  # codes that a number would not keep
        if trust_top and _are_plain_numbers(sample, kind) and not _all_marks_in_doubt(sample):
            return replace(kind, holds="numbers")
        distinct = cells.unique().drop_nulls().str.strip_chars()
        filled = distinct.filter(~missing_among_numbers(distinct, kind.missing_values))
        if not must_be_numbers:
            if not as_category and _mostly(filled.head(_SAMPLE_ROWS), LOOKS_LIKE_DATE):
                return self._dates(cells, kind)
            if len(distinct) > len(filled) == 0 or not filled.str.contains(r"^\W*\d").any():
                return _words(distinct, kind, spec)
        suffix = _shared_suffix(filled)
        parsed = parse_numbers(filled, suffix)
        if must_be_numbers or _are_numbers(filled, parsed, as_category):
            return replace(kind, holds="numbers", suffix=suffix, decimal=kind.decimal or self._mark(name, parsed))
        if (
            not as_category
            and len(filled) <= 2 * _FEW
            and filled.cast(pl.Float64, strict=False).count() > len(filled) / 2
        ):
            self.notes[name] = f'"{name}" has words among a few numbers, so it was read as a category.'
        return _words(distinct, kind, spec)

    def _mark(self, name: str, parsed: pl.DataFrame) -> Mark | None:
        """The decimal mark, where the column has commas or points that may mark thousands."""
        shown, doubts = marks_shown(parsed), set(parsed["doubt"].drop_nulls().unique())
        if not doubts or shown:
            return None if len(shown) != 1 or (shown == {"."} and "," not in doubts) else shown.pop()
        plain = parsed.filter(pl.col("doubt").is_null())["value"].drop_nulls().abs()
        doubtful = parsed.filter(pl.col("doubt").is_not_null())["value"].abs()
        # 709 and 980 beside 2.523 and 3.100 are surely all whole numbers.
        hundreds = plain.is_between(100, 995) & (plain % 111 != 0)  # 888 and 999 may be missing codes
        in_thousands = hundreds.any() and not (plain >= 1000).any() and not (doubtful >= 100).any()
        mark: Mark | None = None
        if in_thousands and len(doubts) == 1:
            mark = "." if doubts == {","} else ","
        elif len(self._marks_elsewhere) == 1:
            (mark,) = self._marks_elsewhere
        if doubts == {"."} and mark == "." and not in_thousands:
            return None
        if mark or doubts == {"."}:
            self.notes[name] = (
                f'In "{name}", 1{min(doubts)}234 could have a decimal mark or a thousands mark. It was read as '
                f"{'a little over 1' if min(doubts) == (mark or '.') else 'over a thousand'}; if that is wrong, "
                "set the column's `decimal`."
            )
        return mark

    def _dates(self, cells: pl.Series, kind: ColumnType) -> ColumnType:
        order = kind.date_order
        if cells.dtype == pl.String and not order:
            shown = order_shown(cells.unique().str.strip_chars()) or order_shown(self._sample)
            order = shown.pop() if len(shown) == 1 else None
        return replace(kind, holds="dates", date_order=order)

    @cached_property
    def _sample(self) -> pl.Series:
        text = [cells.head(_SAMPLE_ROWS) for cells in self.table.columns.values() if cells.dtype == pl.String]
        return pl.concat(text).drop_nulls().unique().str.strip_chars()

    @cached_property
    def _marks_elsewhere(self) -> set[Mark]:
        return marks_shown(parse_numbers(self._sample))


def _are_plain_numbers(cells: pl.Series, kind: ColumnType) -> bool:
    others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    return others.is_empty() or (len(others) < len(cells) and missing_among_numbers(others, kind.missing_values).all())


def _mostly(cells: pl.Series, pattern: str) -> bool:
    spaced = cells.str.replace(r"^(\d\d?)([A-Za-z]{3})(\d{4})", "$1 $2 $3")
    return spaced.str.contains(pattern).sum() > 0.7 * len(cells) and not spaced.str.contains(r"^\d\.\d+\.\d$").any()


def _all_marks_in_doubt(sample: pl.Series) -> bool:
    pointed = sample.filter(sample.str.contains(".", literal=True))
    return not pointed.is_empty() and pointed.str.contains(EITHER_WAY).all()


def _shared_suffix(filled: pl.Series) -> str | None:
    """The unit in cells such as "72 kg" or "95%", if most cells have it and none has another."""
    suffixes = filled.str.extract(r"^[<>+-]?[\d.,]+\s*([%°\p{L}][^\d]*\d?)$").drop_nulls()
    if len(suffixes) > max(_FEW, len(filled) / 2) or (len(suffixes) > 2 and suffixes[0] == "%"):
        return suffixes[0] if suffixes.n_unique() == 1 else None
    return None


def _are_numbers(filled: pl.Series, parsed: pl.DataFrame, as_category: bool) -> bool:
    """Whether these different cells are measurements, perhaps with a few faults, rather than levels or codes."""
    plain = parsed.filter(~pl.col("at_limit"))["value"].drop_nulls()
    others = filled.filter(parsed["value"].is_null())
    if others.is_empty() and not parsed["at_limit"].any():
        return True
    if not as_category and len(others) > 2 * _FEW and others.str.contains(r"^[\d.,]+ ?\p{L}{2}[\p{L}/]*$").all():
        return True  # in mixed units, which the user must settle
    if as_category or (plain.n_unique() <= _FEW and (plain == plain.round()).all()):
        return False
    is_codes = others.str.contains(_CODE).sum() > max(1, len(others) / 2)
    measured = parsed["value"].count() >= len(others) or others.str.contains(r"^[\d.,]+ ?\D+$").all()
    return measured and not is_codes


def _words(distinct: pl.Series, kind: ColumnType, spec: ColumnSpec) -> ColumnType:
    named = {*spec.levels, *spec.value_labels, *(value for values in spec.merge.values() for value in values)}
    if distinct.str.contains(r"^(\d?\++|\+/-|±)$").any():  # a dipstick's scale
        named |= {"-", "–", "--"}
    return replace(kind, not_missing=tuple(sorted((named & MISSING) - {"", *kind.missing_values})))
