"""Which rows train and which test. All of it is settled, and checked, before any fit."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

import numpy as np

from rarecast.errors import InputError
from rarecast.methods.seeds import seed_for
from rarecast.methods.stratify import assign_folds
from rarecast.methods.training_fold import Rows
from rarecast.model.arrays import Flags, Integers

__all__ = ["Split", "cross_validation", "default_folds", "random_holdout", "set_apart"]

_MANY_EVENTS = 300
_PROBE_ROWS = 1000  # at least


@dataclass(frozen=True, eq=False)
class Split:
    train: Integers
    test: Integers
    seed: int
    repeat: int = 0
    probe: Integers = field(default_factory=lambda: np.empty(0, np.int64))  # more rows to score; see `carry`

    @cached_property
    def key(self) -> str:
        digest = blake2b(f"{self.seed} {len(self.train)} {len(self.test)}".encode(), digest_size=12)
        digest.update(np.concatenate([self.train, self.test, self.probe]).data)
        return digest.hexdigest()


def default_folds(y: Integers) -> tuple[int, int]:
    """Folds and repeats. With few events, more folds lose less training data, and repeats steady the estimate."""
    cases = int(np.bincount(y).min())
    if cases >= _MANY_EVENTS:
        return 5, 1
    return min(5 if len(y) > 20_000 else 10, cases), 2


def cross_validation(data: Rows, rows: Integers, folds: int, repeats: int, seed: int) -> list[Split]:
    """With fewer patients than folds, each patient is a fold."""
    y, patient = data.y[rows], None if data.patient is None else data.patient[rows]
    for label in range(data.classes):
        holders = (y == label).sum() if patient is None else len(np.unique(patient[y == label]))
        if holders < 2:
            raise InputError(
                "All the rows of one class of the outcome belong to one patient or group, so no fold could both learn "
                "from them and be tested on them. Check the column that groups the rows, or add data."
            )
    probe = np.sort(
        np.random.default_rng(seed_for(seed, "probe")).permutation(rows)[: max(_PROBE_ROWS, len(rows) // 20)]
    )
    splits = []
    for repeat in range(repeats):
        fold = assign_folds(y, folds, patient=patient, seed=seed_for(seed, "folds", repeat))
        for each in np.unique(fold).tolist():
            own_seed = seed_for(seed, "fold", repeat, each)
            splits.append(Split(rows[fold != each], rows[fold == each], own_seed, repeat, probe))
    if any(np.bincount(data.y[split.train], minlength=data.classes).min() == 0 for split in splits):
        raise InputError("A training fold would lack one class of the outcome. Use more folds, or merge rare classes.")
    return splits


def random_holdout(data: Rows, share: float, seed: int) -> Flags:
    """Stratified, and by patient: places in the order of dealing are picked at even intervals."""
    place = assign_folds(data.y, len(data.y), patient=data.patient, seed=seed_for(seed, "holdout"))
    return np.floor((place + 1) * share + 0.5) > np.floor(place * share + 0.5)


def set_apart(data: Rows, train: Flags, test: Flags, seed: int) -> Split:
    """A patient with test rows gives no training rows."""
    if data.patient is not None:
        train = train & ~np.isin(data.patient, data.patient[test])
    return Split(np.flatnonzero(train), np.flatnonzero(test), seed)
