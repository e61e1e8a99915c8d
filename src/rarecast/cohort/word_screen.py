"""Decides which words of a column of text or codes no model may use, and records why."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.leaks import Contrast
from rarecast.cohort.note_names import Names, find_names, name_columns
from rarecast.cohort.term_leaks import Leak, find_term_leaks, hashes_of
from rarecast.errors import InputError, first_few
from rarecast.recipe.coding import Coding
from rarecast.recipe.columns import Columns
from rarecast.recipe.documents import Documents
from rarecast.recipe.shown_words import showable
from rarecast.results.term_leaks import TermLeak
from rarecast.review import Action, column_choice
from rarecast.spec.columns import ColumnSpec
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM
from rarecast.stats.small_counts import is_small
from rarecast.tables.cells import as_text, name_words

__all__ = ["ScreenedWords", "WordScreen", "refuse_word_lists"]

Floats = NDArray[np.float64]

_EVERY_WORD = "*"
_MOST_NAMED = 8
_MOST_LABELS = 20  # of an outcome's column, for them to be words that name it


@dataclass(frozen=True)
class ScreenedWords:
    coding: Coding
    leaks: list[TermLeak] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class WordScreen:
    """Screens the included `rows`. `sources` are the columns that the outcome is made from."""

    columns: Columns
    rows: pl.Series
    patient: NDArray[np.int64] | None
    contrasts: list[Contrast]  # none if leaks are not screened
    sources: list[str]
    hide_below: int

    def screen(self, coding: Coding, cells: pl.Series, keys: Floats, documents: Documents) -> ScreenedWords:
        """Give the column's coding with the names and the leaking words marked, and what to tell the user."""
        name = coding.predictor.name
        rule = self.columns.plan.rules.get(name, ColumnSpec())
        kept = _listed([each for each in rule.keep_words if each != _EVERY_WORD], coding, "keep_words")
        ignored = _listed(rule.ignore_words, coding, "ignore_words")
        names = self._names(name, cells, keys, documents)
        ignored |= (sure := names.sure - kept)
        coding = replace(coding, ignored=tuple(sorted(ignored)), unshown=tuple(sorted(names.doubtful - kept)))
        actions = [Action("Left out words that are names", name, f"{len(sure):,} in all")] if sure else []

        documents = documents.ignoring(coding.ignored)
        found = find_term_leaks(keys, documents, coding.rules, self.patient, self.contrasts, self._outcome_words())
        if not found:
            return ScreenedWords(coding, actions=actions)
        may_show = showable(documents, keys, self.patient, coding, self.hide_below)
        leaks, notes = [], []
        for leak in found:
            record = self._record(name, leak, [documents.label(each) for each in leak.entries if may_show[each]])
            if _EVERY_WORD in rule.keep_words or kept & {*leak.hashes, *documents.hashes[leak.entries].tolist()}:
                notes.append(f'"{name}" keeps {_named([record])} as asked, although that may state the outcome.')
            else:
                leaks.append(record)
                ignored |= leak.hashes
        if leaks:
            first = [each.terms[0] for each in leaks if each.terms]
            keeping = first if len(first) == len(leaks) <= _MOST_NAMED else [_EVERY_WORD]
            undo = column_choice("They are known in time", name, "keep_words", [*rule.keep_words, *keeping])
            actions.append(Action("Left out words or codes that state the outcome", name, _named(leaks), undo))
        return ScreenedWords(replace(coding, ignored=tuple(sorted(ignored))), leaks, actions, notes)

    def _names(self, name: str, cells: pl.Series, keys: Floats, documents: Documents) -> Names:
        if documents.kind != "text":
            return Names()
        people = [self.columns.unchecked(each).values.filter(self.rows) for each in self._name_columns if each != name]
        return find_names(as_text(cells), keys, documents, self.patient, people)

    @cached_property
    def _name_columns(self) -> list[str]:
        return name_columns(self.columns)

    def _outcome_words(self) -> list[str]:
        """List the words in the names and the labels of the outcome's columns."""
        texts = [name_words(name) for name in self.sources]
        for name in self.sources:
            if (values := self.columns.unchecked(name).values).dtype == pl.String and values.n_unique() <= _MOST_LABELS:
                texts += values.drop_nulls().unique().to_list()
        words = pl.Series(texts, dtype=pl.String).str.to_lowercase().str.extract_all(r"\p{L}{3,}")
        return words.explode().drop_nulls().unique().sort().to_list()

    def _record(self, name: str, leak: Leak, terms: list[str]) -> TermLeak:
        (wrong, right), (others, total) = leak.counts, leak.totals
        patients, rest = wrong + right, others + total - wrong - right
        if patients < max(FEWEST_PATIENTS_A_TERM, self.hide_below):
            return TermLeak(name, terms, leak.outcome, None, None)
        if is_small([wrong, right, others - wrong, total - right], self.hide_below).any():
            return TermLeak(name, terms, leak.outcome, None, None)
        return TermLeak(name, terms, leak.outcome, patients, right / patients, (total - right) / rest if rest else None)


def refuse_word_lists(name: str, rule: ColumnSpec) -> None:
    """Stop if a predictor that is neither text nor codes has words to ignore, since they would stay in the model."""
    if rule.ignore_words:
        raise InputError(
            f'"{name}" has `ignore_words`, but is read as neither text nor codes. Name it with --text or --codes, or '
            "list those values under its `missing_values`.",
            setting=f"columns.{name}.ignore_words",
            column=name,
        )


def _listed(phrases: list[str], coding: Coding, setting: str) -> set[int]:
    """Hash the words or codes that the user listed in a column's setting."""
    name, is_text = coding.predictor.name, coding.predictor.kind == "text"
    hashes = hashes_of(phrases, coding.rules, pairs=is_text) if phrases else []
    if None in hashes:
        what = "a word or a pair of words (numbers are never read)" if is_text else "one code"
        raise InputError(
            f'`{setting}` of "{name}" has "{phrases[hashes.index(None)]}", which is not {what}. List each on its own.',
            setting=f"columns.{name}.{setting}",
            column=name,
        )
    return {each for each in hashes if each is not None}


def _named(leaks: list[TermLeak]) -> str:
    terms = [f'"{term}"' for leak in leaks for term in leak.terms]
    unnamed = ["words that cannot be shown"] if not all(leak.terms for leak in leaks) else []
    return first_few([*terms, *unnamed], _MOST_NAMED)
