"""When two cells, or two column names, are the same, and which cells mean missing."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

import polars as pl

from rarecast.errors import InputError, nearest
from rarecast.tables.vocabulary import MISSING, SAME_UNITS

__all__ = [
    "SPREADSHEET_ERROR",
    "as_text",
    "find_name",
    "fold",
    "fold_all",
    "is_missing",
    "map_distinct",
    "missing_spellings",
    "name_words",
    "number_text",
    "quoted",
    "require_name",
    "same_unit",
    "share",
    "tidy",
    "value_text",
]

SPREADSHEET_ERROR = r"^#[^\s!?]{2,12}[!?]$"  # in any language: #DIV/0!, #NAME?, #BOŞ!

_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")
_INVISIBLE = str.maketrans("", "", "\x00\u200b\ufeff")
_WHOLE_WITH_POINT = re.compile(r"-?\d+[.,]00?|-?\d\.\d+e[+-]\d\d")


def tidy(text: str) -> str:
    """Remove stray spaces and invisible characters."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def fold(text: str) -> str:
    """Normalise text for comparison: "Yes ", "yes" and "YES." give the same result, as do "1" and "1.0"."""
    key = tidy(unicodedata.normalize("NFKC", text)).translate(_PLAIN_PUNCTUATION).casefold()
    if _WHOLE_WITH_POINT.fullmatch(key):
        return number_text(float(key.replace(",", ".")))
    return key.removesuffix(".") or key


def name_words(name: str) -> str:
    """Split a column's name into plain words: "PatientID" and "patient_id" both become "patient id"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[_.-]+", " ", name))


def same_unit(first: str, second: str) -> bool:
    """Whether two spellings are one unit, as "µmol/L" and "umol/l" are."""
    plain = {
        re.sub(r"[\s°^()\[\]]|^x", "", fold(each)).replace("μ", "u").replace("mcg", "ug") for each in (first, second)
    }
    return len(plain) == 1 or any(plain <= spellings for spellings in SAME_UNITS)


def map_distinct(cells: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    distinct = cells.unique().drop_nulls().to_list()
    converted = [convert(cell) for cell in distinct]
    if converted == distinct:
        return cells
    return cells.replace_strict(distinct, converted, default=None, return_dtype=pl.String)


def fold_all(cells: pl.Series) -> pl.Series:
    return map_distinct(cells, fold)


def is_missing(cells: pl.Series, declared: Iterable[str] = ()) -> pl.Series:
    """Flag the cells that are a usual marker for missing, or one of `declared`. Cells must be stripped."""
    missing = pl.first().is_in(list(MISSING)) | pl.first().str.contains(SPREADSHEET_ERROR)
    if spellings := missing_spellings(declared):
        missing |= pl.first().str.to_lowercase().is_in(spellings)
    return cells.to_frame().select(missing).to_series()


def missing_spellings(declared: Iterable[str]) -> list[str]:
    """List the cells, in lower case, that these declared markers for missing stand for."""
    return [token.strip().lower() + end for token in declared for end in ("", ".0")]


def share(cells: pl.Series, pattern: str) -> float:
    """The share of the cells that match the pattern, or 0 if there are none."""
    return int(cells.str.contains(pattern).sum()) / max(len(cells), 1)


def number_text(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def value_text(value: float | str) -> str:
    return value if isinstance(value, str) else number_text(float(value))


def as_text(values: pl.Series) -> pl.Series:
    """Convert any column to text, with whole numbers written without a point."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype == pl.Datetime:
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    return values.cast(pl.String)


def quoted(cell: object) -> str:
    """Quote a cell for a message, on one line and cut short."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(cell)[:61])
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def find_name(name: str, known: Iterable[str]) -> str | None:
    """Find `name` among `known`, ignoring case, spaces and underscores if need be. None if absent or ambiguous."""
    known = tuple(known)
    if name in known:
        return name
    for simplify in (fold, _without_gaps):
        if matches := _by_simple_name(known, simplify).get(simplify(name)):
            return matches[0] if len(matches) == 1 else None
    return None


@lru_cache(maxsize=16)
def _by_simple_name(known: tuple[str, ...], simplify: Callable[[str], str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in known:
        names.setdefault(simplify(name), []).append(name)
    return names


def require_name(name: str, known: Iterable[str], *, source: str, setting: str | None = None) -> str:
    known = list(known)
    if (found := find_name(name, known)) is None:
        asked_by = f", which `{setting}` names" if setting else ""
        raise InputError(
            f'{source} has no column "{name}"{asked_by}. {nearest(name, known)}', setting=setting, column=name
        )
    return found


def _without_gaps(name: str) -> str:
    return re.sub(r"[ _]|(?<=\w)[.-](?=[^\W\d])", "", fold(name))
