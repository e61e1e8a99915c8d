"""The logistic likelihood of a wide design, with the sums over rows left to single-precision BLAS."""

from collections.abc import Callable

import numpy as np

from rarecast.model.arrays import Design, Floats, Integers
from rarecast.stats.logistic import expit, logit, weighted_products

__all__ = ["Likelihood"]


class Likelihood:
    """Holds a position: `coefficients` (the intercept first), with its `loss`, the negative log likelihood.

    The columns are centred inside, which keeps single precision accurate.
    """

    def __init__(self, terms: Design, y: Integers, weights: Floats) -> None:
        self.y, self.weights = y, weights
        self.means = ((weights / weights.sum()).astype(np.float32) @ terms).astype(np.float64)
        self._terms = np.empty((len(terms), 1 + terms.shape[1]), np.float32)
        self._terms[:, 0] = 1
        np.subtract(terms, self.means.astype(np.float32), out=self._terms[:, 1:])
        start = np.zeros(self._terms.shape[1])
        start[0] = logit(np.average(y, weights=weights))
        self.move_to(start)

    def move_to(self, coefficients: Floats) -> None:
        log_odds = (self._terms @ coefficients.astype(np.float32)).astype(np.float64)
        self.coefficients, self._risk = coefficients, expit(log_odds)
        right = np.where(self.y == 1, self._risk, 1 - self._risk)
        self.loss = -float(self.weights @ np.log(np.maximum(right, 1e-300)))

    def move_toward(self, goal: Floats, penalty: Callable[[Floats], float]) -> float:
        """Go as far toward `goal` as lowers the penalised loss, and return by how much it fell."""
        start = self.coefficients
        before = self.loss + penalty(start)
        for halvings in range(20):
            self.move_to(start + (goal - start) / 2**halvings)
            if (fall := before - self.loss - penalty(self.coefficients)) > -1e-6 * before:
                return max(fall, 0.0)
        self.move_to(start)
        return 0.0

    def gradient(self) -> Floats:
        """Of the log likelihood."""
        return ((self.weights * (self.y - self._risk)).astype(np.float32) @ self._terms).astype(np.float64)

    def information(self) -> Floats:
        total = weighted_products(self._terms, self.weights * self._risk * (1 - self._risk))
        # Rounding can leave collinear columns slightly short of positive definite.
        return total + np.diag(1e-6 * total.diagonal() + 1e-9)

    def variances(self) -> Floats:
        """Of each column, with the divisor n."""
        weights = (self.weights / self.weights.sum()).astype(np.float32)
        return np.einsum("r,rc,rc->c", weights, self._terms, self._terms)[1:].astype(np.float64)

    def uncentred(self) -> Floats:
        """The coefficients for the columns as they were given."""
        return np.r_[self.coefficients[0] - self.coefficients[1:] @ self.means, self.coefficients[1:]]
