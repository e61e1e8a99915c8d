"""The rules that split a cell into codes, chosen to suit a column.

They are written as `words.py` says. A code comes out the same whether a file has it as typed or as a number: 038.90
and 38.9 are one code, and so are I21.4, i214 and "I21.4 Acute infarction".
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.recipe.words import Rules, split
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM
from rarecast.tables.cells import share

__all__ = ["CODE_RULES", "ICD_9", "code_rules", "code_tokens", "decimal_points"]

ICD_9 = r"^([0-9]{1,3}(\.[0-9]{1,2})?|[0-9]{4,5}|v[0-9]{2}(\.?[0-9]{1,2})?|e[0-9]{3}(\.?[0-9])?)$"

_LETTERED = r"[a-z]{1,2}[0-9][0-9a-z.]+"  # as in ICD-10, ATC and OPCS
_SAMPLE_CELLS = 20_000
_NEARLY_ALL = 0.9

# These leave each token, with its points, between spaces of its own.
_SEPARATE: Rules = (
    (r"^( +[a-z]?[0-9]{1,3}),([0-9]{1,2} +)$", "$1.$2"),  # a decimal comma
    (r"^( +[1-9][0-9]?)[,. ]([0-9]{3} +)$", "$1$2"),  # a mark for thousands
    (r"^ +(?:[−–][0-9.]+|\([0-9]\)|[0-9]-) +$", " "),  # other ways to write -9
    (r"vit(?:amin|\.)? b ?12|covid.?19", " "),  # in a description
    (r"([0-9]{4})/([0-9](?:[^0-9]|$))", "$1$2"),  # a tumour's behaviour, as in 8140/3
    (r"[^\p{L}\p{N}._-]+", "  "),
    (r" -[0-9.]+ ", " "),  # -9 stands for no code
    (r"[_-]+([a-z][0-9]{2}|\p{L}{3})", "  $1"),
    (r"([0-9]\.[0-9]+)-([0-9]{3})", "$1  $2"),
    (r"[_-]+", ""),
    (r"\.+ ", " "),
    (r" \.+", " "),
    (r" ([a-z][0-9]{2})\.?x ", " $1 "),  # a filler
)
_NO_TRAILING_ZEROS: Rules = ((r" ([0-9]+)\.0+ ", " $1 "), (r" ([0-9]+\.[0-9]*[1-9])0+ ", " $1 "))
_NO_POINTS: Rules = ((r"\.", ""),)

CODE_RULES: Rules = (*_SEPARATE, *_NO_POINTS)
"""For codes of which nothing more is known."""


def code_tokens(cells: pl.Series) -> pl.DataFrame:
    """List the codes and words of each `cell` in order. Each `word` is in lower case, and has its points and zeros."""
    return split(cells, _SEPARATE).select("cell", "word")


def decimal_points(cells: pl.Series, rules: Rules) -> dict[str, int]:
    """Find how many characters stand before the point, in each code that these rules take one from."""
    if rules[-1:] != _NO_POINTS:
        return {}
    codes = split(cells.drop_nulls().unique(), rules[:-1])["word"].unique().sort()
    return {code.replace(".", ""): code.index(".") for code in codes if "." in code}


def code_rules(cells: pl.Series, patient: NDArray[np.int64] | None = None, hide_below: int = 0) -> Rules:
    """Choose the rules for a column of codes. They may spell a code, but only one that enough patients have."""
    rows = cells.is_not_null().arg_true()
    rows = rows.gather_every(1 + len(rows) // _SAMPLE_CELLS)
    rules = (*_SEPARATE, *_only_codes(code_tokens(cells.gather(rows))))
    tokens = split(cells.gather(rows), rules)
    if share(tokens["word"], r"\..*\.") > 1 - _NEARLY_ALL:  # without their points, 1.12.3 and 11.2.3 would be one
        return rules
    owner = rows.to_numpy() if patient is None else patient[rows.to_numpy()]
    tokens = tokens.with_columns(patient=pl.Series(owner).gather(tokens["cell"]))
    numbers = tokens.filter(pl.col("word").str.contains(r"^[0-9]+(\.[0-9]+)?$"))
    if numbers.is_empty():
        return (*rules, *_NO_POINTS)
    width = _width(numbers["word"], is_icd_9=share(tokens["word"], ICD_9) > _NEARLY_ALL)
    padding = tuple((f" ([0-9]{{{own}}})([. ])", f" {'0' * (width - own)}$1$2") for own in range(1, width))
    numbers = numbers.with_columns(word=split(numbers["word"], padding)["word"])
    patients = numbers.group_by("word").agg(pl.col("patient").n_unique())
    common = patients.filter(pl.col("patient") >= max(FEWEST_PATIENTS_A_TERM, hide_below))["word"].sort().to_list()
    return (*rules, *padding, *_leading_zeros(common, patients["word"]), *_trailing_zeros(common), *_NO_POINTS)


def _only_codes(tokens: pl.DataFrame) -> Rules:
    """Drop the words that describe the codes, unless the codes are themselves words."""
    word, cells = pl.col("word"), tokens["cell"].n_unique()

    def cells_with(pattern: str) -> int:
        return tokens.filter(word.str.contains(pattern))["cell"].n_unique()

    numbered = cells_with("[0-9]")
    is_described = cells_with(r"^\p{L}{3,}$") > (1 - _NEARLY_ALL) * cells
    if numbered <= cells / 2 or (is_described and cells_with("[0-9][0-9a-z.]{2}|[a-z][0-9]{2}") <= cells / 2):
        return ()
    if cells_with(f"^{_LETTERED}$") >= 0.99 * numbered and (is_described or not cells_with("^[0-9]{3}")):
        code = _LETTERED
    elif is_described:
        code = r"[^ ]*(?:[0-9][0-9.]{2}|[a-z][0-9]{2})[^ ]*"
    else:
        code = "[^ ]*[0-9][^ ]*" if numbered > _NEARLY_ALL * cells else "[^ ]+"
    return ((f"( {code} )| [^ ]+ ", "$1"),)


def _width(numbers: pl.Series, *, is_icd_9: bool) -> int:
    """Find the digits that a code has before its point, where a spreadsheet could drop leading zeros. Else give 0."""
    whole = numbers.str.extract("^([0-9]+)").filter(numbers != "0")
    widths = whole.str.len_chars().to_numpy()
    if not len(widths):
        return 0
    usual, has_zeros = int(np.bincount(widths).argmax()), whole.str.starts_with("0").any()
    is_fixed = (widths > usual).mean() < 0.01 and (widths == usual).mean() > 0.7
    if is_icd_9 and usual == 3 and is_fixed:
        return 3
    if has_zeros:
        return usual if (widths == usual).mean() > _NEARLY_ALL else 3 * (is_icd_9 and widths.min() >= 3)
    return usual if is_fixed and 0 < (widths < usual).mean() < 1 - _NEARLY_ALL else 0


def _leading_zeros(common: list[str], every: pl.Series) -> Rules:
    """Restore the zeros of common codes whose width does not show them: without its point, 0389 is saved as 389."""
    seen, rules = set(every), []
    for zeros in ("0", "00"):
        bare = [code.removeprefix(zeros) for code in common if code.startswith(zeros) and "." not in code]
        if bare := [code for code in bare if len(code) >= 3 and code[0] != "0" and code not in seen]:
            rules.append((f" ({'|'.join(bare)}) ", f" {zeros}$1 "))
    return tuple(rules)


def _trailing_zeros(common: list[str]) -> Rules:
    """Drop the zeros that a spreadsheet would, and give each common code back those that it was typed with."""
    bare = {code: code.rstrip("0").rstrip(".") if "." in code else code for code in common}
    if len(set(bare.values())) < len(bare):
        return ()  # the column tells 250.0 from 250.00
    lost: dict[str, list[str]] = {}
    if any("." in each for each in bare.values()):  # or else they are whole numbers, saved as 15451.0
        for code, short in bare.items():
            lost.setdefault(code.removeprefix(short).lstrip("."), []).append(short.replace(".", r"\."))
    return (
        *_NO_TRAILING_ZEROS,
        *((f" ({'|'.join(codes)}) ", f" $1.{zeros} ") for zeros, codes in lost.items() if zeros),
    )
