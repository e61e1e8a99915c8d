"""The part of a cohort that fitting needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from rarecast.recipe.documents import Documents
from rarecast.recipe.predictor import Predictor
from rarecast.stats.outcome import Outcome

__all__ = ["Dataset"]


@dataclass(frozen=True, eq=False)
class Dataset:
    x: NDArray[np.float64]  # rows by predictors, coded as `Predictor` says
    predictors: tuple[Predictor, ...]
    outcome: Outcome
    documents: Mapping[str, Documents] = field(default_factory=dict)  # of the text and code predictors, by name

    @cached_property
    def key(self) -> str:
        """A hash of everything in the data that affects a fit: predictors, outcome, fit weights and patients."""
        outcome = self.outcome
        digest = sha256(repr((len(outcome.classes), self.predictors)).encode())
        arrays: list[NDArray] = [self.x, outcome.y, outcome.fit_weights]
        if outcome.patient is not None:
            arrays.append(outcome.patient)
        if (follow_up := outcome.follow_up) is not None:
            arrays += [follow_up.time, follow_up.status, follow_up.weights, np.array([follow_up.horizon])]
        arrays += [each.entries for each in self.documents.values()]  # the keys do not show which words are ignored
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
