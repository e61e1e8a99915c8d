"""Numbers as people write them: 1,5 and 1 234.5 and <0.01 and 90+ and 2.8 L.

A cell's own shape decides how it is read. Only a cell such as 1,234 needs more: the column's decimal mark, or the
size of the numbers that the study saw in that column.
"""

import math
from dataclasses import dataclass
from typing import Literal, cast

import polars as pl

from rarecast.tables.vocabulary import LAB_FLAG

__all__ = ["BRACKETED", "EITHER_WAY", "LARGEST", "Mark", "Size", "marks_shown", "parse_numbers", "settle", "size_of"]

LARGEST = 1e100  # anything beyond is a program's code for a blank, not a measurement

Mark = Literal[".", ","]
EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
BRACKETED = r"^\(([\d.,\s]+)\)$"
_LIMIT = r"^[<>≤≥]=?\s*|\s*\+$"
_GROUPED_BY_SPACES = r"^[+-]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?$"
_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$"
_DECIMAL_COMMA = r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?([eE][+-]?\d+)?$"
_PLAIN = dict(zip("０１２３４５６７８９．，－−–＜＞", "0123456789.,---<>", strict=True))


@dataclass(frozen=True)
class Size:
    """The powers of ten that bound a column's absolute values, and whether all the values are whole numbers."""

    low: float
    high: float
    whole: bool

    def fits(self, number: pl.Expr) -> pl.Expr:
        within = number.abs().is_between(self.low, self.high)
        return within & (number == number.round()) if self.whole else within


def size_of(values: pl.Series) -> Size | None:
    sizes = values.abs()
    least, most = cast(float | None, sizes.min()), cast(float | None, sizes.max())
    if least is None or most is None or not 0 < most < 1e300:
        return None
    low = 10.0 ** math.floor(math.log10(least)) if least >= 1 else 0.0
    whole = all((part == part.floor()).all() for part in (sizes.head(100), sizes))
    return Size(low, 10.0 ** math.ceil(math.log10(3 * most)), whole)


def parse_numbers(cells: pl.Series, suffix: str | None = None, *, brackets_are_minus: bool = True) -> pl.DataFrame:
    """Parse stripped cells to a `value` or null, whether it is `at_limit`, and the decimal mark that it `shows`.

    For a cell that could be read either way, `doubt` is its mark and `value` takes that mark as decimal.
    """
    text = pl.col("text")

    def number(digits: pl.Expr) -> pl.Expr:
        return digits.cast(pl.Float64, strict=False)

    doubt = text.str.contains(EITHER_WAY)
    with_point = pl.when(text.str.contains(_GROUPED_BY_COMMAS)).then(text.str.replace_all(",", "")).otherwise(text)
    with_comma = pl.when(text.str.contains(_DECIMAL_COMMA)).then(text.str.replace_all(r"\.", "").str.replace(",", "."))
    return (
        pl.LazyFrame({"text": cells})
        .with_columns(text.str.strip_suffix(suffix or "").str.replace(LAB_FLAG, "").str.strip_suffix(suffix or ""))
        .with_columns(text.str.replace_many(_PLAIN).str.strip_chars(" \xa0$€£"))
        .with_columns(text.str.replace(_LIMIT, ""), at_limit=text.str.contains(_LIMIT))
        .with_columns(text.str.replace(BRACKETED, "-${1}" if brackets_are_minus else "${1}"))
        .with_columns(text.str.replace(r"^([\d.,\s]+)-$", "-${1}"))
        .with_columns(
            pl.when(text.str.contains(_GROUPED_BY_SPACES)).then(text.str.replace_all(r"[\s'’]", "")).otherwise(text)
        )
        .with_columns(point=number(with_point), comma=number(with_comma))
        .with_columns(
            value=pl.when(doubt).then(number(text.str.replace(",", "."))).otherwise(pl.coalesce("point", "comma")),
            doubt=pl.when(doubt).then(text.str.extract(r"([.,])")),
        )
        .select(
            "doubt",
            "at_limit",
            value=pl.when(pl.col("value").abs() < LARGEST).then("value"),
            shows=pl.when(~doubt & text.str.contains(r"[.,]") & pl.col("value").is_not_null()).then(
                pl.when(pl.col("point").is_not_null()).then(pl.lit(".")).otherwise(pl.lit(","))
            ),
        )
        .collect(engine="in-memory")
    )


def marks_shown(parsed: pl.DataFrame) -> set[Mark]:
    return set(parsed["shows"].drop_nulls().unique())


def settle(parsed: pl.DataFrame, decimal: Mark | None, size: Size | None) -> pl.Series:
    """Give the parsed values, resolving cells such as 1,234 by `decimal` or `size`. Null where neither decides."""
    doubt, small = pl.col("doubt"), pl.col("value")
    large = (small * 1000).round()
    value = pl.when(doubt == (decimal or ".")).then(small).otherwise(large if decimal else None)
    if size:
        only_small, only_large = size.fits(small) & ~size.fits(large), size.fits(large) & ~size.fits(small)
        # 2.523 among weights in grams may be another unit rather than a thousands point, so it is not guessed.
        grouped = large if decimal == "," else pl.when(doubt == ",").then(large)
        value = pl.when(only_small).then(small).when(only_large).then(grouped).otherwise(value)
    return parsed.select(pl.when(doubt.is_null()).then(small).otherwise(value)).to_series()
