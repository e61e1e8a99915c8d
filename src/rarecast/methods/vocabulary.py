"""Choose the terms that may enter a model, from a set of training rows. No outcome is used."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from rarecast.model.arrays import Floats, Integers
from rarecast.recipe.documents import Documents
from rarecast.recipe.hashing import Hashes
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM

__all__ = ["Bag", "Vocabulary", "bag_of_documents", "bag_of_levels", "vocabulary_of"]

_MOST_TERMS = 50_000  # the commonest are kept, which bounds the size of a model file


@dataclass(frozen=True)
class Bag:
    """One predictor in the training rows. A row's terms are `words` times `terms`, a product too large to form."""

    words: sparse.csr_array  # rows by words, of ones
    owners: Integers  # with `terms`, each word's terms
    terms: Hashes


@dataclass(frozen=True)
class Vocabulary:
    terms: Hashes  # sorted
    patients: Floats  # about how many have each
    by_word: list[sparse.csr_array]  # for each bag, its words by these terms, of ones


def bag_of_documents(documents: Documents, keys: Floats) -> Bag:
    ones, shape = np.ones(len(documents.entries), np.float32), (len(documents.keys), len(documents.hashes))
    words = sparse.csr_array((ones, documents.entries, documents.starts.astype(np.int32)), shape)
    return Bag(words[documents.places(keys)], *documents.terms)


def bag_of_levels(codes: Floats, levels: int) -> Bag:
    known = np.flatnonzero(~np.isnan(codes))
    words = sparse.csr_array((np.ones(len(known), np.float32), (known, codes[known].astype(int))), (len(codes), levels))
    return Bag(words, np.arange(levels), np.arange(levels, dtype=np.uint32))


def vocabulary_of(bags: list[Bag], patient: Integers | None) -> Vocabulary:
    """Find the terms that enough patients have, in any of these predictors."""
    offsets = np.cumsum([0, *(bag.words.shape[1] for bag in bags)])
    has = _by_patient(bags[0].words if len(bags) == 1 else sparse.hstack([bag.words for bag in bags], "csr"), patient)
    of_word = np.bincount(has.indices, minlength=offsets[-1])
    owners = np.concatenate([bag.owners + offset for bag, offset in zip(bags, offsets, strict=False)])
    is_seen = of_word[owners] > 0
    terms, term = np.unique(np.concatenate([bag.terms for bag in bags])[is_seen], return_inverse=True)
    owners = owners[is_seen]

    # A patient may have a term through several words. That matters only where each of them is too rare on its own.
    patients = np.bincount(term, of_word[owners], len(terms))
    is_sure = np.bincount(term, of_word[owners] >= FEWEST_PATIENTS_A_TERM, len(terms)) > 0
    by_word = sparse.csc_array((np.ones(len(term), np.float32), (owners, term)), (offsets[-1], len(terms)))
    unsure = np.flatnonzero(~is_sure & (patients >= FEWEST_PATIENTS_A_TERM))
    patients[unsure] = np.bincount((has @ by_word[:, unsure]).tocsr().indices, minlength=len(unsure))

    commonest = np.argsort(-patients, kind="stable")[:_MOST_TERMS]
    kept = np.sort(commonest[patients[commonest] >= FEWEST_PATIENTS_A_TERM])
    by_word = by_word[:, kept].tocsr()
    each_bag = [by_word[start:stop] for start, stop in pairwise(offsets)]
    return Vocabulary(terms[kept], np.minimum(patients[kept], has.shape[0]), each_bag)


def _by_patient(words: sparse.csr_array, patient: Integers | None) -> sparse.csr_array:
    """Merge each patient's rows."""
    if patient is None:
        return words
    own = np.unique(patient, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(own), np.float32), (own, np.arange(len(own))))) @ words
