"""A column of notes or codes as bags of words.

A *document* is a cell's distinct words. A *word* may also be a code, or two words in a row. A *term* is what a model
gives a weight: a word itself, a run of its letters, or a code's parent. In the predictor matrix a cell is its
document's *key*, a number that depends only on the words, and the documents travel beside the matrix.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.recipe import hashing
from rarecast.recipe.hashing import Hashes
from rarecast.recipe.words import NEGATED, Rules, split

__all__ = ["BLANK_WORD", "TYPICAL", "Documents", "documents_of"]

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TYPICAL = -1.0
"""In place of a key: a made-up patient's document, which a model takes to be an average one."""
BLANK_WORD = "(blank)"
"""The only word of a cell that has none. A blank is thus a document, and is never imputed."""

_SPACE_IN_A_WORD = re.compile("(?<=[\u3040-\u9fff]) (?=[\u3040-\u9fff])")  # Chinese and Japanese have none
_CELLS_AT_A_TIME = 30_000
_KEY_BITS = np.uint64(52)  # a double holds them exactly


@dataclass(frozen=True, eq=False)
class Documents:
    kind: Literal["text", "code"]
    keys: Floats  # sorted, one for each document
    starts: Integers  # where each document's words begin in `entries`, and last where they end
    entries: NDArray[np.int32]  # places among `words`, and beyond them among `pairs`
    words: list[str]
    pairs: NDArray[np.int32]  # by 2: places among `words`

    def places(self, keys: Floats) -> Integers:
        """Find the documents that these values of the predictor matrix stand for."""
        return np.searchsorted(self.keys, keys)

    def label(self, entry: int) -> str:
        """Spell a word, or a pair of words, as a reader would."""
        if entry >= len(self.words):
            first, second = (self.words[each] for each in self.pairs[entry - len(self.words)])
            return _SPACE_IN_A_WORD.sub("", f"{first} {second.removeprefix(NEGATED)}")
        word = self.words[entry]
        return word.upper() if self.kind == "code" and word != BLANK_WORD else word

    @property
    def owners(self) -> Integers:
        """The document of each of `entries`."""
        return np.repeat(np.arange(len(self.keys)), np.diff(self.starts))

    @cached_property
    def hashes(self) -> Hashes:
        """The hash of each word, and then of each pair. It is also that word's own term."""
        own = hashing.of_words(self.words)
        return np.concatenate([own, hashing.of_pairs(*own[self.pairs.T])])

    @cached_property
    def terms(self) -> tuple[Integers, Hashes]:
        """Each word's distinct terms, as two lists: the word's place, and the term's hash."""
        owner, parts = (hashing.letter_runs if self.kind == "text" else hashing.prefixes)(self.words)
        is_part = owner != self.words.index(BLANK_WORD)
        both = np.unique(owner[is_part] << 32 | parts[is_part])
        return np.r_[np.arange(len(self.hashes)), both >> 32], np.r_[self.hashes, both.astype(np.uint32)]

    def without(self, entries: NDArray[np.bool_]) -> Self:
        """Leave out the marked words or pairs, and every pair that has a marked word. The keys stay as they are."""
        entries = np.r_[entries[: len(self.words)], entries[len(self.words) :] | entries[self.pairs].any(axis=1)]
        kept = ~entries[self.entries]
        return replace(self, starts=np.append(0, np.cumsum(kept))[self.starts], entries=self.entries[kept])

    def ignoring(self, hashes: tuple[int, ...]) -> Self:
        """Leave out the words and pairs with these hashes, also where a word is negated or is a code under one."""
        if not hashes:
            return self
        marked = np.isin(self.hashes, hashes)
        marked[: len(self.words)] |= np.isin(hashing.of_words([w.removeprefix(NEGATED) for w in self.words]), hashes)
        if self.kind == "code":
            owner, terms = self.terms
            marked[owner[np.isin(terms, hashes)]] = True
        return self.without(marked)


def documents_of(cells: pl.Series, kind: Literal["text", "code"], rules: Rules) -> tuple[Floats, Documents]:
    """Split cells of text into documents. Return each cell's key, and the documents."""
    cells = cells.fill_null("")
    distinct = cells.unique(maintain_order=True)
    owner, word, follows, words = _words_of(distinct, rules)
    seconds = np.flatnonzero(follows & (kind == "text"))
    pair_codes, pair = np.unique(word[seconds - 1] << 32 | word[seconds], return_inverse=True)
    pairs = np.column_stack([pair_codes >> 32, pair_codes & 0xFFFFFFFF]).astype(np.int32)
    wordless = np.flatnonzero(np.bincount(owner, minlength=len(distinct)) == 0)
    owner = np.concatenate([owner, owner[seconds], wordless])
    owner <<= 32
    owner |= np.concatenate([word, len(words) + pair, np.full(len(wordless), words.index(BLANK_WORD))])
    del word, pair, seconds
    owner.sort()
    both = owner[np.diff(owner, prepend=-1) > 0]
    entries, starts = both.astype(np.int32), np.searchsorted(both, np.arange(len(distinct) + 1) << 32)

    # Cells that differ only in their punctuation, numbers or letter case are one document.
    every = Documents(kind, np.empty(0), starts, entries, words, pairs)
    own_keys = _keys(every)
    keys, first = np.unique(own_keys, return_index=True)
    lengths = np.diff(starts)[first]
    document, place = hashing.runs(lengths)
    documents = replace(
        every, keys=keys, starts=np.append(0, lengths.cumsum()), entries=entries[starts[first][document] + place]
    )
    return cells.replace_strict(distinct, own_keys, return_dtype=pl.Float64).to_numpy(), documents


def _words_of(cells: pl.Series, rules: Rules) -> tuple[Integers, Integers, NDArray[np.bool_], list[str]]:
    """Give each word's cell, its place in the sorted list of words, whether it follows a word, and that list."""
    blocks, own_words = [], []
    for start in range(0, max(len(cells), 1), _CELLS_AT_A_TIME):
        found = split(cells.slice(start, _CELLS_AT_A_TIME), rules)
        own_words.append(found["word"].unique())
        place = found["word"].cast(pl.Enum(own_words[-1])).to_physical().to_numpy()
        blocks.append((start + found["cell"].to_numpy().astype(np.int64), place, found["follows"].to_numpy()))
    words = pl.concat([pl.Series([BLANK_WORD]), *own_words]).unique().sort()
    owner, places, follows = zip(*blocks, strict=True)
    word = [words.search_sorted(own).to_numpy().astype(np.int64)[at] for own, at in zip(own_words, places, strict=True)]
    return np.concatenate(owner), np.concatenate(word), np.concatenate(follows), words.to_list()


def _keys(documents: Documents) -> Floats:
    """Add up each document's hashes, spread over 64 bits, so that its key does not depend on the other documents."""
    if not len(documents.entries):
        return np.empty(0)
    spread = documents.hashes.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    spread = (spread ^ (spread >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    totals = np.add.reduceat(spread[documents.entries], documents.starts[:-1])
    return (totals >> (np.uint64(64) - _KEY_BITS)).astype(np.float64)
