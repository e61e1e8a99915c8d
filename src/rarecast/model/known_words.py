"""Find how much a model knows of each note or list of codes. Profiles and drift count this, and never the words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarecast.model.arrays import Flags, Floats
from rarecast.model.pipeline import RiskFunction
from rarecast.recipe.documents import BLANK_WORD, Documents
from rarecast.recipe.predictor import Predictor

__all__ = ["GRADES", "MOST_KNOWN", "NOTHING_KNOWN", "KnownWords", "graded", "known_words"]

GRADES = MOST_KNOWN, FEW_KNOWN, NOTHING_KNOWN = range(3)
"""The model knows at least half of a document's words; fewer, or only a code's parent; or nothing."""


@dataclass(frozen=True)
class KnownWords:
    documents: Documents
    is_whole: Flags  # for each word and then each pair, whether it has a weight of its own
    has_parent: Flags  # whether it is a code that has none, but has a parent that does

    @classmethod
    def of(cls, function: RiskFunction, name: str, documents: Documents) -> Self:
        own = [each.terms for each in function.term_scores() if each.name == name]
        terms = np.concatenate([np.empty(0, np.uint32), *own])
        is_whole = np.isin(documents.hashes, terms)
        has_parent = np.zeros_like(is_whole)
        if documents.kind == "code":
            word, parts = documents.terms
            has_parent[word[np.isin(parts, terms)]] = True
        return cls(documents, is_whole, has_parent & ~is_whole)

    def count(self, keys: Floats, words: Flags) -> Floats:
        """Count the marked words in each row's document. Pairs are not counted."""
        documents = self.documents
        is_counted = words & (np.arange(len(words)) < len(documents.words))
        totals = np.append(0, np.cumsum(is_counted[documents.entries], dtype=np.int32))
        return np.diff(totals[documents.starts])[documents.places(keys)]

    def grades(self, keys: Floats) -> Floats:
        """Give each row one of `GRADES`, or NaN if it is blank."""
        is_blank = np.arange(len(self.is_whole)) == self.documents.words.index(BLANK_WORD)
        words, whole, by_parent = (self.count(keys, each) for each in (~is_blank, self.is_whole, self.has_parent))
        cases = [self.count(keys, is_blank) > 0, whole + by_parent == 0, 2 * whole < words]
        return np.select(cases, [np.nan, NOTHING_KNOWN, FEW_KNOWN], MOST_KNOWN)


def known_words(function: RiskFunction, documents: Mapping[str, Documents]) -> dict[str, KnownWords]:
    return {name: KnownWords.of(function, name, each) for name, each in documents.items()}


def graded(x: Floats, predictors: Sequence[Predictor], known: Mapping[str, KnownWords]) -> Floats:
    """Replace the keys in a predictor matrix by their documents' grades, which can be counted as levels are."""
    x = x.copy() if known else x
    for values, predictor in zip(x.T, predictors, strict=True):
        if predictor.has_words:
            values[:] = known[predictor.name].grades(values)
    return x
