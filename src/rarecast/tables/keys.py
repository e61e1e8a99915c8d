"""Identifiers, in a form that is equal however a table happened to write them."""

import polars as pl

from rarecast.tables.cells import as_text, is_missing

__all__ = ["key_text"]


def key_text(cells: pl.Series, missing_values: list[str]) -> pl.Series:
    """Normalise identifiers: 7, "007" and "7.0" are one key, as are "ab1" and "AB1 ". Long IDs stay exact."""
    whole = cells if cells.dtype.is_integer() else as_text(cells).cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count() and not missing_values:
        return whole.cast(pl.String)
    text = as_text(cells).str.strip_chars()
    key = pl.first()
    number = key.cast(pl.Float64, strict=False)
    written_as_decimal = key.str.contains(r"^\d+\.00?$|^\d(\.\d+)?e\+\d\d$") & (number < 2**53) & (number % 1 == 0)
    plain = pl.when(written_as_decimal).then(number.cast(pl.Int64, strict=False).cast(pl.String)).otherwise(key)
    text = text.set(is_missing(text, missing_values).fill_null(False), None).str.normalize("NFKC").str.to_lowercase()
    plain = pl.when(key.str.contains(r"^\d{1,3}([,. ]\d{3})+$")).then(key.str.replace_all(r"\D", "")).otherwise(plain)
    return text.to_frame().select(plain.str.replace(r"^0+(\d+)$", "$1")).to_series()
