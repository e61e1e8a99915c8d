"""Turn a note, some codes, or a level of a category with many, into a score that the learners can use."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Floats
from rarecast.recipe.documents import TYPICAL, Documents
from rarecast.recipe.hashing import Hashes

__all__ = ["TermScore"]


@dataclass(frozen=True, eq=False)
class TermScore:
    """One predictor's score for each target: the sum of its terms' weights.

    A note's sum is divided by the root of its terms' `sizes`, so that a long note does not outweigh a short one.
    """

    source: int  # a place among the pipeline's inputs
    name: str | None  # the predictor whose documents it reads; None for a category, whose terms are its level codes
    terms: Hashes  # sorted
    weights: NDArray[np.float32]  # terms by targets
    sizes: NDArray[np.float32]  # empty except for text
    typical: Floats  # the scores of a made-up patient's document, and of a level without a weight
    # The keys and scores of the documents in hand. They are of patients, so they are never saved.
    in_hand: tuple[Floats, Floats] | None = field(default=None, repr=False, metadata={"saved": False})

    def of_words(self, documents: Documents) -> tuple[Floats, Floats]:
        """Add up the terms of each word. Return the words' weights, as words by targets, and their sizes."""
        word, terms = documents.terms
        place, is_known = _found(self.terms, terms)
        word, place, count = word[is_known], place[is_known], len(documents.hashes)
        weights = np.column_stack([np.bincount(word, each[place], count) for each in self.weights.T])
        sizes = np.bincount(word, self.sizes[place], count) if len(self.sizes) else np.zeros(count)
        return weights.astype(np.float64), sizes.astype(np.float64)

    def reading(self, documents: Documents) -> Self:
        """Score these documents, so that `scores` can take their keys."""
        weights, sizes = self.of_words(documents)
        owners, count = documents.owners, len(documents.keys)
        *sums, size = (np.bincount(owners, each[documents.entries], count) for each in [*weights.T, sizes])
        return replace(self, in_hand=(documents.keys, np.column_stack(sums) / np.sqrt(np.maximum(size, 1))[:, None]))

    def scores(self, values: Floats) -> Floats:
        """Look up the scores, as rows by targets, of the predictor's values in the matrix."""
        keys, scores = (self.terms, self.weights) if self.name is None else self.in_hand or ([], self.weights[:0])
        place, is_known = _found(np.asarray(keys), values)
        if self.name is not None and not (is_known | (values == TYPICAL) | np.isnan(values)).all():
            raise ValueError(f'The model has not read these documents of "{self.name}". See `RiskFunction.reading`.')
        found = np.tile(self.typical, (len(values), 1))
        found[is_known] = scores[place[is_known]]
        return found


def _found(ordered: NDArray, values: NDArray) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Find each value's place in a sorted array, and whether it is there at all."""
    place = np.searchsorted(ordered, values)
    is_there = place < len(ordered)
    is_there[is_there] = ordered[place[is_there]] == values[is_there]
    return place, is_there
