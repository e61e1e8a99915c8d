"""How a file is read."""

from typing import Annotated, Literal

from pydantic import Field

from rarecast.spec.base import Settings
from rarecast.spec.columns import File, Value, Values

__all__ = ["Reading"]


class Reading(Settings):
    sheet: Value | None = None
    """The workbook's sheet, by name or by number from 1. By default, the one that has the study's columns."""
    encoding: str | None = None
    """The encoding of a text file that is neither Unicode nor Western European, such as "cp1251"."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between cells. By default it is found from the file."""
    header_row: Annotated[int, Field(ge=0, le=1000)] | None = None
    """The one row that holds the column names, from 1, or 0 if there is none. By default it is found from the file."""
    skip_labels: bool = True
    """Skip rows of units or labels under the column names, and rows that repeat the names."""
    skip_totals: bool = True
    """Skip rows of totals, averages and the like, and footnotes."""
    fill_merged: bool = True
    """Give the value of a workbook's merged cell to every row that it covers."""
    catalogue: File | None = None
    """The .sas7bcat file that holds a SAS table's value labels."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234 that could be read either way."""
    date_order: Literal["day_first", "month_first"] | None = None
    """The order of dates such as 03/04/2021 that could be read either way."""
    missing_values: Values = []
    """Values that mean missing in every column, besides blanks, NA and the like."""
