"""Counts the rows and the patients that have a word or a code. `keys` is a column of the predictor matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rarecast.recipe.documents import BLANK_WORD, Documents
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM

__all__ = ["blanks", "lengths", "own_notes", "patients_by_word", "rows_with", "some_term_is_shared", "word_counts"]

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_WORDS_OF_ONES_OWN = 10


def word_counts(keys: Floats, documents: Documents, words: Flags) -> Integers:
    """Count, in each row, the different words that are marked in `words`. Pairs of words are not counted."""
    is_counted = np.zeros(len(documents.words) + len(documents.pairs), bool)
    is_counted[: len(documents.words)] = words[: len(documents.words)]
    totals = np.append(0, np.cumsum(is_counted[documents.entries], dtype=np.int32))
    return np.diff(totals[documents.starts])[documents.places(keys)]


def rows_with(keys: Floats, documents: Documents, words: Flags) -> Flags:
    return word_counts(keys, documents, words) > 0


def blanks(keys: Floats, documents: Documents) -> Flags:
    """Flag the rows whose cell has no word or code."""
    return rows_with(keys, documents, np.arange(len(documents.words)) == documents.words.index(BLANK_WORD))


def lengths(keys: Floats, documents: Documents) -> Floats:
    """Count the different words or codes in each row's cell, with NaN for a blank."""
    counts = word_counts(keys, documents, np.ones(len(documents.words), bool))
    return np.where(blanks(keys, documents), np.nan, counts)


def own_notes(keys: Floats, documents: Documents) -> Flags:
    """Flag the rows whose cell is too long for two patients to share by chance, and too rare to be a template."""
    places = documents.places(keys)
    return (lengths(keys, documents) >= _WORDS_OF_ONES_OWN) & (np.bincount(places)[places] < FEWEST_PATIENTS_A_TERM)


def patients_by_word(keys: Floats, documents: Documents, patient: Integers | None) -> Integers:
    """Count the patients who have each word. The blank is no word."""
    return np.bincount(_words_by_patient(keys, documents, patient).indices, minlength=len(documents.words))


def some_term_is_shared(keys: Floats, documents: Documents, patient: Integers | None) -> bool:
    """Whether enough patients have some run of letters, or some code's parent, for a model to use it."""
    word, hashes = documents.terms
    is_word = word < len(documents.words)
    terms, term = np.unique(hashes[is_word], return_inverse=True)
    by_word = sparse.csr_array((np.ones(len(term), bool), (word[is_word], term)), (len(documents.words), len(terms)))
    has = _words_by_patient(keys, documents, patient) @ by_word
    return bool(np.bincount(has.indices).max(initial=0) >= FEWEST_PATIENTS_A_TERM)


def _words_by_patient(keys: Floats, documents: Documents, patient: Integers | None) -> sparse.csr_array:
    is_word = (documents.entries < len(documents.words)) & (documents.entries != documents.words.index(BLANK_WORD))
    starts = np.append(0, np.cumsum(is_word, dtype=np.int32))[documents.starts]
    shape = len(documents.keys), len(documents.words)
    words = sparse.csr_array((np.ones(starts[-1], bool), documents.entries[is_word], starts), shape)
    if patient is None:
        return words[documents.places(keys)]
    own = patient, documents.places(keys)
    return sparse.csr_array((np.ones(len(keys), bool), own), (patient.max(initial=0) + 1, shape[0])) @ words
