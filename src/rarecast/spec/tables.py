"""The other tables that a study joins to its table of patients."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, FiniteFloat, model_validator

from rarecast.spec.base import Names
from rarecast.spec.columns import File, Limits, Values
from rarecast.spec.reading import Reading

__all__ = ["MeasureSpec", "Summary", "TableSpec", "Window"]

Summary = Literal["first", "last", "min", "max", "mean", "sum", "count", "any", "sd", "slope", "since_last"]


def _start_then_end(window: list[float]) -> list[float]:
    if len(window) != 2 or window[0] > window[1]:
        raise ValueError(f"a window is a start and a later end, such as [0, 24], got {window}")
    return window


Window = Annotated[list[FiniteFloat], AfterValidator(_start_then_end)]


class MeasureSpec(Limits):
    names: Values = []
    """Other names under which the table records this test."""
    convert: dict[str, str] = {}
    """A formula for each other unit or name, such as { "°F" = "(value - 32) / 1.8" }."""
    summaries: list[Summary] = []
    """This test's summaries, where they differ from the table's."""


class TableSpec(Reading):
    file: File | None = None
    """The table's file. A relative path starts at the folder of study.toml."""
    key: Names
    """The columns that say whose row this is."""
    main_key: Names = []
    """The same columns in the table of patients, where their names differ."""
    take: Names = []
    """The columns to add or summarise. By default, all of them."""
    summaries: list[Summary] = []
    """How a patient's many rows become one: first, last, min, max, mean, sum, count, any, sd, slope, since_last."""
    time: str | None = None
    """The column that says when a row was recorded."""
    start: str | None = None
    """The patient's own start, in the table of patients. Leave it out if `time` already counts from there."""
    window: Window | None = None
    """Only rows from this long after the start to this long after it, both included, reach a predictor."""
    window_unit: Literal["minutes", "hours", "days"] | None = None
    """The unit of the window, and of slope and since_last. It is needed where `time` holds dates."""
    name_column: str | None = None
    """The column that names the test, where each row is one result."""
    value_column: str | None = None
    """The column that holds the result."""
    unit_column: str | None = None
    """The column that holds the result's unit."""
    tests: dict[str, MeasureSpec] = {}
    """One name, one unit and a plausible range for each test."""
    other_tests: bool = True
    """Whether tests that are not under `tests` become predictors too."""

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        needs = [
            ("time", "window"),
            ("window", "time"),
            ("start", "time"),
            ("value_column", "name_column"),
            ("unit_column", "value_column"),
            ("name_column", "summaries"),
            ("tests", "summaries"),
        ]
        for given, needed in needs:
            if getattr(self, given) and not getattr(self, needed):
                raise ValueError(f"a table with {given} needs {needed} too")
        if not self.key or len(self.main_key) not in (0, len(self.key)):
            raise ValueError("key must name a column, and main_key as many columns as key")
        asked = {*self.summaries, *(summary for test in self.tests.values() for summary in test.summaries)}
        if asked & {"first", "last", "slope", "since_last"} and not self.time:
            raise ValueError("first, last, slope and since_last need time and window")
        if self.name_column and not self.value_column and asked - {"count", "any", "since_last"}:
            raise ValueError("without value_column, the only summaries are count, any and since_last")
        return self
