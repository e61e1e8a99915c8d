"""The rules that split a note into words, or a cell into codes, and mark the words that are negated.

The rules are regular expressions, applied in order. They are saved with a model, so that it always reads a cell as its
study did, and the calculator runs the very same ones. So they use only what Rust's and JavaScript's engines share: no
lookaround, and no `\\b`, `\\w` or `\\d`.
"""

import polars as pl

from rarecast.recipe.text_rules import TEXT_RULES, Rules

__all__ = ["MOST_CHARACTERS", "NEGATED", "TEXT_RULES", "Rules", "split"]

MOST_CHARACTERS = 20_000  # of a cell; the rest is not read
NEGATED = "no "  # put before a negated word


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
