"""What the numbers in a statistical package's file stand for: dates, times, and decimals stored in few bytes."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import polars as pl

__all__ = ["Clock", "as_dates", "clock_of", "from_short_sas", "from_single"]

_DAY = 86_400
_1960, _1582 = datetime(1960, 1, 1), datetime(1582, 10, 14)


@dataclass(frozen=True)
class Clock:
    """How a file counts time: as so many steps from an origin."""

    origin: datetime
    step: Literal["millisecond", "second", "day", "week", "month", "quarter", "half-year"]
    is_time: bool = False  # of day, or a duration


_SECONDS = {"millisecond": 0.001, "second": 1, "day": _DAY}
_STEPS_A_YEAR = {"week": 52, "month": 12, "quarter": 4, "half-year": 2}
# Stata's letter gives the step, and the rest is only display. Its years (%ty) are plain numbers already.
_STATA = {
    r"%-?t?d.*": Clock(_1960, "day"),
    r"%-?t[cC].*": Clock(_1960, "millisecond"),
    r"%-?tw.*": Clock(_1960, "week"),
    r"%-?tm.*": Clock(_1960, "month"),
    r"%-?tq.*": Clock(_1960, "quarter"),
    r"%-?th.*": Clock(_1960, "half-year"),
}
_SAS = {
    r"(DATE|DAY|DOWNAME|JULDAY|JULIAN|MINGUO|MONNAME|MONTH|MONYY|NENGO|QTRR?|YEAR|YYMON|WEEK[UVW]|WEEKDAY"
    r"|(WEEK|WORD)DAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(B|E|IS)8601DA|NLDATE[A-Z]*"
    r"|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX))[\d.]*": Clock(_1960, "day"),
    r"(DATETIME|DATEAMPM|MDYAMPM|TOD|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601(D[NTXZ]|LX)|NLDATM[A-Z]*"
    r"|EURDFDT)[\d.]*": Clock(_1960, "second"),
    r"(TIME|TIMEAMPM|HHMM|HOUR|(B|E|IS)8601(T[MXZ]|LZ)|NLTIME|NLTIMAP)[\d.]*": Clock(_1960, "second", is_time=True),
}
_SPSS = {
    r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": Clock(_1582, "second"),
    r"D?TIME[\d.]*": Clock(_1582, "second", is_time=True),
}
_CLOCKS = {".dta": _STATA, ".sas7bdat": _SAS, ".xpt": _SAS, ".sav": _SPSS, ".zsav": _SPSS, ".por": _SPSS}


def clock_of(display_format: str, suffix: str) -> Clock | None:
    """Find how a column with this display format counts time, or None. pyreadstat knows only some formats."""
    text = display_format if suffix == ".dta" else display_format.upper()
    return next((clock for pattern, clock in _CLOCKS[suffix].items() if re.fullmatch(pattern, text)), None)


def as_dates(numbers: pl.Series, clock: Clock) -> pl.Series:
    """Convert stored numbers to dates or times of day. Durations of over a day stay numbers, of seconds.

    A number that is no date of the years 1 to 9999 becomes blank.
    """
    number = pl.first().cast(pl.Float64)
    if clock.step in _SECONDS:
        seconds = number * _SECONDS[clock.step]
        is_first_day = numbers.to_frame().select(seconds.is_between(0, _DAY, closed="left").all()).item()
        if clock.is_time and not is_first_day:
            return numbers
        first, last = ((limit - clock.origin).total_seconds() for limit in (datetime.min, datetime.max))
        elapsed = (pl.when(seconds.is_between(first, last)).then(seconds) * 1000).round().cast(pl.Int64)
        dates = pl.lit(clock.origin) + pl.duration(milliseconds=elapsed)
        if is_first_day and clock.step != "day":
            dates = dates.dt.time()
    else:
        steps = _STEPS_A_YEAR[clock.step]
        year = clock.origin.year + (number / steps).floor()
        year, within = pl.when(year.is_between(1, 9999)).then(year).cast(pl.Int32), (number % steps).cast(pl.Int32)
        if clock.step == "week":  # each year's first week starts on 1 January
            dates = pl.datetime(year, 1, 1) + pl.duration(weeks=within)
        else:
            dates = pl.datetime(year, 1 + within * (12 // steps), 1)
    return numbers.to_frame().select(dates).to_series()


def from_single(numbers: pl.Series) -> pl.Series:
    """Restore the decimals that were typed, where a column was once of 4-byte floats: 38.3, not 38.2999992."""
    number = pl.first().cast(pl.Float64)
    single = number.cast(pl.Float32)
    for part in (numbers.head(100), numbers):
        if not part.to_frame().select((single.cast(pl.Float64) == number).all()).item():
            return numbers
    shortened = [number.round_sig_figs(digits) for digits in (6, 7)]
    return _first_that_fits(numbers, [pl.when(each.cast(pl.Float32) == single).then(each) for each in shortened])


def from_short_sas(numbers: pl.Series, length: int) -> pl.Series:
    """Restore the decimals that were typed, where SAS kept only the first `length` of each number's 8 bytes."""
    number, bits = pl.first(), 8 * length - 12
    shortened = [number.round_sig_figs(digits) for digits in range(1, math.ceil(bits * math.log10(2)) + 1)]
    return _first_that_fits(
        numbers, [pl.when((each / number).is_between(1, 1 + 2.0**-bits)).then(each) for each in shortened]
    )


def _first_that_fits(numbers: pl.Series, shortened: list[pl.Expr]) -> pl.Series:
    """Replace each fractional value by its first non-null rounding in `shortened`, if it has one."""
    number = pl.first().cast(pl.Float64)
    whole = pl.when(number == number.floor()).then(number)
    return numbers.to_frame().select(pl.coalesce(whole, *shortened, number)).to_series()
