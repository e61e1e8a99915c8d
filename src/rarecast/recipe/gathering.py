"""Each patient's many codes, or notes, as one cell."""

import polars as pl

from rarecast.recipe.derive import has_code
from rarecast.recipe.words import MOST_CHARACTERS

__all__ = ["gather", "without_codes"]

# Two breaks, since a rule may reach over one: the full stop in "Dr. Smith".
_BETWEEN = {"code": "; ", "text": " .\n"}


def gather(patient: pl.Series, cells: pl.Series, kind: str) -> pl.DataFrame:
    """Join each `patient`'s distinct cells, which are given in time order, into one `cell`.

    The latest comes first, so that it is the oldest that are not read if the whole is longer than a cell may be.
    """
    between = _BETWEEN[kind]
    length = pl.col("cell").str.len_chars().cast(pl.Int64) + len(between)
    before = length.cum_sum() - length  # the characters of all the rows above
    return (
        pl.DataFrame({"patient": patient, "cell": cells})
        .drop_nulls()
        .reverse()
        .unique(keep="first", maintain_order=True)
        .sort("patient", maintain_order=True)
        .with_columns(before=before)
        .filter(pl.col("before") - pl.col("before").first().over("patient") <= MOST_CHARACTERS + len(between))
        .group_by("patient")
        .agg("cell")
        .with_columns(pl.col("cell").list.join(between))
    )


def without_codes(rows: pl.DataFrame, codes: list[str]) -> pl.DataFrame:
    """Give each code in a `cell` a row of its own, and leave out those under these prefixes or ranges."""
    single = rows.with_columns(pl.col("cell").str.extract_all(r"[^\s,;|+/]+")).explode("cell")
    return single.filter(~has_code(single["cell"], codes))
