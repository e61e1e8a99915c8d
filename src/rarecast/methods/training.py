"""The rows that a learner is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rarecast.methods.binning import Bins, bin_columns
from rarecast.methods.memo import Memo
from rarecast.model.arrays import Design, Flags, Floats, Integers
from rarecast.model.forms import Form
from rarecast.model.preparation import DesignColumn

__all__ = ["Learned", "TrainingSet"]


@dataclass(frozen=True)
class TrainingSet:
    design: Design
    y: Integers
    classes: int
    columns: tuple[DesignColumn, ...]
    weights: Floats
    real_cases: int  # rows of the rarest class before any rebalancing: the measure of how much can be learned
    weights_are_copies: bool = False  # random oversampling, not yet written out as rows
    watch: "TrainingSet | None" = None  # training rows held back for early stopping, never resampled
    notes: tuple[str, ...] = ()
    _memo: Memo = field(default_factory=Memo, init=False, repr=False, compare=False)

    @property
    def bins(self) -> Bins:
        return self._memo.get("bins", lambda: bin_columns(self.design))

    @property
    def indicators(self) -> Flags:
        """The columns that hold only 0 and 1, also in any held-back rows."""

        def find() -> Flags:
            own = ((self.design == 0) | (self.design == 1)).all(axis=0)
            return own if self.watch is None else own & self.watch.indicators

        return self._memo.get("indicators", find)

    def distinct(self, column: int) -> Design:
        """A column's different values, in order and without blanks."""

        def find() -> Design:
            values = self.design[:, column]
            return np.unique(values[~np.isnan(values)])

        return self._memo.get(("distinct", column), find)

    def counts(self) -> Integers:
        return np.bincount(self.y, minlength=self.classes)

    def class_weights(self) -> Floats:
        return np.bincount(self.y, self.weights, minlength=self.classes).astype(np.float64)

    def take_rows(self, rows: Integers) -> "TrainingSet":
        return replace(self, design=self.design[rows], y=self.y[rows], weights=self.weights[rows])

    def take_columns(self, columns: Integers, *, with_bins: bool = False) -> "TrainingSet":
        narrow = replace(
            self,
            design=self.design.take(columns, axis=1),
            columns=tuple(self.columns[each] for each in columns),
            watch=None if self.watch is None else self.watch.take_columns(columns),
        )
        if with_bins:
            narrow._memo.get("bins", lambda: self.bins.take(columns))
        return narrow

    def written_out(self) -> "TrainingSet":
        """Each copy as a row of its own."""
        rows = np.repeat(np.arange(len(self.y)), self.weights.astype(np.int64))
        return replace(self.take_rows(rows), weights=np.ones(len(rows)), weights_are_copies=False)

    def against_rest(self, chosen: int) -> "TrainingSet":
        watch = None if self.watch is None else self.watch.against_rest(chosen)
        return replace(self, y=(self.y == chosen).astype(np.int64), classes=2, watch=watch)

    def noting(self, note: str) -> "TrainingSet":
        return replace(self, notes=(*self.notes, note))


@dataclass(frozen=True)
class Learned:
    form: Form
    chosen: dict[str, Any] = field(default_factory=dict)  # what each setting of "auto" came to
    notes: tuple[str, ...] = ()
