"""The comparison's findings without the counts that `hide_below` hides. A count of None has been hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarecast.cohort.description_hiding import hidden_rows
from rarecast.cohort.summary_hiding import hidden_in_words
from rarecast.compare.comparator import Comparator
from rarecast.compare.evidence import Evidence
from rarecast.compare.findings import CandidateResult, Final
from rarecast.compare.subgroups import GroupPerformance, MissedCases, Subgroups
from rarecast.compare.transport import Transport
from rarecast.stats.estimate import UNDEFINED
from rarecast.stats.small_counts import is_small

__all__ = [
    "hidden_candidate",
    "hidden_comparator",
    "hidden_evidence",
    "hidden_final",
    "hidden_subgroups",
    "hidden_transport",
]


def hidden_evidence(found: Evidence, events: int, below: int) -> Evidence:
    """`events` are those among the judged rows."""
    missed = found.missed
    if missed is not None and is_small([missed.caught or 0, missed.missed or 0], below).any():
        missed = MissedCases(None, None, [])
    return replace(
        found,
        subgroups=[hidden_subgroups(each, below) for each in found.subgroups],
        missed=missed,
        comparator=found.comparator and hidden_comparator(found.comparator, events, below),
    )


def hidden_subgroups(found: Subgroups, below: int) -> Subgroups:
    return replace(found, groups=_hidden_groups(found.groups, below))


def hidden_transport(found: Transport, rows: int, events: int, below: int) -> Transport:
    """`rows` and `events` are the whole cohort's, of which some may be in no group that was tested."""
    groups = _hidden_groups(found.groups.groups, below, whole=(rows, events))
    notes = [hidden_in_words(each, below) for each in found.notes]
    return replace(found, groups=replace(found.groups, groups=groups), notes=notes)


def hidden_comparator(found: Comparator, events: int, below: int) -> Comparator:
    """`events` are those among the judged rows, with a score or without."""
    rows, own, without = found.rows or 0, found.events or 0, found.rows_without_score or 0
    if is_small([own, rows - own, events - own, without - (events - own)], below).any():
        return replace(found, rows=None, events=None, rows_without_score=None)
    return found


def hidden_candidate(found: CandidateResult, sizes: Mapping[str, int], below: int) -> CandidateResult:
    """`sizes` are the cohort's classes. What a training fold lacks of them is the count in a test fold."""
    found = replace(found, notes=tuple(hidden_in_words(each, below) for each in found.notes))
    found = replace(found, reason=found.reason and hidden_in_words(found.reason, below))
    if found.counts_before is None or found.counts_after is None:
        return found
    before, after = (np.array([each[label] for label in sizes]) for each in (found.counts_before, found.counts_after))
    whole = np.array([*sizes.values()])
    if is_small(np.abs([before, after, whole - before, whole - after, after - before]), below).any():
        return replace(found, counts_before=dict.fromkeys(sizes), counts_after=dict.fromkeys(sizes))
    return found


def hidden_final(found: Final, below: int) -> Final:
    """Each row of the confusion matrix adds up to its class's size, so a small cell takes others with it."""
    if found.confusion is None:
        return found
    confusion = []
    for row in found.confusion:
        hidden = hidden_rows(np.array(row)[:, None], below)
        confusion.append([None if hide else cell for cell, hide in zip(row, hidden, strict=True)])
    return replace(found, confusion=confusion)


def _hidden_groups(
    groups: Sequence[GroupPerformance], below: int, whole: tuple[int, int] | None = None
) -> list[GroupPerformance]:
    """A group with a small count is hidden whole, since its sensitivity and PPV would give the count away."""
    counts = np.array([[each.rows, each.events] for each in groups], np.int64).reshape(-1, 2)
    counts = np.vstack([counts, (0, 0) if whole is None else whole - counts.sum(axis=0)])
    counts[:, 0] -= counts[:, 1]
    hidden = hidden_rows(counts, below, already=np.arange(len(counts)) == len(groups))
    return [
        GroupPerformance(each.label, None, None, dict.fromkeys(each.metrics, UNDEFINED), None) if hide else each
        for each, hide in zip(groups, hidden, strict=False)
    ]
