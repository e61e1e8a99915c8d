"""The rules that split a note into words, or a cell into codes, and mark the words that are negated.

The rules are regular expressions, applied in order. They are saved with a model, so that it always reads a cell as its
study did, and the calculator runs the very same ones. So they use only what Rust's and JavaScript's engines share: no
lookaround, and no `\\b`, `\\w` or `\\d`. Negation follows NegEx (Chapman and others 2001, J Biomed Inform 34:301-310).
"""

from collections.abc import Iterable

import polars as pl

__all__ = ["MOST_CHARACTERS", "NEGATED", "TEXT_RULES", "Rules", "split"]

Rules = tuple[tuple[str, str], ...]
"""Pairs of a pattern and its replacement. They leave words between spaces, "." or "," at a break, and "‹" and "›"
around a negation."""

MOST_CHARACTERS = 20_000  # of a cell; the rest is not read
NEGATED = "no "  # put before a negated word

_WITHOUT_SPACES = r"\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}"
_BEFORE = ["no", "not", "denies", "denied", "deny", "denying", "without", "negative for", "neg", "free of", "never"]
_AFTER = ["denied", "absent", "negative", "neg", "ruled out"]
_TURNS = ["but", "however", "although", "except", "with", "has", "reports", "dx"]
_TITLES = ["dr", "mr", "mrs", "ms", "miss", "prof"]
_WORD = "(?: [^ .,‹›]+ )"


def _any_of(phrases: Iterable[str]) -> str:
    """Match any of the phrases as whole words, once each word has its own space on both sides."""
    return "(?: (?:" + "|".join(each.replace(" ", "  ") for each in sorted(phrases, key=len, reverse=True)) + ") )"


TEXT_RULES: Rules = (
    (r"[0-9]+(?:[.,:/-][0-9]+)*", " "),  # a number could identify a patient
    (r"n['’]t", " not"),
    (r"w/o", " without "),
    (f"([{_WITHOUT_SPACES}])", " $1 "),
    (r"[^\p{L}\p{M}.,;:!?()\n]+", " "),
    (r"[.;:!?()\n]", " . "),
    (",", " , "),
    (" +", "  "),
    (f"{_any_of(_TITLES)}(?: \\. )?{_WORD}", " . "),
    (f"({_any_of(_TURNS)})", " . $1"),
    (f"{_any_of(_BEFORE)}({_WORD}{{1,5}})", " ‹ $1 › "),
    (f"({_WORD}{{1,2}}){_any_of(_AFTER)}", " ‹ $1 › "),
)


def split(cells: pl.Series, rules: Rules) -> pl.DataFrame:
    """List the words of each cell in order: its `cell` index, the `word`, and whether it `follows` the word before.

    Words are in lower case, and a negated one starts with `NEGATED`.
    """
    text = " " + cells.str.slice(0, MOST_CHARACTERS).str.normalize("NFKC").str.to_lowercase() + " "
    for pattern, replacement in rules:
        # Rust would read "$1a" as a group named 1a.
        text = text.str.replace_all(pattern, replacement.replace("$1", "${1}").replace("$2", "${2}"))
    word = pl.col("word")
    is_word = ~word.is_in([".", ",", "‹", "›"])
    is_negated = ((word == "‹").cast(pl.Int32) - (word == "›").cast(pl.Int32)).cum_sum() > 0
    follows = (is_word.shift(1) & (pl.col("cell") == pl.col("cell").shift(1))).fill_null(False)
    return (
        pl.DataFrame({"word": text.str.extract_all("[^ ]+")})
        .with_row_index("cell")
        .explode("word")
        .drop_nulls()
        .with_columns(follows=follows, is_word=is_word, word=pl.when(is_negated).then(NEGATED + word).otherwise(word))
        .filter("is_word")
        .drop("is_word")
    )
