"""Searches notes for words, and tells a mention from a denial."""

import re
from collections.abc import Sequence

import polars as pl

from rarecast.recipe.text_rules import MARK, TEXT_RULES
from rarecast.recipe.words import NEGATED, split
from rarecast.tables.cells import fold, fold_all

__all__ = ["mentions"]

_CELLS_AT_A_TIME = 30_000


def mentions(notes: pl.Series, terms: Sequence[str], *, negation: bool = True) -> tuple[pl.Series, pl.Series]:
    """Flag the notes that hold any of the terms, and then those that hold one but only in negated form.

    A term that is itself negated, such as "no fever", also finds the other ways to say so, such as "denies fever".
    Without `negation`, the terms are only looked for as they are written.
    """
    by_line = fold_all(notes)
    held = by_line.str.contains(_pattern(terms)).fill_null(False)
    if not negation:
        return held, held & False
    if notes.str.contains("\n").any():  # a phrase may run over a line's end, but a negation may not
        by_line = fold_all(notes.str.replace_all("\n", " ; ", literal=True))
    negated, found = _counts(by_line, _pattern(terms))
    only_negated = (negated > 0) & (negated == found)
    if denied := _denied_findings(terms):
        is_denied = _counts(by_line, _pattern(denied))[0] > 0
        return held | is_denied, only_negated & ~is_denied
    return held, only_negated


def _pattern(terms: Sequence[str]) -> str:
    patterns = []
    for term in terms:
        folded = fold(term)
        # "afebrile" must not match "febrile", but scripts without spaces have no starts of words.
        start = r"\b" if re.match("[0-9a-zÀ-ӿ]", folded) else ""
        if re.fullmatch(r"[0-9]+\.0+", term):  # a code such as 250.0, which folding takes for the number 250
            patterns.append(f"{start}{pl.escape_regex(term)}|^{pl.escape_regex(folded)}$")
        else:
            patterns.append(start + pl.escape_regex(folded))
    return "|".join(patterns)


def _counts(notes: pl.Series, pattern: str) -> tuple[pl.Series, pl.Series]:
    """Count each note's matches that are negated, and all its matches."""
    found = notes.str.count_matches(pattern).fill_null(0)
    distinct = notes.filter(found > 0).unique()
    negated = pl.zeros(len(distinct), pl.UInt32, eager=True)
    for start in range(0, len(distinct), _CELLS_AT_A_TIME):
        words = split(distinct.slice(start, _CELLS_AT_A_TIME).str.replace_all(pattern, MARK + "${0}"), TEXT_RULES)
        marks = words.filter(pl.col("word").str.starts_with(NEGATED)).group_by("cell")
        counts = marks.agg(pl.col("word").str.count_matches(MARK).sum())
        negated = negated.scatter(start + counts["cell"], counts["word"])
    return notes.replace_strict(distinct, negated, default=0, return_dtype=pl.UInt32), found


def _denied_findings(terms: Sequence[str]) -> list[str]:
    """Give what each wholly negated term denies: "fever" for "no fever"."""
    findings = []
    for term in map(fold, terms):
        words = split(pl.Series([term]), TEXT_RULES)["word"]
        if len(words) and words.str.starts_with(NEGATED).all():
            first = words[0].removeprefix(NEGATED)
            last = words[-1].removeprefix(NEGATED)
            # Taken from the term itself, so that "no covid-19" keeps its digits.
            if written := re.search(f"{first}.*{last}[-.0-9]*" if len(words) > 1 else f"{first}[-.0-9]*", term):
                findings.append(written[0])
    return findings
