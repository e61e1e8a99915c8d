"""The words, pairs of words, codes and parent codes of one predictor that a report may name, and who has each."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from rarecast.cohort.cohort import Cohort
from rarecast.explain.words import ANY_ENDING
from rarecast.methods.vocabulary import bag_of_documents
from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.recipe.codes import decimal_points
from rarecast.recipe.documents import BLANK_WORD, Documents
from rarecast.recipe.hashing import runs
from rarecast.recipe.shown_words import showable
from rarecast.recipe.words import NEGATED
from rarecast.results.explanations import WordKind
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM
from rarecast.tables.cells import as_text

__all__ = ["Items"]

# A model may use these, but they would tell a reader nothing.
_LITTLE_WORDS = {
    *("an", "and", "are", "as", "at", "by", "for", "from", "had", "has", "in"),
    *("is", "it", "of", "on", "or", "that", "the", "to", "was", "were", "with"),
}


class Items:
    """The items that enough patients among `rows` have, in the predictor in column `place`.

    Attributes:
        own: The entry of the documents that each item is, or -1 for a parent code.
        entries: Items by entries, marking what each is made of: a pair and its two words, or a parent's codes.
        patients: How many have each item.
    """

    def __init__(self, cohort: Cohort, place: int, rows: Integers, hide_below: int) -> None:
        name, patient = cohort.predictors[place].name, cohort.outcome.patient
        self.documents, self.fewest = cohort.data.documents[name], max(FEWEST_PATIENTS_A_TERM, hide_below)
        self._rows, self._patient = rows, rows if patient is None else patient[rows]
        self.cohort_size = len(np.unique(self._patient))
        has = bag_of_documents(self.documents, cohort.x[rows, place]).words
        self.rows_with_entry = np.bincount(has.indices, minlength=has.shape[1])

        coding = cohort.recipe.codings[place]
        may_show = showable(self.documents, cohort.x[rows, place], self._patient, coding, self.fewest)
        common = np.flatnonzero(may_show & ~_has_little_word(self.documents))
        parents = self._parents() if self.documents.kind == "code" else {}
        rules = coding.rules
        self._points = decimal_points(as_text(cohort.frame[name]), rules) if self.documents.kind == "code" else {}
        signs = _marks([*common[:, None].tolist(), *parents.values()], has.shape[1])
        holders = sparse.csc_array(has @ signs.T)
        patients = (_marks(self._patient[:, None], self._patient.max() + 1).T @ holders).count_nonzero(axis=0)
        kept = np.flatnonzero(patients >= self.fewest)
        self._holders, self.patients = holders[:, kept], patients[kept]
        self.own = np.r_[common, np.full(len(parents), -1)][kept]
        self.is_pair = self.own >= len(self.documents.words)
        starts = [*[""] * len(common), *parents]
        self._starts = [starts[each] for each in kept]
        self.entries = signs[kept] + _marks([self._words_of_pair(each) for each in self.own], has.shape[1])

    def _parents(self) -> dict[str, list[int]]:
        """List the codes under each parent that has several. Of parents with the same codes, the longest is kept."""
        under = defaultdict(list)
        for entry, code in enumerate(self.documents.words):
            if code != BLANK_WORD and self.rows_with_entry[entry]:
                for length in range(1, len(code) + 1):
                    under[code[:length]].append(entry)
        longest = {tuple(codes): start for start, codes in sorted(under.items()) if len(codes) > 1}
        return {start: list(codes) for codes, start in longest.items()}

    def _words_of_pair(self, entry: int) -> list[int]:
        words = len(self.documents.words)
        return sorted(set(self.documents.pairs[entry - words].tolist())) if entry >= words else []

    def kind(self, item: int) -> WordKind:
        if self.documents.kind == "code":
            return "parent" if self.own[item] < 0 else "code"
        return "pair" if self.is_pair[item] else "word"

    def label(self, item: int) -> str:
        """Spell an item as a reader would, and a code with the decimal point that the table gives it."""
        is_parent, first = self.own[item] < 0, int(self._entries_of(item).min())
        label = self._starts[item].upper() if is_parent else self.documents.label(int(self.own[item]))
        if (point := self._points.get(self.documents.words[first])) is not None and point < len(label):
            label = f"{label[:point]}.{label[point:]}"
        return label + ANY_ENDING if is_parent else label

    def are_nested(self, item: int, other: int) -> bool:
        """Say whether one item is part of the other, as a word is of its pair, or a code of its parent."""
        first, second = set(self._entries_of(item)), set(self._entries_of(other))
        return first <= second or second <= first

    def left_without(self, item: int, keys: Floats) -> tuple[Integers, Integers]:
        """Take the item out of these documents, with every pair that has one of its words.

        Return how many entries each has left, and those entries.
        """
        documents, own, words = self.documents, self._entries_of(item), len(self.documents.words)
        places = documents.places(keys)
        owners, offsets = runs(documents.starts[places + 1] - documents.starts[places])
        entries = documents.entries[documents.starts[places][owners] + offsets].astype(np.int64)
        is_out, is_pair = np.isin(entries, own), entries >= words
        is_out[is_pair] = np.isin(documents.pairs[entries[is_pair] - words], own).any(axis=1)
        return np.bincount(owners[~is_out], minlength=len(keys)), entries[~is_out]

    def sample(self, item: int, count: int, rng: np.random.Generator) -> Integers:
        """Draw up to `count` patients who have the item, and give one such row of each."""
        found = rng.permutation(self._holders.indices[self._holders.indptr[item] : self._holders.indptr[item + 1]])
        firsts = np.sort(np.unique(self._patient[found], return_index=True)[1])
        return self._rows[found[firsts[:count]]]

    def _entries_of(self, item: int) -> Integers:
        return self.entries.indices[self.entries.indptr[item] : self.entries.indptr[item + 1]]


def _has_little_word(documents: Documents) -> Flags:
    """Mark each word such as "the" and "of", and each pair that has one."""
    is_text = documents.kind == "text"
    marked = np.array([is_text and each.removeprefix(NEGATED) in _LITTLE_WORDS for each in documents.words])
    return np.r_[marked, marked[documents.pairs].any(axis=1)]


def _marks(columns: Sequence[Sequence[int]] | Integers, width: int) -> sparse.csr_array:
    """Make a matrix with a row for each list of columns, and ones in those columns."""
    ends = np.cumsum([0, *map(len, columns)])
    marked = np.fromiter(chain.from_iterable(columns), np.int64, ends[-1])
    return sparse.csr_array((np.ones(len(marked), np.float32), marked, ends), (len(columns), width))
