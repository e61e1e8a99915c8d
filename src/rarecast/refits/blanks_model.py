"""A model of the outcome that sees only which values are blank."""

from dataclasses import dataclass

import numpy as np

from rarecast.methods.learners.likelihood import Likelihood
from rarecast.methods.learners.ridge import fit_ridge
from rarecast.model.arrays import Design, Flags, Floats
from rarecast.stats.little import patterns_of
from rarecast.stats.logistic import expit

__all__ = ["BlanksModel", "fit_to_blanks"]

_MOST_PATTERNS = 16
_PRIOR_PRECISION = 2.0


@dataclass(frozen=True)
class BlanksModel:
    """A logistic regression on missingness indicators: one for each predictor, and one for each common pattern."""

    inputs: list[int]
    patterns: Flags
    coefficients: Floats  # the intercept first

    def risk(self, x: Floats) -> Floats:
        return expit(self.coefficients[0] + _terms(np.isnan(x[:, self.inputs]), self.patterns) @ self.coefficients[1:])


def fit_to_blanks(x: Floats, event: Flags, weights: Floats, inputs: list[int]) -> BlanksModel:
    blank = np.isnan(x[:, inputs])
    patterns, pattern = patterns_of(blank)
    commonest = patterns[np.argsort(-np.bincount(pattern), kind="stable")[:_MOST_PATTERNS]]
    terms = _terms(blank, commonest)
    likelihood = Likelihood(terms, event.astype(np.int64), weights)
    return BlanksModel(inputs, commonest, fit_ridge(likelihood, np.full(terms.shape[1], _PRIOR_PRECISION)))


def _terms(blank: Flags, patterns: Flags) -> Design:
    flags = blank.astype(np.float32)
    # Each blank scores +1 if the pattern has it and -1 if not, so only an exact match totals the pattern's blanks.
    matches = flags @ (2 * patterns.astype(np.float32) - 1).T == patterns.sum(axis=1)
    return np.hstack([flags, matches.astype(np.float32)])
