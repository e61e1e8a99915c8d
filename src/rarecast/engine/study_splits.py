"""A study's splits taken together: its folds, and any hold-out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.summary_hiding import check_class_sizes
from rarecast.engine.splits import Split, cross_validation, default_folds, random_holdout, set_apart
from rarecast.errors import InputError
from rarecast.methods.seeds import seed_for
from rarecast.methods.training_fold import Rows
from rarecast.model.arrays import Flags
from rarecast.spec.settings import Spec

__all__ = ["Splits", "splits_of"]


@dataclass(frozen=True)
class Splits:
    """Cross-validation. With a `holdout` it lies within that split's training rows, and only calibrates and chooses."""

    splits: list[Split]
    holdout: Split | None = None

    def __post_init__(self) -> None:
        if self.holdout is not None:
            object.__setattr__(self, "holdout", replace(self.holdout, probe=self.splits[0].probe))

    @property
    def repeats(self) -> int:
        return self.splits[-1].repeat + 1

    @cached_property
    def training_rows(self) -> np.ndarray:
        return np.sort(np.concatenate([self.splits[0].train, self.splits[0].test]))

    @cached_property
    def trained_on_probe(self) -> Flags:
        """Splits by probe rows."""
        return np.array([~np.isin(split.probe, split.test) for split in self.every_split])

    @property
    def every_split(self) -> list[Split]:
        return self.splits + ([self.holdout] if self.holdout else [])


def splits_of(cohort: Cohort, spec: Spec, data: Rows) -> Splits:
    held_out = random_holdout(data, spec.holdout, spec.seed) if isinstance(spec.holdout, float) else cohort.held_out
    rows, holdout = np.arange(len(data.y)), None
    if held_out is not None:
        holdout = set_apart(data, ~held_out, held_out, seed_for(spec.seed, "final"))
        rows = holdout.train
        for side, name in [(holdout.test, "hold-out"), (rows, "training part")]:
            if (counts := np.bincount(data.y[side], minlength=data.classes)).min() < 2:
                raise InputError(
                    f'The {name} has {counts.min()} rows with the outcome "{cohort.outcome.classes.labels[counts.argmin()]}". '
                    "Change the hold-out, or leave it out and cross-validate."
                )
            check_class_sizes(
                dict(zip(cohort.outcome.classes.labels, counts.tolist(), strict=True)), spec.hide_below, f"the {name}"
            )
    folds, repeats = default_folds(data.y[rows])
    return Splits(cross_validation(data, rows, spec.folds or folds, spec.repeats or repeats, spec.seed), holdout)
