"""Finds the columns that hold free text, and tells them from names, addresses and categories with long labels."""

import polars as pl

from rarecast.tables import vocabulary
from rarecast.tables.cells import name_words, share
from rarecast.tables.column import TypedColumn

__all__ = ["is_personal", "is_written"]

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_PHRASE = rf"\p{{L}}\p{{M}}*[.,;:/+)]*[ ,;/+\n][^\p{{L}}]*\p{{L}}|{_UNSPACED}{{2}}|\p{{Hangul}}{{2}}"
_WORD = r"[\p{L}\p{M}]+"
_NAME = r"^[\p{L}\p{M}'’.-]+(,? [\p{L}\p{M}'’.-]+|,[\p{L}\p{M}'’.-]+){1,4}$"
_CAPITALS = r"^\p{Lu}.*[ ,](d'|al-|el-)?\p{Lu}[^ ,]*$"
_SAMPLE_CELLS = 5000
_END = 200  # characters
_FEWEST_DIFFERENT, _MANY_DIFFERENT = 15, 50


def is_written(column: TypedColumn, name: str, distinct: int) -> bool:
    """Whether the cells are phrases that someone wrote, rather than picked from a list."""
    if column.values.dtype != pl.String or column.value_labels or distinct <= _FEWEST_DIFFERENT:
        return False
    values = column.values.drop_nulls()
    sample = _sample(values).unique().str.to_lowercase()
    is_long = (sample.str.len_chars() > 2 * _END).sum() > len(sample) / 2  # a template may start and end alike
    is_varied = is_long or sample.str.replace_all(r"\P{L}+", " ").n_unique() > _FEWEST_DIFFERENT
    if share(sample, _PHRASE) <= 1 / 3 or not is_varied:
        return False
    if distinct > min(len(values) / 2, max(_MANY_DIFFERENT, min(len(values) / 5, 1000))):
        return True
    # People keep writing what nobody has written before, or else the same few words in many ways.
    spellings = values.str.to_lowercase().unique_counts()
    is_open = (spellings == 1).sum() > len(values) / (20 if _is_named_as_note(name) else 10)
    words = sample.str.extract_all(rf"{_UNSPACED}{{1,2}}|{_WORD}").explode().n_unique()
    return len(spellings) > 2 * _FEWEST_DIFFERENT and (is_open or sample.n_unique() > 1.5 * words)


def is_personal(column: TypedColumn, name: str) -> bool:
    """Whether written phrases are people's names or addresses."""
    if _is_named_as_note(name):
        return False
    if vocabulary.PERSONAL.fullmatch(name_words(name)):
        return True
    sample = _sample(column.values.drop_nulls())
    lower = sample.str.to_lowercase()
    if share(lower, vocabulary.CLINICAL_WORDS) > 0.2:
        return False
    if vocabulary.WHO_OR_WHERE.search(name_words(name)) or share(lower, "@") > 0.5:
        return True
    if share(sample, r"^\S+(\s+\S+){14}") > 0.2:
        return False
    is_address = share(lower, vocabulary.STREET) > 0.5 and share(sample, r"\d") > 0.5
    is_address |= share(sample, r"^\d+\w?,?( \p{Lu}\p{Ll}+,?){2}|^\p{Lu}\p{Ll}+( \p{L}+){0,2} \d+\w?(,|$)") > 0.8
    # Any phrase is common enough in some complaint, but no name is. Chinese, Japanese and Korean names are short.
    is_spread = (sample.unique_counts() <= max(0.03 * len(sample), 10)).all()
    is_capitalised = share(sample, _CAPITALS) > 0.8 or share(sample, r"\p{Ll}") < 0.1
    is_name = share(sample, _NAME) > 0.9 and (is_capitalised or share(sample, r"^\S+ \S+$") > 0.8)
    is_name |= share(sample, r"^[\p{Han}\p{Hangul}]{2,4}$") > 0.9
    return is_address or (is_name and is_spread)


def _is_named_as_note(name: str) -> bool:
    words = name_words(name)
    return bool(vocabulary.NOTE.search(words)) and not vocabulary.AUTHOR.search(words)


def _sample(values: pl.Series) -> pl.Series:
    """Take some cells, and of a long one only its two ends."""
    cells = values.gather_every(1 + len(values) // _SAMPLE_CELLS)
    is_short = cells.str.len_chars() <= 2 * _END
    return cells.zip_with(is_short, cells.str.head(_END) + " " + cells.str.tail(_END))
