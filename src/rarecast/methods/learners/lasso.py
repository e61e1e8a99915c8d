"""The LASSO as glmnet defines it: columns standardised, the intercept free, and lambda per row.

Proximal Newton steps, each solved by coordinate descent on the information matrix (Friedman, Hastie and Tibshirani
2010, J Stat Softw 33(1)).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit

from rarecast.methods.learners.likelihood import Likelihood
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Floats
from rarecast.model.forms import Regression

__all__ = ["entry_strength", "lasso"]

_PATH = 0.8 * 0.72 ** np.arange(22)  # shares of the least lambda that keeps every column out
_PATIENCE = 3


def lasso(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    problem = _Problem(training)
    penalty = settings["lambda"]
    if penalty == "auto":
        tried: list[tuple[float, float, Floats]] = []
        for each, coefficients in problem.path():
            # Nonzero coefficients are the degrees of freedom (Zou, Hastie and Tibshirani 2007).
            tried.append((problem.likelihood.loss + np.count_nonzero(coefficients), each, coefficients))
            if len(tried) - 1 - np.argmin([step[0] for step in tried]) >= _PATIENCE:
                break
        _, penalty, start = min(tried, key=lambda step: step[0])
        problem.likelihood.move_to(start)
    problem.solve(penalty, enough=1e-4)
    fitted = problem.likelihood.uncentred()
    return Learned(Regression(fitted[:1], fitted[1:, None]), {"lambda": float(penalty)})


def entry_strength(training: TrainingSet) -> Floats:
    """For each column, higher the earlier it enters the path; columns that enter together go by their size."""
    problem = _Problem(training)
    strength = np.zeros(len(training.columns))
    for step, (_, coefficients) in enumerate(problem.path()):
        entering = (strength == 0) & (coefficients[1:] != 0)
        strength[entering] = (
            len(_PATH) - step + np.tanh(np.abs(coefficients * problem.scale)[1:] / problem.rows)[entering]
        )
    return strength


class _Problem:
    def __init__(self, training: TrainingSet) -> None:
        self.likelihood = Likelihood(training.design, training.y, training.weights)
        self.rows = float(training.weights.sum())
        self.scale = self.rows * np.r_[0, np.sqrt(np.maximum(self.likelihood.variances(), 1e-12))]

    def path(self) -> Iterator[tuple[float, Floats]]:
        """Each point starts from the last, and is solved only as closely as comparing them needs."""
        highest = (np.abs(self.likelihood.gradient())[1:] / self.scale[1:]).max()
        for penalty in highest * _PATH:
            self.solve(penalty, enough=2 + 0.01 * self.likelihood.loss)
            yield penalty, self.likelihood.coefficients

    def solve(self, penalty: float, *, enough: float) -> None:
        likelihood, pulls = self.likelihood, penalty * self.scale
        for _ in range(50):
            goal = _descend(likelihood.information(), likelihood.gradient(), likelihood.coefficients, pulls, enough)
            if likelihood.move_toward(goal, lambda coefficients: float(pulls @ np.abs(coefficients))) < enough:
                break


@njit(cache=True, nogil=True)
def _descend(information: Floats, gradient: Floats, start: Floats, pulls: Floats, enough: float) -> Floats:
    """The minimum of the quadratic approximation plus the L1 penalty. Uses up `gradient`."""
    coefficients = start.copy()
    for _ in range(2000):
        largest = 0.0
        for j in range(len(start)):
            free = gradient[j] + information[j, j] * coefficients[j]
            shrunk = max(free - pulls[j], 0.0) + min(free + pulls[j], 0.0)
            change = shrunk / information[j, j] - coefficients[j]
            if change != 0:
                coefficients[j] = shrunk / information[j, j]
                for k in range(len(start)):
                    gradient[k] -= change * information[j, k]
                largest = max(largest, change * change * information[j, j])
        if largest < min(1e-5 * enough, 1e-3):
            break
    return coefficients
