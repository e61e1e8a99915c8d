"""Another table's rows, matched to patients, cut to each patient's window, and summarised.

The window is applied before any value is read, so a row outside it cannot even change how a column is typed.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from rarecast.errors import InputError
from rarecast.recipe import repeated
from rarecast.recipe.derive import from_result
from rarecast.recipe.formula import evaluate
from rarecast.recipe.gathering import gather, without_codes
from rarecast.recipe.join_count import JoinCount
from rarecast.recipe.other_table import OtherTable
from rarecast.recipe.plan import Output
from rarecast.recipe.rules import within_limits
from rarecast.review import Action, choice
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.tables import MeasureSpec, Summary
from rarecast.stats.privacy import FEWEST_PATIENTS
from rarecast.tables.cells import find_name, fold, fold_all, is_missing, quoted, tidy
from rarecast.tables.column import TypedColumn
from rarecast.tables.raw import MAX_COLUMNS, MAX_ROWS

__all__ = ["Matched"]

_SECONDS = {"minutes": 60, "hours": 3_600, "days": 86_400}
_OF_NUMBERS = ("min", "max", "mean", "sum", "sd", "slope")
_OF_ROWS = {"count", "any", "since_last"}  # these need no value
_IN_WORDS = {"sd": "standard deviation", "since_last": "time since the last"}


class Matched:
    """The rows of another table that belong to one batch of patients."""

    def __init__(self, other: OtherTable, key: pl.Series, start: pl.Series | None) -> None:
        self.other, self.spec, self.link = other, other.spec, other.link
        self.patients, self._key = len(key), key
        self.out_of_range: dict[str, int] = {}
        self.implausible: dict[str, pl.Series] = {}  # for each test, the patients with an implausible value left out
        self.actions: list[Action] = []  # in reading the tests that are summarised
        self._tests: dict[str, tuple[pl.DataFrame, TypedColumn]] = {}
        patients = key.to_frame("key").with_row_index("patient")
        copies = patients.group_by("key").len()
        if copies.height < self.patients and (other.keys.join(copies, on="key")["len"].cast(pl.Int64).sum() > MAX_ROWS):
            raise InputError(
                f"Joining {other.table.source} would make over {MAX_ROWS:,} rows. Check its `key`.",
                setting=f"tables.{other.name}.key",
            )
        self.every_pair = other.keys.join(patients, on="key", maintain_order="left_right").drop("key")
        self._time_problems: pl.Series | None = None
        if self.spec.time:
            self.every_pair = self._timed(self.spec.time, start)

    def _timed(self, name: str, start: pl.Series | None) -> pl.DataFrame:
        pairs = self.every_pair
        from_dates = start is not None and start.dtype == pl.Datetime
        time = self.other.read(name, pairs["row"], ColumnSpec(kind="date" if from_dates else None), as_written=True)
        self._time_problems = self._by_patient(pairs, time.problems)
        where = f"tables.{self.other.name}"
        if not time.is_numbers and not from_dates:
            raise InputError(
                f'`{where}`: "{name}" must hold numbers, or else dates with a `start` that holds dates.',
                setting=f"{where}.time",
                column=name,
            )
        elapsed = time.values if start is None else time.values - start.gather(pairs["patient"])
        if start is None or not from_dates:
            return pairs.with_columns(elapsed=elapsed, latest=elapsed)
        if not self.spec.window_unit:
            raise InputError(
                f'`{where}` needs `window_unit`: "minutes", "hours" or "days".', setting=f"{where}.window_unit"
            )
        unit = _SECONDS[self.spec.window_unit]
        if self.other.learning:
            counts_days = unit == _SECONDS["days"] and _no_time_of_day(start)
            self.link.whole_days = _no_time_of_day(time.values) and not counts_days
        seconds = elapsed.dt.total_microseconds() / 1e6
        # A row with a date but no time may be from that day's last second.
        return pairs.with_columns(elapsed=seconds / unit, latest=(seconds + 86_399 * self.link.whole_days) / unit)

    def within(self, window: list[float] | None) -> pl.DataFrame:
        """Give each `patient`, `row` and `time` inside the window, in time order. With no window, give every pair."""
        if not window:
            return self.every_pair
        if not self.spec.time:
            raise InputError(
                f"`tables.{self.other.name}` needs `time` before a window can apply to it.",
                setting=f"tables.{self.other.name}.time",
            )
        inside = self.every_pair.filter(pl.col("latest").is_between(window[0], window[1]))
        return inside.sort("elapsed", maintain_order=True).select("patient", "row", time="latest")

    @cached_property
    def pairs(self) -> pl.DataFrame:
        return self.within(self.spec.window)

    @property
    def own_columns(self) -> list[str]:
        """The table's columns, but for its key and its time."""
        used = {self.other.column_name(name) for name in [*self.spec.key, *filter(None, [self.spec.time])]}
        return [name for name in self.other.table.columns if name not in used]

    def outputs(self) -> list[Output]:
        """List the columns that this table adds to the table of patients."""
        spec, table = self.spec, self.other.name
        if spec.name_column:
            sources = self._test_names()
        else:
            listed = [self.other.column_name(name) for name in [*spec.tests, *spec.take]]
            sources = list(dict.fromkeys(listed + (self.own_columns if spec.other_tests and not spec.take else [])))
        if not spec.summaries:
            return [Output(table=table, source=source) for source in sources]
        if not spec.name_column and not spec.take and not spec.tests and set(spec.summaries) <= _OF_ROWS:
            return [Output(table=table, source=None, summary=summary) for summary in spec.summaries]
        if len(sources) * len(spec.summaries) > MAX_COLUMNS:
            raise InputError(
                f"`tables.{table}` would make over {MAX_COLUMNS:,} columns. List the tests in `take`.",
                setting=f"tables.{table}.take",
            )
        return [
            Output(table=table, source=source, summary=summary)
            for source in sources
            for summary in self._measure(source).summaries or spec.summaries
            if spec.name_column or summary not in _OF_NUMBERS or self._values(source)[1].is_numbers
        ]

    def column(self, output: Output, spec: ColumnSpec) -> TypedColumn:
        if output.source is None:
            column = TypedColumn(self.pairs["row"].cast(pl.Float64))
            return self._summarise(self.pairs, column, output.summary or "count")
        if output.gathers:
            return self._gathered(output.source, output.gathers, output.without, spec)
        if output.summary is None:
            return self._joined(output.source, spec)
        pairs, column = self._values(output.source)
        summarised = self._summarise(pairs, column, output.summary)
        in_words = _IN_WORDS.get(output.summary, output.summary)
        return replace(summarised, label=f"{column.label or output.source}, {in_words}")

    def any_row(self, pairs: pl.DataFrame, where: pl.Series | None = None) -> pl.Series:
        patients = pairs["patient"] if where is None else pairs["patient"].filter(where)
        return pl.repeat(False, self.patients, eager=True).scatter(patients.unique().sort(), True)

    def counts(self) -> JoinCount:
        matched, matched_rows = self.every_pair["patient"].n_unique(), self.every_pair["row"].n_unique()
        named = sum(pairs.height for pairs in self._by_name.values()) if self.spec.name_column else self.pairs.height
        return JoinCount(
            table=self.other.name,
            source=self.other.table.source,
            rows=self.other.table.height,
            rows_unmatched=self.other.table.height - matched_rows,
            rows_outside_window=matched_rows - self.pairs["row"].n_unique(),
            rows_unnamed=self.pairs.height - named,
            values_out_of_range=sum(self.out_of_range.values()),
            patients_matched=matched,
            patients_unmatched=self.patients - matched,
        )

    def _joined(self, source: str, spec: ColumnSpec) -> TypedColumn:
        repeats = self.pairs.filter(pl.col("patient").is_duplicated()).sort("patient", "row")
        if repeats.height:
            first, second = self.other.table.lines.gather(repeats["row"].head(2))
            raise InputError(
                f"{self.other.table.source}: rows {first} and {second} have the same key, so joining it would multiply "
                f"rows ({repeats['patient'].n_unique():,} in all). Remove the repeats, or give "
                f"`tables.{self.other.name}` `summaries` that make one row of many, or name a column of codes or "
                "notes with `codes` or `text`.",
                row=second,
                setting=f"tables.{self.other.name}.summaries",
                column=self.spec.key[0],
            )
        column = self.other.read(source, self.pairs["row"], spec)
        problems = self._with_time_problems(self._by_patient(self.pairs, column.problems))
        by_row = {part: getattr(column, part) for part in ("values", "at_limit", "absurd", "coded")}
        spread = {part: self._spread(self.pairs["patient"], rows) for part, rows in by_row.items() if rows is not None}
        flags = {part: spread[part].fill_null(False) for part in ("at_limit", "absurd") if part in spread}
        return replace(column, problems=problems, **spread | flags)  # type: ignore[arg-type]

    def _gathered(self, source: str, kind: str, without: list[str], spec: ColumnSpec) -> TypedColumn:
        cells = self.other.words(source, self.pairs["row"])
        missing = is_missing(cells, [*self.spec.missing_values, *spec.missing_values]) & ~cells.is_in(spec.real_values)
        rows = self.pairs.select("patient", cell=cells).filter(~missing)
        if without and kind == "code":
            rows = without_codes(rows, without)
        found = gather(rows["patient"], rows["cell"], kind)
        values = self._spread(found["patient"], found["cell"])
        if kind == "code":
            values = values.fill_null("")  # to have no code is not to have a missing value
        return TypedColumn(values, label=f"{self.other.name}: {source}", kind=kind, problems=self._time_problems)

    def _measure(self, source: str) -> MeasureSpec:
        return self.spec.tests.get(find_name(source, self.spec.tests) or "", MeasureSpec())

    @cached_property
    def _by_name(self) -> dict[str, pl.DataFrame]:
        """Group the pairs of patient and row by the test's name. `order` is their place in time."""
        assert self.spec.name_column
        named = self.pairs.with_row_index("order").with_columns(
            name=self.other.words(self.spec.name_column, self.pairs["row"])
        )
        parts = named.drop_nulls("name").partition_by("name", as_dict=True, include_key=False)
        return {name: pairs for (name,), pairs in sorted(parts.items())}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """Group the spellings of each test's name, so that no test searches through all the others."""
        spellings: dict[str, list[str]] = {}
        for name in self._by_name:
            spellings.setdefault(fold(name), []).append(name)
        return spellings

    def _test_names(self) -> list[str]:
        listed = list(dict.fromkeys([*self.spec.tests, *self.spec.take]))
        known = {fold(name) for test in listed for name in [test, *self._measure(test).names]}
        rarest_first = sorted(self._by_name, key=lambda name: self._by_name[name].height)
        others = {fold(name): tidy(name) for name in rarest_first if fold(name) not in known}
        if self.spec.take or not self.spec.other_tests:
            return listed
        # A name that few patients have may be a comment, and it would become the name of a column.
        rare = {key for key in others if self._patients_with(key) < FEWEST_PATIENTS}
        if rare:
            topic = f"Left out the tests that under {FEWEST_PATIENTS} patients have, unless they are listed"
            self.actions.append(Action(topic, self.other.name, f"{len(rare):,} in all"))
        return listed + sorted((name for key, name in others.items() if key not in rare), key=fold)

    def _patients_with(self, test: str) -> int:
        rows = pl.concat([self._by_name[name]["patient"] for name in self._spellings[test]])
        return self._key.gather(rows.unique()).n_unique()

    def _values(self, source: str) -> tuple[pl.DataFrame, TypedColumn]:
        if source not in self._tests:
            measure = self._measure(source)
            if self.spec.name_column:
                pairs, column = self._results(source, measure)
            else:
                pairs, column = self.pairs, self.other.read(source, self.pairs["row"], _as_column(measure))
            self.actions += [self._as_test(action, source) for action in column.actions]
            column = within_limits(replace(column, actions=()), measure, source)
            left_out = [pairs["patient"].filter(rows) for rows in (column.outside, column.absurd) if rows is not None]
            self.out_of_range[source] = sum(map(len, left_out))
            if self.out_of_range[source]:
                self.implausible[source] = pl.concat(left_out).unique().sort()
            self._tests[source] = pairs, column
        return self._tests[source]

    def _as_test(self, action: Action, test: str) -> Action:
        """Rewrite an action on a column so that it, and the setting that undoes it, refer to the test instead."""
        undo = action.undo
        if undo and undo.key[-1] in MeasureSpec.model_fields:
            undo = choice(undo.meaning, ["tables", self.other.name, "tests", test, undo.key[-1]], undo.value)
        return replace(action, column=f"{self.other.name}.{test}", undo=undo)

    def _results(self, test: str, measure: MeasureSpec) -> tuple[pl.DataFrame, TypedColumn]:
        names = {fold(name) for name in [test, *measure.names]}
        parts = [
            self._by_name[each].with_columns(name=pl.lit(name))
            for name in names
            for each in self._spellings.get(name, [])
        ]
        none = self.pairs.clear().with_row_index("order").with_columns(name=pl.lit(""))
        pairs = pl.concat([none, *parts]).sort("order")
        if not self.spec.value_column:
            return pairs, TypedColumn(pairs["row"].cast(pl.Float64))
        declared = _as_column(measure).model_copy(update={"kind": "numeric"})
        in_several_units = bool(measure.convert)  # until they are converted, the values have no one range
        column = self.other.read(
            self.spec.value_column, pairs["row"], declared, f"test: {test}", as_written=in_several_units
        )
        return pairs, self._in_one_unit(test, measure, pairs, replace(column, label=None, unit=None))

    def _in_one_unit(self, test: str, measure: MeasureSpec, pairs: pl.DataFrame, column: TypedColumn) -> TypedColumn:
        units = self.other.words(self.spec.unit_column, pairs["row"]) if self.spec.unit_column else None
        unit_keys = pairs["name"] if units is None else fold_all(units)
        values, converted = column.values, pl.repeat(False, pairs.height, eager=True)
        for written, formula in measure.convert.items():
            rows = ((unit_keys == fold(written)) | (pairs["name"] == fold(written))).fill_null(False)
            result = from_result(evaluate(formula, ["value"], lambda _: column, "a conversion")).values
            values, converted = result.zip_with(rows, values), converted | rows
        column = replace(column, values=values)
        if units is None:
            return column
        stated = ~converted & values.is_not_null() & ~is_missing(units).fill_null(True)
        if self.other.learning:
            self.link.units[test] = measure.unit or next(iter(units.filter(stated).mode().sort()), "")
        unit = self.link.units.get(test, "")
        foreign = stated & (unit_keys != fold(unit))
        if not foreign.any():
            return replace(column, unit=unit or None)
        if self.other.strict:
            row = foreign.arg_true()[0]
            problem = (
                f'{test} is in {quoted(units[row])} here, but its unit is "{unit}". Add a formula for it to `convert` '
                f"under [tables.{self.other.name}.tests.{test}]."
            )
            setting = f"tables.{self.other.name}.tests.{test}.convert"
            raise self.other.table.error(self.spec.unit_column or "", pairs["row"][row], problem, setting)
        problems = ('"' + units + f'" is not the unit "{unit}"').set(~foreign, None)
        return replace(column, problems=problems if column.problems is None else column.problems.fill_null(problems))

    def _summarise(self, pairs: pl.DataFrame, column: TypedColumn, summary: Summary) -> TypedColumn:
        problems = self._with_time_problems(self._by_patient(pairs, column.problems))
        rows = pairs.with_columns(value=column.values).drop_nulls("value")
        if summary in ("count", "any"):
            found = rows.group_by("patient").len()
            counts = self._spread(found["patient"], found["len"]).fill_null(0)
            return replace(from_result(counts > 0 if summary == "any" else counts), problems=problems)
        if summary == "since_last":
            return replace(self._since_last(rows), problems=problems)
        if summary in ("mean", "sum", "sd", "slope"):
            return replace(self._calculated(rows, summary, column.unit), problems=problems)
        found = rows.group_by("patient").agg(getattr(pl.col("value"), summary)())
        at_limit = None if column.at_limit is None else self.any_row(pairs, column.at_limit)
        values = self._spread(found["patient"], found["value"])
        return replace(
            column, values=values, problems=problems, at_limit=at_limit, outside=None, absurd=None, coded=None
        )

    def _calculated(self, rows: pl.DataFrame, summary: Summary, unit: str | None) -> TypedColumn:
        patient, values = rows["patient"].to_numpy(), rows["value"].to_numpy()
        if summary == "slope":
            figures = repeated.slope(patient, values, rows["time"].to_numpy(), self.patients)
            step = self.spec.window_unit.removesuffix("s") if self.spec.window_unit else f"unit of {self.spec.time}"
            unit = f"{unit or ''} per {step}".strip()
        else:
            formula = {"sum": repeated.total, "mean": repeated.mean, "sd": repeated.standard_deviation}[summary]
            figures = formula(patient, values, self.patients)
        kind = "numeric" if summary in ("sd", "slope") else None  # even where they take few values
        return TypedColumn(pl.Series(figures, nan_to_null=True), unit=unit, kind=kind)

    def _since_last(self, rows: pl.DataFrame) -> TypedColumn:
        """Give the time from each patient's last row to the end of the window."""
        assert self.spec.window
        last = rows.group_by("patient").agg(pl.col("time").max())
        values = self._spread(last["patient"], self.spec.window[1] - last["time"])
        return TypedColumn(values, unit=self.spec.window_unit or f"units of {self.spec.time}", kind="numeric")

    def _spread(self, patients: pl.Series, values: pl.Series) -> pl.Series:
        """Expand the values of some patients to one for every patient, with null for the others."""
        place = np.full(self.patients, len(values))
        place[patients.to_numpy()] = np.arange(len(values))
        return values.extend_constant(None, 1).gather(place)

    def _by_patient(self, pairs: pl.DataFrame, problems: pl.Series | None) -> pl.Series | None:
        if problems is None:
            return None
        found = pl.DataFrame({"patient": pairs["patient"], "problem": problems}).drop_nulls()
        found = found.unique("patient", keep="first")
        return self._spread(found["patient"], found["problem"] + f" in {self.other.table.source}")

    def _with_time_problems(self, problems: pl.Series | None) -> pl.Series | None:
        if problems is None or self._time_problems is None:
            return self._time_problems if problems is None else problems
        return problems.fill_null(self._time_problems)


def _as_column(measure: MeasureSpec) -> ColumnSpec:
    return ColumnSpec(**measure.model_dump(include={"min", "max", "missing_values", "real_values"}))


def _no_time_of_day(times: pl.Series) -> bool:
    return bool((times.dt.truncate("1d") == times).all())
