"""Which words and codes of a column a shared file may show."""

import numpy as np
from numpy.typing import NDArray

from rarecast.recipe import hashing
from rarecast.recipe.coding import Coding
from rarecast.recipe.documents import Documents
from rarecast.recipe.words import NEGATED
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM

__all__ = ["may_be_names", "patients_with", "showable"]

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def showable(
    documents: Documents, keys: Floats, patient: Integers | None, coding: Coding, fewest: int
) -> NDArray[np.bool_]:
    """Mark the words, and then the pairs, that at least `fewest` patients have and that hold no possible name.

    `keys` and `patient` describe the same rows. Whatever `fewest` is, `FEWEST_PATIENTS_A_TERM` are needed.
    """
    is_common = patients_with(documents, keys, patient) >= max(fewest, FEWEST_PATIENTS_A_TERM)
    return is_common & ~may_be_names(documents, coding)


def may_be_names(documents: Documents, coding: Coding) -> NDArray[np.bool_]:
    """Mark the words, and then the pairs, that hold a word which the study ignored or took for a possible name."""
    plain = hashing.of_words([word.removeprefix(NEGATED) for word in documents.words])
    is_hidden = np.isin(plain, [*coding.ignored, *coding.unshown])
    return np.r_[is_hidden, is_hidden[documents.pairs].any(axis=1)]


def patients_with(documents: Documents, keys: Floats, patient: Integers | None) -> Integers:
    """Count the patients who have each word, and then each pair, among the rows with these keys."""
    places, count = documents.places(keys), len(documents.hashes)
    if patient is None:
        rows = np.bincount(places, minlength=len(documents.keys))
        return np.bincount(documents.entries, rows.repeat(np.diff(documents.starts)), count).astype(np.int64)
    visits = np.unique(np.unique(patient, return_inverse=True)[1] << 32 | places)
    places = visits & 0xFFFFFFFF
    visit, offset = hashing.runs(np.diff(documents.starts)[places])
    both = np.sort((visits >> 32 << 32)[visit] | documents.entries[documents.starts[places][visit] + offset])
    return np.bincount(both[np.diff(both, prepend=-1) > 0] & 0xFFFFFFFF, minlength=count)
