"""Ridge logistic regression whose penalties are set by the marginal likelihood, with no inner cross-validation.

A penalty is the precision of a normal prior on a coefficient. Between Newton steps, each prior's variance is moved to
the coefficients' sum of squares over their effective degrees of freedom (MacKay 1992, Neural Comput 4:415-447), as
R's mgcv does for smoothing parameters.
"""

from dataclasses import dataclass

import numpy as np

from rarecast.methods.learners.likelihood import Likelihood
from rarecast.model.arrays import Floats, Integers

__all__ = ["Priors", "fit_ridge"]

_MOST_STEPS = 40
_ADAPTING_STEPS = 6
_SMALL_FALL = 0.01  # a step that gains less has left the curvature as it was
_FAMILY_FREEDOM = 1.0  # how many coefficients' worth of belief holds a family's variance to its first guess
_MEMBER_FREEDOM = 2.0  # and a member's to its family's


@dataclass(frozen=True)
class Priors:
    """Coefficient j has variance `shape[j]` times that of its member (a predictor), drawn toward its family's."""

    shape: Floats
    family: Integers
    first_guess: Floats  # of each family's variance
    member: Integers | None = None  # None: a family has one variance

    def start(self) -> Floats:
        return 1 / (self.shape * self.first_guess[self.family])

    def updated(self, coefficients: Floats, freedom: Floats) -> Floats:
        squares = coefficients**2 / self.shape
        variance = _pooled(self.family, squares, freedom, self.first_guess[self.family], _FAMILY_FREEDOM)
        if self.member is not None:
            variance = _pooled(self.member, squares, freedom, variance, _MEMBER_FREEDOM)
        return 1 / (self.shape * variance)


def _pooled(group: Integers, squares: Floats, freedom: Floats, guess: Floats, belief: float) -> Floats:
    return (np.bincount(group, squares)[group] + belief * guess) / (np.bincount(group, freedom)[group] + belief)


def fit_ridge(likelihood: Likelihood, penalties: Floats | Priors) -> Floats:
    """The coefficients, the unpenalised intercept first."""
    precision = np.r_[0, penalties.start() if isinstance(penalties, Priors) else penalties]
    information, fall = likelihood.information(), 0.0
    for step in range(_MOST_STEPS):
        if fall > _SMALL_FALL:
            information = likelihood.information()
        target = information @ likelihood.coefficients + likelihood.gradient()
        adapting = isinstance(penalties, Priors) and step < _ADAPTING_STEPS
        if isinstance(penalties, Priors) and adapting and step > 0:
            covariance = np.linalg.inv(information + np.diag(precision))
            freedom = np.clip(1 - precision * covariance.diagonal(), 0, 1)
            precision[1:] = penalties.updated((covariance @ target)[1:], freedom[1:])
        goal = np.linalg.solve(information + np.diag(precision), target)
        fall = likelihood.move_toward(goal, lambda coefficients: float(precision @ coefficients**2) / 2)
        if fall < (1e-3 if isinstance(penalties, Priors) else 1e-5) and not adapting:
            break
    return likelihood.uncentred()
