"""Divide one patient's text or codes among their words, to say which of them raise the risk and which lower it.

A word is named only if the model has a weight for the whole of it, so that at least 10 training patients had it.
"""

import numpy as np
import polars as pl

from rarecast.model.arrays import Flags, Floats
from rarecast.model.pipeline import RiskFunction
from rarecast.model.terms import TermScore
from rarecast.recipe import hashing
from rarecast.recipe.documents import Documents

__all__ = ["ANY_ENDING", "leading_words", "term_score_of", "word_parts"]

ANY_ENDING = "*"
"""It follows a parent code, so that I21* stands for every code that starts with I21."""

_LEAST_SHARE = 0.2  # of the leading word's part, for another to be named beside it


def term_score_of(function: RiskFunction, place: int) -> TermScore | None:
    """Find the score of the predictor in this column of the matrix, in the first of the model's pipelines with one.

    A blend's members learn it from the same rows, so theirs are alike.
    """
    pipelines = (pipeline for member in function.members for pipeline in member.pipelines)
    own = (score for each in pipelines for score in each.preparation.term_scores if each.inputs[score.source] == place)
    return next(own, None)


def word_parts(score: TermScore, documents: Documents, target: int = 0) -> pl.DataFrame:
    """Divide each document's score, less the typical one, among its words. The parts add up to that exactly.

    The columns are `document` and `word`, which are places in `documents`, and `part`. The weight of a pair goes half
    to each of its words, and the typical score is taken evenly from all of them.
    """
    weights, sizes = score.of_words(documents)
    owners, entries, words = documents.owners, documents.entries, len(documents.words)
    size = np.bincount(owners, sizes[entries], len(documents.keys))
    halves = np.vstack([np.arange(words).repeat(2).reshape(-1, 2), documents.pairs])
    half = weights[entries, target] / np.sqrt(np.maximum(size, 1))[owners] / 2
    return (
        pl.DataFrame({"document": owners.repeat(2), "word": halves[entries].ravel(), "part": half.repeat(2)})
        .group_by("document", "word", maintain_order=True)
        .sum()
        .with_columns(pl.col("part") - float(score.typical[target]) / pl.len().over("document"))
    )


def leading_words(
    function: RiskFunction,
    place: int,
    documents: Documents,
    keys: Floats,
    *,
    raising: Flags,
    target: int = 0,
    most: int = 3,
    hidden: Flags | None = None,
) -> pl.Series:
    """List, for each row, the words or codes that do most to raise the target's risk, or to lower it.

    Args:
        function: A fitted or loaded model.
        place: The predictor's column in the matrix.
        documents: Its documents.
        keys: Its values in the rows to explain.
        raising: For each row, whether to name what raises the risk: the sign of the predictor's SHAP value.
        target: The class whose risk is meant, when there are more than two.
        most: How many to name. The strongest is first, and a list may be empty.
        hidden: Marks the entries of `documents` that must not be named.
    """
    if (score := term_score_of(function, place)) is None:
        return pl.Series([[]] * len(keys), dtype=pl.List(pl.String))
    named = word_parts(score, documents, target).with_columns(name=_known_names(score, documents).gather("word"))
    if hidden is not None:
        named = named.filter(~hidden[named["word"].to_numpy()])
    leaders = (
        named.drop_nulls("name")
        .group_by("document", "name", raising=pl.col("part") > 0)
        .agg(pl.col("part").abs().sum())
        .filter(pl.col("part") > _LEAST_SHARE * pl.col("part").max().over("document", "raising"))
        .sort("part", "name", descending=[True, False])
        .group_by("document", "raising")
        .agg(pl.col("name").head(most))
    )
    rows = pl.DataFrame({"document": documents.places(keys), "raising": raising})
    return rows.join(leaders, ["document", "raising"], "left", maintain_order="left")["name"].fill_null([])


def _known_names(score: TermScore, documents: Documents) -> pl.Expr:
    """Name each word that the model knows whole. Another code takes its nearest known parent's name; the rest, none."""
    is_known = np.isin(documents.hashes[: len(documents.words)], score.terms)
    names = [documents.label(word) if known else None for word, known in enumerate(is_known)]
    if documents.kind == "code":
        owners, parents = hashing.prefixes(documents.words)
        lengths = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
        is_stand_in = np.isin(parents, score.terms) & ~is_known[owners]
        for word, length in zip(owners[is_stand_in], lengths[is_stand_in], strict=True):  # the longest comes last
            names[word] = documents.label(word)[:length] + ANY_ENDING
    return pl.lit(pl.Series(names, dtype=pl.String))
