"""Hash words and their parts to 32 bits, so that a saved model holds numbers in place of what patients' notes say.

The hash is FNV-1a over code points. The calculator computes the same in JavaScript.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rarecast.recipe.words import NEGATED

__all__ = ["Hashes", "letter_runs", "of_pairs", "of_words", "prefixes", "runs"]

Hashes = NDArray[np.uint32]
Integers = NDArray[np.int64]

_START, _PRIME = np.uint32(2166136261), np.uint32(16777619)
_RUN, _NEGATED_RUN = np.uint32(1), np.uint32(2)  # other starts, so that a run of letters never equals a word
_RUN_LENGTHS = (3, 4, 5)
_LONGEST_PREFIX = 12


def of_words(words: Sequence[str]) -> Hashes:
    points, starts, lengths = _code_points(words)
    return _hashed(points, starts, lengths, np.full(len(words), _START))


def of_pairs(first: Hashes, second: Hashes) -> Hashes:
    return ((first * _PRIME) ^ (first >> np.uint32(15)) ^ second) * _PRIME


def letter_runs(words: Sequence[str]) -> tuple[Integers, Hashes]:
    """Hash each run of 3 to 5 letters in each word, counting its two ends as letters. Give each run's word too.

    Through these a slip, an abbreviation or another ending shares most of what was learned about a word.
    """
    points, starts, lengths = _code_points([f" {word.removeprefix(NEGATED)} " for word in words])
    seeds = np.where([word.startswith(NEGATED) for word in words], _NEGATED_RUN, _RUN).astype(np.uint32)
    owners, hashes = [], []
    for length in _RUN_LENGTHS:
        owner, offset = runs(np.maximum(lengths - length + 1, 0))
        owners.append(owner)
        hashes.append(_hashed(points, starts[owner] + offset, np.full(len(owner), length), seeds[owner]))
    return np.concatenate(owners), np.concatenate(hashes)


def prefixes(codes: Sequence[str]) -> tuple[Integers, Hashes]:
    """Hash each code's parents: its first character, its first two, and so on. Give each parent's code too."""
    points, starts, lengths = _code_points(codes)
    owner, offset = runs(np.minimum(lengths - 1, _LONGEST_PREFIX))
    return owner, _hashed(points, starts[owner], offset + 1, np.full(len(owner), _START))


def runs(lengths: Integers) -> tuple[Integers, Integers]:
    """Lay runs of these lengths end to end. Give each item's run, and its place within the run."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]


def _code_points(words: Sequence[str]) -> tuple[Hashes, Integers, Integers]:
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    return np.frombuffer("".join(words).encode("utf-32-le"), np.uint32), np.cumsum(lengths) - lengths, lengths


def _hashed(points: Hashes, starts: Integers, lengths: Integers, hashes: Hashes) -> Hashes:
    """Hash many slices of `points` at once, a letter at a time, going on from `hashes`, which is overwritten."""
    unfinished = np.flatnonzero(lengths)
    for place in range(lengths.max(initial=0)):
        hashes[unfinished] = (hashes[unfinished] ^ points[starts[unfinished] + place]) * _PRIME
        unfinished = unfinished[lengths[unfinished] > place + 1]
    return hashes
