"""Choose the ridge penalty of a Cox or Fine-Gray regression by its marginal likelihood."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.cox import CoxFit

__all__ = ["fit_ridge_cox"]

_FIRST_GUESS = 0.3**2  # the variance of a log hazard ratio, for one standard deviation or for a level
_GUESS_IS_WORTH = 2  # coefficients
_ROUNDS = 30


def fit_ridge_cox(fit: Callable[..., CoxFit], scales: NDArray[np.float64]) -> CoxFit:
    """Fit with one normal prior for every coefficient times its scale. `fit` takes the keyword `prior_precision`.

    The prior's variance is found by the updates of MacKay (1992), Neural Comput 4:415-447, on the quadratic
    approximation to the likelihood about a first fit.
    """
    first = fit(prior_precision=scales**2 / _FIRST_GUESS)
    information = first.information()
    values, vectors = np.linalg.eigh(information / scales / scales[:, None])
    values, pull = np.maximum(values, 0), (information @ first.coefficients + first.score()) / scales @ vectors
    del first  # it holds a copy of the design
    variance = _FIRST_GUESS
    for _ in range(_ROUNDS):
        curvature = values + 1 / variance
        squares, determined = np.square(pull / curvature).sum(), (values / curvature).sum()
        variance = (squares + _GUESS_IS_WORTH * _FIRST_GUESS) / (determined + _GUESS_IS_WORTH)
    return fit(prior_precision=scales**2 / variance)
