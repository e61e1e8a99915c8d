"""The outcome of a study: its classes, and each row's class, patient, sampling weight and follow-up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.follow_up import CENSORED, COMPETING, FollowUp

__all__ = ["Classes", "Outcome"]

T = TypeVar("T")


@dataclass(frozen=True)
class Classes:
    """An outcome's labels. A model gives a risk for each *target*: the event, or each of three or more classes."""

    labels: tuple[str, ...]
    no_event: int = 0  # an index into `labels`: 0 with two classes, otherwise the commonest class

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    @property
    def targets(self) -> tuple[str, ...]:
        return self.labels[1:] if self.is_binary else self.labels

    def by_class(self, values: Sequence[T]) -> dict[str, T] | None:
        """Map each class's label to its entry in `values`, dropping extras such as a mean. None with two classes."""
        return None if self.is_binary else dict(zip(self.labels, values, strict=False))

    def as_one_event(self, risk: NDArray, flagged: NDArray[np.bool_]) -> tuple[NDArray, NDArray[np.bool_]]:
        """Merge the targets, which are the last axis, into the risk of any event and the flag for any event."""
        if self.is_binary:
            return risk[..., 0], flagged[..., 0]
        return 1 - risk[..., self.no_event], np.delete(flagged, self.no_event, axis=-1).sum(axis=-1) > 0


@dataclass(frozen=True, eq=False)
class Outcome:
    """What happened to each row, and how much each row counts.

    With a `follow_up`, `y` is 1 for an event by the horizon. It is 0 for every other row, even one that was censored
    earlier, so a figure that reads `y` must also use `judge_weights`.
    """

    classes: Classes
    y: NDArray[np.int64]  # each row's place in `classes.labels`
    patient: NDArray[np.int64] | None = None  # rows that share a code stay in one fold, and are resampled together
    weights: NDArray[np.float64] | None = None  # sampling weights
    given_fit_weights: NDArray[np.float64] | None = None  # for rows that come from a rebalancer
    follow_up: FollowUp | None = None

    @classmethod
    def of(
        cls,
        labels: tuple[str, ...],
        y: NDArray[np.int64],
        patient: NDArray[np.int64] | None = None,
        weights: NDArray[np.float64] | None = None,
        follow_up: FollowUp | None = None,
    ) -> Self:
        """Make an outcome. The class that means no event is the first if there are two, and otherwise the commonest."""
        no_event = 0 if len(labels) == 2 else int(np.bincount(y).argmax())
        return cls(Classes(labels, no_event), y, patient, weights, follow_up=follow_up)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray) -> Self:
        """Select these rows, with their patients and weights."""
        arrays = (self.patient, self.weights, self.given_fit_weights)
        patient, weights, fit_weights = (None if each is None else each[rows] for each in arrays)
        follow_up = None if self.follow_up is None else self.follow_up.take(rows)
        return type(self)(self.classes, self.y[rows], patient, weights, fit_weights, follow_up)

    def as_binary(self, event: NDArray[np.bool_]) -> Self:
        """Replace the classes with two: the rows that have `event`, and the rest."""
        return replace(self, classes=Classes(("no event", "event")), y=event.astype(np.int64))

    def simplified(self) -> Self:
        """Make these rows a sample of their own, with its own censoring weights, and sampling weights of mean 1.

        Sampling weights that are all equal are dropped, and so are patient codes that all differ.
        """
        weights, patient = self.weights, self.patient
        if weights is not None:
            weights = weights / weights.mean() if weights.size and np.ptp(weights) > 0 else None
        if patient is not None:
            distinct, codes = np.unique(patient, return_inverse=True)
            patient = codes if distinct.size < codes.size else None
        follow_up = None if self.follow_up is None else self.follow_up.reweighted(weights)
        return replace(self, patient=patient, weights=weights, follow_up=follow_up)

    @property
    def is_simple_sample(self) -> bool:
        """Whether the rows are independent and count alike, as textbook standard errors assume."""
        return self.patient is None and self.judge_weights is None

    @property
    def strata(self) -> NDArray[np.int64]:
        """Each row's stratum, for stratifying the folds."""
        if self.follow_up is None:
            return self.y
        return self.y + 2 * self.follow_up.by_horizon(COMPETING) + 3 * self.follow_up.by_horizon(CENSORED)

    @property
    def is_censored(self) -> bool:
        """Whether some rows' outcomes at the horizon are unknown, so that the others are weighted."""
        return self.follow_up is not None and not self.follow_up.is_complete

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The number of rows in each class."""
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def counts_by_label(self) -> dict[str, int]:
        return dict(zip(self.classes.labels, self.counts.tolist(), strict=True))

    @property
    def fewest_patients(self) -> int:
        """The number of patients in the class that has the fewest."""
        if self.patient is None:
            return self.rarest
        return min(len(np.unique(self.patient[self.y == each])) for each in range(len(self.classes)))

    @property
    def rarest(self) -> int:
        """The number of rows in the rarest class, which limits how much can be learned."""
        return int(self.counts.min())

    @property
    def fit_weights(self) -> NDArray[np.float64]:
        """How much each row counts in fitting. Sampling weights stay out: recalibration allows for them."""
        return np.ones(len(self.y)) if self.given_fit_weights is None else self.given_fit_weights

    @property
    def censoring_weights(self) -> NDArray[np.float64]:
        """How much each row counts for those who were censored: 1 without a horizon, and 0 if it is one of them."""
        return np.ones(len(self.y)) if self.follow_up is None else self.follow_up.weights

    @cached_property
    def judge_weights(self) -> NDArray[np.float64] | None:
        """How much each row counts in calibration and in every metric. None if all count alike."""
        return self.weights if self.follow_up is None else self.follow_up.combined_with(self.weights)

    @cached_property
    def events(self) -> NDArray[np.bool_]:
        """Rows by targets: whether the row has that target."""
        return self.y[:, None] == np.arange(len(self.classes))[-len(self.classes.targets) :]

    @property
    def any_event(self) -> NDArray[np.bool_]:
        return self.y != self.classes.no_event

    @property
    def prevalence(self) -> float:
        """The weighted share of rows with any event. NaN if follow-up stops short of the horizon."""
        weights = self.judge_weights
        return float(np.average(self.any_event, weights=weights)) if weights is None or weights.any() else np.nan
