"""Fitting the preparation of a design to training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarecast.errors import CannotFitError
from rarecast.methods.chained import fit_chain
from rarecast.methods.encoders import choose_columns
from rarecast.methods.fit_plan import Preparing
from rarecast.model.arrays import Floats
from rarecast.model.preparation import Preparation
from rarecast.recipe.predictor import Predictor
from rarecast.stats.privacy import FEWEST_PATIENTS, rounded

__all__ = ["fit_preparation"]


def fit_preparation(
    x: Floats, predictors: Sequence[Predictor], how: Preparing, *, draw: int | None = None
) -> Preparation:
    """`x` has only the inputs' columns. `draw` seeds one of several imputations."""
    values = np.ascontiguousarray(x.T)
    fill = np.array([_fill(row, predictor, how.impute) for row, predictor in zip(values, predictors, strict=True)])
    preparation = Preparation(fill, (), complete_only=how.impute == "complete_case")
    filled, blank = preparation.impute(values.T)
    if how.impute == "mice" and (chain := fit_chain(filled, blank, predictors, draw=draw)):
        chain.refill(filled, blank)
        preparation = replace(preparation, chain=chain)
    columns = choose_columns(filled, blank, predictors, how)
    if not columns:
        raise CannotFitError("No predictor varies in the training rows.")
    return replace(preparation, columns=columns)


def _fill(values: Floats, predictor: Predictor, impute: str) -> float:
    if impute == "native":
        return np.nan
    known = values[~np.isnan(values)]
    if predictor.kind == "numeric":
        # A median is one patient's value, and among a few it is nearly the most extreme.
        digits = 3 if len(known) >= 2 * FEWEST_PATIENTS else 2
        return float(rounded(np.median(known), known.std(), digits=digits)) if len(known) else 0.0
    # With no blank to learn from there is no missing level, and a new patient's blank takes the commonest.
    if impute == "category" and len(known) < len(values):
        return len(predictor.levels)
    return float(np.bincount(known.astype(np.int64), minlength=1).argmax())
