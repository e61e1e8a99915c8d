"""Infers whether a column holds numbers, words or dates. A study does this once, and scoring reuses the result."""

import math
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from rarecast.review import ROWS_NAMED, Action, Question, column_choice
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.reading import Reading
from rarecast.tables.cells import as_text, fold, number_text, share
from rarecast.tables.column import ColumnType, TypedColumn, missing_among_numbers, read_column, without_odd_values
from rarecast.tables.dates import LOOKS_LIKE_DATE, order_shown
from rarecast.tables.numbers import BRACKETED, EITHER_WAY, LARGEST, Mark, marks_shown, parse_numbers, size_of
from rarecast.tables.odd_values import missing_codes, plausible_range, second_unit
from rarecast.tables.raw import Declared, RawTable
from rarecast.tables.vocabulary import LAB_FLAG, MISSING

__all__ = ["FEW", "Typist"]

FEW = 10  # so few different numbers may be the levels of a category
_SAMPLE_ROWS = 1000
_CODE = r"^[A-Za-z]{1,3}[-_]?\d[\w.-]*$"
_NINES = [sign * (10.0**digits - 1) for digits in range(1, 8) for sign in (1, -1)]


class Typist:
    """Infers the types of one table's columns. Other columns may settle a doubtful decimal mark or date order."""

    def __init__(self, table: RawTable, reading: Reading) -> None:
        self.table = table
        self.reading = reading
        self._actions: list[Action] = []  # of the column in hand
        self._question: Question | None = None

    def read(self, name: str, spec: ColumnSpec, *, as_written: bool = False) -> tuple[ColumnType, TypedColumn]:
        """Infer the column's type and read it. `as_written` skips the search for missing codes and absurd values."""
        declared = self.table.declared.get(name, Declared())
        kind = ColumnType(
            "words",
            missing_values=(*self.reading.missing_values, *spec.missing_values),
            missing_ranges=declared.missing_ranges,
            value_labels=declared.value_labels | {fold(code): label for code, label in spec.value_labels.items()},
            decimal=spec.decimal or self.reading.decimal,
            date_order=self.reading.date_order,
            date_format=spec.date_format,
            unit=declared.unit,
            brackets_are_minus=spec.brackets != "plain",
        )
        cells = self.table.columns[name]
        kind = self._infer(name, kind, spec, declared, trust_top=True)
        column = read_column(cells, kind, declared)
        if kind.holds == "numbers" and _has_more_than_numbers(cells, column):
            kind = self._infer(name, replace(kind, holds="words", suffix=None), spec, declared, trust_top=False)
            column = read_column(cells, kind, declared)
        if kind.holds == "numbers":
            if not as_written and not _is_declared_category(spec, declared):
                kind, column = self._without_odd_values(name, kind, column, spec)
            least, size = cast(float, column.values.min() or 0), size_of(column.values)
            kind = replace(
                kind,
                size=size,
                is_flag=bool(size and size.whole and least == 0 and column.values.max() == 1 and not kind.value_labels),
                brackets_are_minus=kind.brackets_are_minus and (least < 0 or spec.brackets is not None),
            )
        return kind, replace(column, actions=tuple(self._actions), question=self._question)

    def _infer(
        self, name: str, kind: ColumnType, spec: ColumnSpec, declared: Declared, *, trust_top: bool
    ) -> ColumnType:
        """Decide the type. With `trust_top`, plain numbers in the first rows are enough, which spares a pass."""
        self._actions, self._question = [], None
        cells = self.table.columns[name]
        if spec.kind == "date" or spec.date_format or cells.dtype == pl.Datetime:
            return self._dates(cells, kind)
        must_be_numbers = spec.kind == "numeric" or spec.min is not None or spec.max is not None
        if spec.kind == "code":  # surveys write -9 for no code
            negative = as_text(cells.unique()).str.extract(r"^\s*(-[0-9])(\.0)?\s*$").drop_nulls().unique().sort()
            unstated = [each for each in negative if each not in kind.missing_values]
            return replace(kind, missing_values=(*kind.missing_values, *unstated))
        if spec.kind == "text" or (cells.dtype == pl.Boolean and not must_be_numbers):
            return kind
        if cells.dtype != pl.String:
            too_long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() > 2.0**53).any()
            return kind if too_long and not must_be_numbers else replace(kind, holds="numbers")
        sample = cells.drop_nulls().head(_SAMPLE_ROWS)
        as_category = _is_declared_category(spec, declared)
        if not must_be_numbers and sample.str.contains(r"^\d{16,}$" + (r"|^0\d" if as_category else "")).any():
            return kind  # codes that a number would not keep
        if trust_top and _are_plain_numbers(sample, kind) and not _all_marks_in_doubt(sample):
            return replace(kind, holds="numbers")
        distinct = cells.unique().drop_nulls().str.strip_chars()
        filled = distinct.filter(~missing_among_numbers(distinct, kind.missing_values))
        if not must_be_numbers:
            if not as_category and _mostly(filled.head(_SAMPLE_ROWS), LOOKS_LIKE_DATE):
                return self._dates(cells, kind)
            if len(distinct) > len(filled) == 0 or _are_notes(sample) or not filled.str.contains(r"^\W*\d").any():
                return _words(distinct, kind, spec)
        suffix = _shared_suffix(filled, cells)
        parsed = parse_numbers(filled, suffix or kind.unit)
        if must_be_numbers or _are_numbers(filled, parsed, as_category):
            kind = replace(kind, holds="numbers", suffix=suffix, decimal=kind.decimal or self._mark(name, parsed))
            kind = kind if spec.brackets else self._brackets(name, kind, filled, parsed["value"])
            return self._percentages(name, kind, filled, parsed["value"]) if suffix == "%" else kind
        return _words(distinct, kind, spec)

    def _mark(self, name: str, parsed: pl.DataFrame) -> Mark | None:
        """Decide the decimal mark, where the column has commas or points that may mark thousands."""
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
            size = "a little over 1" if min(doubts) == (mark or ".") else "over a thousand"
            undo = column_choice("It is the other way", name, "decimal", "." if mark == "," else ",")
            topic = "Settled a mark that could be for decimals or for thousands"
            self._actions.append(Action(topic, name, f"1{min(doubts)}234 is {size}", undo))
        return mark

    def _brackets(self, name: str, kind: ColumnType, filled: pl.Series, values: pl.Series) -> ColumnType:
        """Decide whether "(5)" means -5: only if the column then runs smoothly through 0. May act or ask the user."""
        bracketed = filled.str.contains(BRACKETED)
        inside, others = (np.abs(values.filter(rows).drop_nulls().to_numpy()) for rows in (bracketed, ~bracketed))
        if not len(inside) or len(others) < FEW or (values.filter(~bracketed) < 0).any():
            return kind
        median, share = np.median(others), len(inside) / (len(inside) + len(others))
        # The fewer the negative values of such a quantity, the nearer to zero they lie.
        if others.min() > median / 4 or np.median(inside) > 2 * math.sqrt(2 * share) * median:
            undo = column_choice("They are negative", name, "brackets", "negative")
            self._actions.append(Action("Read numbers in brackets as positive", name, undo=undo))
            return replace(kind, brackets_are_minus=False)
        if np.quantile(others, 0.95) > 4 * median:  # a skewed test also comes near zero
            answers = [column_choice(each.title(), name, "brackets", each) for each in ("negative", "plain")]
            text = f'"{name}" has numbers in brackets, such as {filled.filter(bracketed).min()!s}. Are they negative?'
            self._question = Question(name, text, answers)
        return kind

    def _percentages(self, name: str, kind: ColumnType, filled: pl.Series, values: pl.Series) -> ColumnType:
        """Decide whether bare numbers up to 1 are fractions: they are if the percentages are about 100 times larger."""
        has_sign = filled.str.contains("%", literal=True)
        bare = values.filter(~has_sign & (values > 0)).to_numpy()
        percent, small = np.append(values.filter(has_sign).drop_nulls().to_numpy(), bare[bare > 1]), bare[bare <= 1]
        if not len(percent):
            return kind
        if percent.min() <= 1 and not (len(small) == len(bare) > 0 and np.median(percent) > 10 * np.median(small)):
            return kind
        if len(small):
            self._actions.append(Action("Read fractions such as 0.95 as percentages, like the column's others", name))
        return replace(kind, fractions_are_percent=True)

    def _without_odd_values(
        self, name: str, kind: ColumnType, column: TypedColumn, spec: ColumnSpec
    ) -> tuple[ColumnType, TypedColumn]:
        """Find and blank missing codes and absurd values. Record the actions, and any question about two units."""
        values = np.sort(column.values.drop_nulls().to_numpy())
        real = pl.Series(spec.real_values, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
        real += [] if column.at_limit is None else column.values.filter(column.at_limit).drop_nulls().unique().to_list()
        codes = [code for code in missing_codes(values, name) if code not in real]
        measured = values[~np.isin(values, codes)] if codes else values
        limits = plausible_range(measured, name)
        if limits and not limits[0] <= measured[0] <= measured[-1] <= limits[1]:
            # One absurd value would hide the gap that shows 999 to be a code.
            sound = values[((values >= limits[0]) & (values <= limits[1])) | np.isin(values, _NINES)]
            codes = sorted({*codes, *missing_codes(sound, name)} - set(real))
            measured = values[~np.isin(values, codes)]
            limits = plausible_range(measured, name)
        if limits:
            low = -LARGEST if spec.min is not None else min([limits[0], *real])
            high = LARGEST if spec.max is not None else max([limits[1], *real])
            limits = low, high
        if spec.min is None and spec.max is None and (between := second_unit(measured)):
            self._question = _two_units(name, between, measured)
        kind = replace(kind, found_codes=tuple(codes), plausible=limits)
        column = without_odd_values(column, kind)
        if codes:
            undo = column_choice("They are real values", name, "real_values", codes)
            shown, count = ", ".join(map(number_text, codes)), len(values) - len(measured)
            self._actions.append(Action("Read codes as missing", name, shown, undo, count))
        if limits and column.absurd is not None:
            self._actions.append(self._absurd(name, column.absurd, limits, measured))
        return kind, column

    def _absurd(self, name: str, absurd: pl.Series, limits: tuple[float, float], values: np.ndarray) -> Action:
        low, high = limits
        sides = [f"under {low:g}"] if values[0] < low else []
        sides += [f"over {high:g}"] if values[-1] > high else []
        # Round to a power of ten, since the report shows the action and must not quote a patient's value.
        key, extreme = ("max", values[-1]) if values[-1] > high else ("min", values[0])
        bound = (
            0.0 if key == "min" and extreme >= 0 else math.copysign(10 ** math.ceil(math.log10(abs(extreme))), extreme)
        )
        undo = column_choice("They are real values", name, key, bound)
        rows = self.table.lines.filter(absurd)
        return Action("Read absurd values as missing", name, " or ".join(sides), undo, len(rows), [*rows[:ROWS_NAMED]])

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


def _two_units(name: str, between: float, values: np.ndarray) -> Question:
    below = int(np.searchsorted(values, between))
    above = len(values) - below
    text = (
        f'"{name}" seems to be in two units: {below:,} values lie well under {between:g} and {above:,} well over it. '
        "Convert them to one unit in the file, or say what they are."
    )
    fewer = column_choice("The fewer are wrong, so blank them", name, "max" if above < below else "min", between)
    return Question(name, text, [fewer, column_choice("All are right", name, "min", min(0.0, float(values[0])))])


def _is_declared_category(spec: ColumnSpec, declared: Declared) -> bool:
    return spec.kind == "category" or bool(spec.levels) or declared.category


def _has_more_than_numbers(cells: pl.Series, column: TypedColumn) -> bool:
    """Whether a column read as numbers has unreadable cells, limits such as <0.01, or bracketed numbers."""
    if column.problems is not None or column.at_limit is not None:
        return True
    return cells.dtype == pl.String and cells.filter(column.values < 0).str.ends_with(")").any()


def _are_plain_numbers(cells: pl.Series, kind: ColumnType) -> bool:
    others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    return others.is_empty() or (len(others) < len(cells) and missing_among_numbers(others, kind.missing_values).all())


def _mostly(cells: pl.Series, pattern: str) -> bool:
    spaced = cells.str.replace(r"^(\d\d?)([A-Za-z]{3})(\d{4})", "$1 $2 $3")
    return spaced.str.contains(pattern).sum() > 0.7 * len(cells) and not spaced.str.contains(r"^\d\.\d+\.\d$").any()


def _are_notes(sample: pl.Series) -> bool:
    """Whether the cells are many different phrases. One may start with an age, as a number with its unit would."""
    return share(sample, r"\p{L}{4}|\p{Lo}{2}") > 0.5 and sample.str.replace_all(r"\P{L}+", "").n_unique() > 2 * FEW


def _all_marks_in_doubt(sample: pl.Series) -> bool:
    pointed = sample.filter(sample.str.contains(".", literal=True))
    return not pointed.is_empty() and pointed.str.contains(EITHER_WAY).all()


def _shared_suffix(filled: pl.Series, cells: pl.Series) -> str | None:
    """Find the unit that most rows share, in cells such as "72 kg" or "95%", or return None."""
    pattern = r"^[<>+-]?[\d.,]+\s*([%°\p{L}][^\d]*\d?)$"
    suffixes = filled.str.extract(pattern).drop_nulls()
    if suffixes.is_empty() or (suffixes == "%").all():
        return "%" if len(suffixes) and (len(suffixes) > 2 or len(filled) > FEW) else None
    by_row = cells.drop_nulls().head(20 * _SAMPLE_ROWS).str.strip_chars().str.extract(pattern)
    usual = next(iter(by_row.drop_nulls().mode().sort()), suffixes[0])
    if pl.Series([usual]).str.contains(f"^{LAB_FLAG}").item() and len(suffixes) < len(filled):
        return None
    is_shared = len(suffixes) > max(FEW, len(filled) / 2) and (by_row == usual).sum() > 0.8 * by_row.count()
    return usual if is_shared else None


def _are_numbers(filled: pl.Series, parsed: pl.DataFrame, as_category: bool) -> bool:
    """Whether these distinct cells are measurements, perhaps with a few typos, rather than levels or codes."""
    plain = parsed.filter(~pl.col("at_limit"))["value"].drop_nulls()
    others = filled.filter(parsed["value"].is_null())
    if others.is_empty() and not parsed["at_limit"].any() and not filled.str.contains(f"\\d{LAB_FLAG}").any():
        return True
    if len(others) == len(filled) and others.str.contains(r"^\d+[A-Z]{1,2}$").all():
        return False  # beds or eyes, such as 12A and 17OD
    if not as_category and len(others) > 2 * FEW and others.str.contains(r"^[\d.,]+ ?\p{L}{2}[\p{L}/]*$").all():
        return True  # in mixed units, which the user must settle
    if as_category or (plain.n_unique() <= FEW and (plain == plain.round()).all()):
        return False
    is_codes = others.str.contains(_CODE).sum() > max(1, len(others) / 2)
    measured = parsed["value"].count() >= len(others) or others.str.contains(r"^[\d.,]+ ?\D+$").all()
    return measured and not is_codes


def _words(distinct: pl.Series, kind: ColumnType, spec: ColumnSpec) -> ColumnType:
    named = {
        *spec.levels,
        *spec.value_labels,
        *spec.real_values,
        *(old for olds in spec.merge.values() for old in olds),
    }
    if distinct.str.contains(r"^(\d?\++|\+/-|±)$").any():  # a dipstick's scale
        named |= {"-", "–", "--"}
    return replace(kind, not_missing=tuple(sorted((named & MISSING) - {"", *kind.missing_values})))
