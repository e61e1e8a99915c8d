"""Dates and times as people write them. A time with an offset is read in UTC."""

from typing import Literal

import polars as pl

__all__ = [
    "LOOKS_LIKE_DATE",
    "LOOKS_LIKE_TIME",
    "Order",
    "dates_from_numbers",
    "in_other_order",
    "order_shown",
    "parse_dates",
    "usual_order",
]

Order = Literal["day_first", "month_first"]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_TIME = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?\s*(?P<half>[ap]m)?"
_ZONE = r"\s*(?:z|utc|(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
_DATE = (
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/. ]+(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., ]+"
    r"(?P<c>\d{4}|\d\d?)"
)
LOOKS_LIKE_DATE = rf"(?i)^{_DATE}(?:[t ,:]+{_TIME}{_ZONE})?$"
LOOKS_LIKE_TIME = rf"(?i)^{_TIME}$"
_SPREADSHEET_DAYS_TO_1970 = 25_569


def _only_in_order(cells: pl.Series) -> dict[Order, pl.Series]:
    parts = cells.str.extract_groups(r"^(\d\d?)[-/. ](\d\d?)[-/. ]\d{4}").struct.unnest().cast(pl.Int8, strict=False)
    orders: list[Order] = ["day_first", "month_first"]
    return {order: part.is_between(13, 31).fill_null(False) for order, part in zip(orders, parts, strict=True)}


def order_shown(cells: pl.Series) -> set[Order]:
    """Find which orders of day and month are proved by some cell, as 25/03 proves that the day is first."""
    return {order for order, shows in _only_in_order(cells).items() if shows.any()}


def usual_order(cells: pl.Series) -> Order | None:
    """Give the order of day and month in at least 90% of the unambiguous cells, or None if there is none."""
    counts = {order: int(shows.sum()) for order, shows in _only_in_order(cells).items()}
    return next((order for order, count in counts.items() if count and count >= 0.9 * sum(counts.values())), None)


def in_other_order(cells: pl.Series, order: Order) -> pl.Series:
    """Flag the cells that cannot be read in this order."""
    return _only_in_order(cells)["month_first" if order == "day_first" else "day_first"]


def dates_from_numbers(numbers: pl.Series) -> pl.Series:
    """Convert 20210403, or a spreadsheet's count of days, to a date. A number that could be a year is null."""
    number = pl.first()
    seconds = ((number - _SPREADSHEET_DAYS_TO_1970) * 86_400).round().cast(pl.Int64, strict=False)
    digits = number.cast(pl.Int64, strict=False).cast(pl.String)
    return (
        numbers.cast(pl.Float64)
        .to_frame()
        .select(
            pl.when(number.is_between(2_200, 80_000))
            .then((seconds * 1_000_000).cast(pl.Datetime("us")))
            .when(number.is_between(18_000_101, 22_001_231))
            .then(digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False))
        )
        .to_series()
    )


def parse_dates(cells: pl.Series, order: Order | None) -> pl.Series:
    """Parse stripped cells as dates. Null for a non-date, a two-digit year, or 03/04/2021 without an `order`."""
    spaced = cells.str.to_lowercase().str.replace(r"^(\d\d?)([a-z]{3})(\d{4})", "$1 $2 $3")  # SAS: 03APR2021
    parts = spaced.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").str.extract_groups(LOOKS_LIKE_DATE).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int32, strict=False)

    def month_named(name: str) -> pl.Expr:
        return pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int32)

    a, b, c = number("a"), number("b"), number("c")
    year_first = pl.col("a").str.len_chars().eq(4) & a.is_not_null()
    day_first = (
        pl.when(a.is_null() | (b > 12))
        .then(False)
        .when(b.is_null() | (a > 12) | (a == b))
        .then(True)
        .otherwise(pl.lit(order == "day_first" if order else None, dtype=pl.Boolean))
    )
    month_a, month_b = pl.coalesce(a, month_named("a")), pl.coalesce(b, month_named("b"))
    year = pl.when(year_first).then(a).when(c >= 1000).then(c)
    month = pl.when(year_first | day_first).then(month_b).when(~day_first).then(month_a)
    day = pl.when(year_first).then(c).when(day_first).then(a).otherwise(b)
    midnight = pl.concat_str(year, month, day, separator="-").str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    offset = (60 * number("zone_hour") + number("zone_minute").fill_null(0)) * (2 * (pl.col("sign") == "+") - 1)
    minutes = (60 * hour + number("minute")).fill_null(0) - offset.fill_null(0)
    seconds = 60 * minutes + pl.col("second").cast(pl.Float64, strict=False).fill_null(0)
    dates = parts.select(midnight + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))).to_series()
    return dates.fill_null(dates_from_numbers(cells.cast(pl.Float64, strict=False))) if dates.has_nulls() else dates
