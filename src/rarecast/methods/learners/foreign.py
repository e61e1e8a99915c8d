"""The user's own scikit-learn classifier. It is compared with the rest, but has no form that could be saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from rarecast.errors import CannotFitError
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Design, Floats
from rarecast.model.forms import Form
from rarecast.model.links import from_log_odds

__all__ = ["fit_foreign"]


@contextmanager
def _blamed_on(estimator: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # not our code, so not our bug
        raise CannotFitError(f"{type(estimator).__name__} says: {error}") from error


@dataclass(frozen=True)
class _FittedEstimator:
    fitted: Any

    def probabilities(self, design: Design) -> Floats:
        with _blamed_on(self.fitted):
            if not hasattr(self.fitted, "predict_proba"):
                return from_log_odds(self.fitted.decision_function(design).reshape(len(design), -1).astype(np.float64))
            shares = self.fitted.predict_proba(design).astype(np.float64)
        return shares[:, 1:] if shares.shape[1] == 2 else shares


def fit_foreign(estimator: Any, training: TrainingSet, seed: int) -> Learned:
    fitted = clone(estimator)
    unseeded = [name for name, value in fitted.get_params().items() if name.endswith("random_state") and value is None]
    fitted.set_params(**dict.fromkeys(unseeded, seed))
    extra, notes = {}, []
    if (training.weights != 1).any():
        if has_fit_parameter(fitted, "sample_weight"):
            extra["sample_weight"] = training.weights
        else:
            share = training.weights / training.weights.sum()
            training = training.take_rows(np.random.default_rng(seed).choice(len(share), len(share), p=share))
            notes.append("It takes no weights, so its rows were drawn in proportion to them.")
    with _blamed_on(fitted):
        fitted.fit(training.design, training.y, **extra)
    return Learned(cast(Form, _FittedEstimator(fitted)), notes=tuple(notes))
