"""Little's test that values are missing completely at random (Little 1988, JASA 83:1198-1202)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

__all__ = ["Little", "little_test", "patterns_of"]

_RIDGE = 1e-9  # on standardised columns; lets a column be an exact sum of others
_SETTLED = 1e-5  # the relative change in the statistic over one accelerated cycle
_MOST_CYCLES = 15
_NEAR_ENOUGH = 1e-3  # the same change, once the cycles are spent


@dataclass(frozen=True)
class Little:
    statistic: float
    df: int
    p: float
    patterns: int
    converged: bool


def patterns_of(blank: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Find the distinct patterns of missing values, and for each row the index of its pattern."""
    packed = np.packbits(blank, axis=1)
    words = np.zeros((len(blank), packed.shape[1] // 8 * 8 + 8), dtype=np.uint8)
    words[:, : packed.shape[1]] = packed
    pattern = np.zeros(len(blank), dtype=np.int64)
    for word in words.view(np.uint32).T:
        if word.any():
            pattern = np.unique(pattern << 32 | word, return_inverse=True)[1]
    example = np.zeros(pattern.max(initial=-1) + 1, dtype=np.int64)
    example[pattern] = np.arange(len(blank))
    return blank[example], pattern


def little_test(matrix: NDArray[np.float64]) -> Little | None:
    """Test whether the columns' means differ between patterns of blanks. None where there is nothing to compare.

    Every column must vary. The mean and covariance are those of maximum likelihood, as in R's naniar.
    """
    model = _Patterns((matrix - np.nanmean(matrix, axis=0)) / np.nanstd(matrix, axis=0))
    degrees = int((~model.blank).sum()) - matrix.shape[1]
    if degrees <= 0:
        return None
    moments = model.step(np.eye(matrix.shape[1] + 1))
    statistic = change = np.inf
    for _ in range(_MOST_CYCLES):
        moments = _accelerated(model, moments)
        previous, statistic = statistic, max(model.statistic(moments), 0.0)
        if (change := abs(statistic - previous) / max(statistic, 1)) <= _SETTLED:
            break
    p = float(special.chdtrc(degrees, statistic))
    return Little(statistic, degrees, p, len(model.blank), change <= _NEAR_ENOUGH)


@dataclass(frozen=True)
class _Batch:
    """The patterns that have equally many blanks, whose small matrices are inverted together."""

    patterns: NDArray[np.int64]
    columns: NDArray[np.int64]  # patterns by blanks
    pairs: NDArray[np.int64]  # each pattern's block of a flattened columns-by-columns matrix
    place: NDArray[np.int64]  # each row's index in `patterns`
    cells: NDArray[np.int64]  # each row's blanks in the flattened incomplete rows


class _Patterns:
    """The EM algorithm for a multivariate normal. `moments` is the mean of z z', where z is 1 and then a row."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        width = values.shape[1]
        self.blank, pattern = patterns_of(np.isnan(values))
        self.sizes = np.bincount(pattern)
        values = np.nan_to_num(values)
        self.means = np.array([np.bincount(pattern, column) for column in values.T]).T / self.sizes[:, None]
        blanks = self.blank.sum(axis=1)
        complete = blanks[pattern] == 0
        self.complete = _products(values[complete])
        self.values, pattern = values[~complete], pattern[~complete]
        self.present = ~self.blank[pattern]
        self.batches = []
        for count in np.unique(blanks[blanks > 0]):
            patterns, rows = np.flatnonzero(blanks == count), np.flatnonzero(blanks[pattern] == count)
            columns = np.nonzero(self.blank[patterns])[1].reshape(-1, count)
            place = np.searchsorted(patterns, pattern[rows])
            pairs = columns[:, :, None] * width + columns[:, None, :]
            self.batches.append(_Batch(patterns, columns, pairs, place, rows[:, None] * width + columns[place]))

    def step(self, moments: NDArray[np.float64]) -> NDArray[np.float64]:
        mean, precision = _mean_and_precision(moments)
        gaps = (self.values - mean) * self.present
        pull, unexplained = gaps @ precision, np.zeros(precision.size)
        for batch in self.batches:
            covariance = np.linalg.inv(precision.take(batch.pairs))  # of the blanks, given the rest
            gaps.put(batch.cells, -np.einsum("rij,rj->ri", covariance[batch.place], pull.take(batch.cells)))
            weighted = covariance * self.sizes[batch.patterns, None, None]
            unexplained += np.bincount(batch.pairs.ravel(), weighted.ravel(), minlength=unexplained.size)
        total = self.complete + _products(gaps + mean)
        total[1:, 1:] += unexplained.reshape(precision.shape)
        return (total + total.T) / (2 * self.sizes.sum())

    def statistic(self, moments: NDArray[np.float64]) -> float:
        mean, precision = _mean_and_precision(moments)
        gaps = (self.means - mean) * ~self.blank
        pull = gaps @ precision
        for batch in self.batches:
            cells = batch.patterns[:, None], batch.columns
            gaps[cells] = -np.linalg.solve(precision.take(batch.pairs), pull[cells][..., None])[..., 0]
        return float((self.sizes * (gaps @ precision * gaps).sum(axis=1)).sum())


def _accelerated(model: _Patterns, moments: NDArray[np.float64]) -> NDArray[np.float64]:
    """Take two EM steps, extrapolate, and take one more (SQUAREM: Varadhan and Roland 2008, Scand J Stat 35:335)."""
    once = model.step(moments)
    twice = model.step(once)
    change, bend = once - moments, twice - 2 * once + moments
    length = min(float(np.linalg.norm(change) / (np.linalg.norm(bend) + 1e-300)), 50.0)
    while length > 1.1:
        leap = moments + 2 * length * change + length**2 * bend
        if np.linalg.eigvalsh(leap)[0] > -_RIDGE / 2:
            return model.step(leap)
        length = (length + 1) / 2
    return model.step(twice)


def _products(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = rows.sum(axis=0)
    return np.block([[np.array([[len(rows)]]), sums[None]], [sums[:, None], rows.T @ rows]])


def _mean_and_precision(moments: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    mean = moments[0, 1:]
    values, vectors = np.linalg.eigh(moments[1:, 1:] - np.outer(mean, mean))
    return mean, (vectors / np.maximum(values, _RIDGE)) @ vectors.T
