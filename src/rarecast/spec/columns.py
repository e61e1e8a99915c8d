"""What a table's columns mean, and the columns worked out from them."""

import os
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, FiniteFloat, model_validator

from rarecast.spec.base import Names, Settings

__all__ = ["ColumnSpec", "DerivedSpec", "File", "Limits", "Value", "Values", "as_list"]


def _as_text(value: Any) -> Any:
    if hasattr(value, "item"):  # a numpy scalar
        value = value.item()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    return value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _rising(cuts: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(cuts)):
        raise ValueError(f"each cut must be above the one before it, got {cuts}")
    return cuts


Value = Annotated[str, BeforeValidator(_as_text)]
"""What a cell holds. It may be given as a number, or as true or false."""
Values = Annotated[list[Value], BeforeValidator(as_list)]
File = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]


class Limits(Settings):
    label: str | None = None
    """The name that the report shows."""
    unit: str | None = None
    """The unit that the report shows."""
    missing_values: Values = []
    """Values that mean missing here."""
    real_values: Values = []
    """Values, such as 999 or "unknown", that are real here although they look like codes for missing."""
    min: FiniteFloat | None = None
    """The lowest plausible value. It replaces the limit that is found from the values."""
    max: FiniteFloat | None = None
    """The highest plausible value. It replaces the limit that is found from the values."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class ColumnSpec(Limits):
    kind: Literal["numeric", "category", "date", "text", "code"] | None = None
    """What the column holds. By default it is found from the values."""
    out_of_range: Literal["blank", "drop"] = "blank"
    """Whether a study blanks a value outside min and max, or leaves out its row. A new patient gets no risk."""
    value_labels: dict[Value, str] = {}
    """What each code stands for, such as { 1 = "male", 2 = "female" }."""
    merge: dict[str, Values] = {}
    """New levels, each with the values that it replaces."""
    missing_as: Value | None = None
    """The level, or the number, that a missing value stands for."""
    levels: Values = []
    """Every level, from lowest to highest."""
    reference: Value | None = None
    """The level that the others are compared with."""
    decimal: Literal[".", ","] | None = None
    """This column's decimal mark."""
    brackets: Literal["negative", "plain"] | None = None
    """Whether (13.1) is -13.1 or 13.1. By default it is found from the other values."""
    date_format: str | None = None
    """How this column's dates are written, such as "%d/%m/%y"."""
    ignore_words: Values = []
    """Words, pairs of words or codes that no model may use, in a column of text or codes."""
    keep_words: Values = []
    """Words or codes to use although they seem to state the outcome or to be names. "*" keeps all of the first sort."""


class DerivedSpec(Settings):
    name: str
    """The new column's name. Give its label, unit and range under [columns]."""
    formula: str | None = None
    """Arithmetic or a condition, such as "weight / power(height / 100, 2)"."""
    age_from: str | None = None
    """The date that an age or a duration is counted from."""
    age_at: str | None = None
    """The date that it is counted to."""
    age_in: Literal["years", "months", "weeks", "days", "hours"] = "years"
    """Its unit. Years and months are completed ones."""
    z_score: str | None = None
    """The column to express in standard deviations from the mean of its band."""
    within: str | None = None
    """The column, such as age, whose `cuts` or levels make the bands of a z-score."""
    bin: str | None = None
    """The column to divide into ordered levels at `cuts`."""
    cuts: Annotated[list[FiniteFloat], AfterValidator(_rising)] = []
    """Where each band or bin after the first starts."""
    labels: Values = []
    """The bins' names: one more than there are cuts."""
    codes: Values | dict[str, Values] = []
    """Code prefixes or ranges, such as ["E10-E14", "O24"], or named groups of them."""
    code_columns: Names = []
    """The columns that hold the codes. Write a column of another table as "table.column"."""
    count: bool = False
    """Count the prefixes, or groups, that a patient has, instead of flagging any."""
    points: dict[str, FiniteFloat] = {}
    """What a named group adds to the count, where that is not 1."""

    @model_validator(mode="after")
    def _check_one_way(self) -> Self:
        ways = [way for way in ("formula", "age_from", "z_score", "bin", "codes") if getattr(self, way)]
        if len(ways) != 1:
            raise ValueError(f'"{self.name}" needs exactly one of formula, age_from, z_score, bin and codes')
        partner = {"age_from": "age_at", "bin": "cuts", "codes": "code_columns"}.get(ways[0])
        if partner and not getattr(self, partner):
            raise ValueError(f'"{self.name}" has {ways[0]}, so it needs {partner} too')
        if self.labels and len(set(self.labels)) != len(self.cuts) + 1:
            raise ValueError(f'"{self.name}" has {len(self.cuts) + 1} bins, so it needs as many different labels')
        if unknown := set(self.points) - set(self.codes):
            raise ValueError(f'"{self.name}" gives points to "{min(unknown)}", which is not among its codes')
        return self
