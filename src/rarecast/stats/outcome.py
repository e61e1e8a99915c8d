"""The outcome of a study: its classes, and each row's class, patient and sampling weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

__all__ = ["Classes", "Outcome"]


@dataclass(frozen=True)
class Classes:
    """An outcome's labels. A model gives a risk for each *target*: the event of two classes, or each of more."""

    labels: tuple[str, ...]
    no_event: int = 0  # a place in `labels`: the first of two, or the commonest of more
    horizon: float | None = None  # by when the event must occur

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    @property
    def targets(self) -> tuple[str, ...]:
        return self.labels[1:] if self.is_binary else self.labels


@dataclass(frozen=True, eq=False)
class Outcome:
    classes: Classes
    y: NDArray[np.int64]  # each row's place in `classes.labels`
    patient: NDArray[np.int64] | None = None  # rows that share a code stay in one fold, and are resampled together
    weights: NDArray[np.float64] | None = None  # sampling weights

    @classmethod
    def of(
        cls,
        labels: tuple[str, ...],
        y: NDArray[np.int64],
        patient: NDArray[np.int64] | None = None,
        weights: NDArray[np.float64] | None = None,
        horizon: float | None = None,
    ) -> Self:
        """Make an outcome in which, of more than two classes, the commonest is no event."""
        no_event = 0 if len(labels) == 2 else int(np.bincount(y).argmax())
        return cls(Classes(labels, no_event, horizon), y, patient, weights)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray) -> Self:
        """The outcome of these rows alone."""
        patient, weights = (None if each is None else each[rows] for each in (self.patient, self.weights))
        return type(self)(self.classes, self.y[rows], patient, weights)

    @property
    def strata(self) -> NDArray[np.int64]:
        """The groups of rows that every fold should have its share of."""
        return self.y

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The rows in each class."""
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def rarest(self) -> int:
        """The rows in the rarest class, which limit how much can be learned."""
        return int(self.counts.min())

    @property
    def fit_weights(self) -> NDArray[np.float64]:
        """How much each row counts in fitting. Sampling weights stay out: recalibration allows for them."""
        return np.ones(len(self.y))

    @property
    def judge_weights(self) -> NDArray[np.float64] | None:
        """How much each row counts in calibration and in every metric. None if all count alike."""
        return self.weights

    @cached_property
    def events(self) -> NDArray[np.bool_]:
        """Rows by targets: whether the row has that target."""
        return self.y[:, None] == np.arange(len(self.classes))[-len(self.classes.targets) :]

    @property
    def any_event(self) -> NDArray[np.bool_]:
        return self.y != self.classes.no_event
