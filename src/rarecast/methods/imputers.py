"""Fit the imputer and the encoding to a set of training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarecast.methods.chained import fit_chain
from rarecast.methods.encoders import ENCODERS, choose_columns
from rarecast.methods.fit_plan import Preparing
from rarecast.model.arrays import Floats
from rarecast.model.preparation import Preparation
from rarecast.recipe.predictor import Predictor

__all__ = ["fit_preparation"]


def fit_preparation(
    x: Floats, predictors: Sequence[Predictor], how: Preparing, *, draw: int | None = None
) -> Preparation:
    """Learn to impute and encode `x`, whose columns are `how.inputs`. `draw` seeds one of several imputations.

    No outcome is used, so text and codes get no column here. `with_term_scores` adds those.
    """
    values = np.ascontiguousarray(x.T)
    fill = np.full(len(predictors), np.nan)
    if how.impute != "native":
        fill[:] = [ENCODERS[each.kind].fill(row, each, how) for row, each in zip(values, predictors, strict=True)]
    preparation = Preparation(fill, (), complete_only=how.impute == "complete_case")
    filled, blank = preparation.impute(values.T)
    if how.impute == "mice" and (chain := fit_chain(filled, blank, predictors, draw=draw)):
        chain.refill(filled, blank)
        preparation = replace(preparation, chain=chain)
    return replace(preparation, columns=choose_columns(filled, blank, predictors, how))
