"""The bootstrap's inner loops. Counts are laid out rows by resamples, so each loop vectorises across resamples."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

__all__ = ["add_ranked", "add_terms", "scatter"]


@njit(cache=True, nogil=True)
def scatter(draws: NDArray[np.int64], chunk: int, state: np.uint64, counts: NDArray[np.uint8]) -> None:
    """Spread `draws[c, j]` picks evenly over chunk c of the rows of `counts[:, j]`, by the SplitMix64 generator."""
    half = np.uint64(32)
    for c in range(draws.shape[0]):
        first = np.uint64(c * chunk)
        size = np.uint64(min(chunk, counts.shape[0] - c * chunk))
        for j in range(draws.shape[1]):
            for left in range(draws[c, j], 0, -2):
                state += np.uint64(0x9E3779B97F4A7C15)
                bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                bits ^= bits >> np.uint64(31)
                counts[first + ((bits >> half) * size >> half), np.uint64(j)] += 1
                counts[first + ((bits & np.uint64(0xFFFFFFFF)) * size >> half), np.uint64(j)] += left > 1


@njit(cache=True, nogil=True, fastmath={"contract"})
def add_terms(
    counts: NDArray[np.uint8], terms: NDArray[np.float32], part: NDArray[np.float32], sums: NDArray[np.float64]
) -> None:
    """Add `terms @ counts` to `sums`. `terms` is padded with zeros to a multiple of four rows of `counts`.

    `part` is zeroed scratch space like `sums`. It is emptied every 128 rows, so single precision loses nothing.
    """
    last, width = counts.shape[0] - 1, counts.shape[1]
    for i in range(0, terms.shape[1], 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for k in range(terms.shape[0]):
            t0, t1, t2, t3 = terms[k, i], terms[k, i + 1], terms[k, i + 2], terms[k, i + 3]
            for j in range(width):
                part[k, j] += (t0 * np.float32(counts[i, j]) + t1 * np.float32(counts[i1, j])) + (
                    t2 * np.float32(counts[i2, j]) + t3 * np.float32(counts[i3, j])
                )
            if i % 128 == 124 or i + 4 > last:
                for j in range(width):
                    sums[k, j] += part[k, j]
                    part[k, j] = 0


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def add_ranked(
    counts: NDArray[np.uint8],
    order: NDArray[np.uint32],
    weights: NDArray[np.float32],
    cell: NDArray[np.uint16],
    ends: NDArray[np.uint8],
    run: NDArray[np.float32],
    cells: NDArray[np.float64],
    state: NDArray[np.float64],
) -> None:
    """Walk the rows from the highest risk down, adding each to its cell and to the areas under both curves.

    An odd cell holds events. `ends` is 1 on the last row of a run within one cell, and 2 where a step of the ROC
    curve ends too. `run` is zeroed scratch space. The rows of `state` are the non-events and events so far, both
    at the last step, twice the discordant pairs, and the sum of precision over events.
    """
    width = counts.shape[1]
    for i in range(order.size):
        row, weight = order[i], weights[i]
        for j in range(width):
            run[j] += weight * np.float32(counts[row, j])
        if ends[i] > 0:
            place = cell[i]
            side = place % 2
            for j in range(width):
                cells[place, j] += run[j]
                state[side, j] += run[j]
                run[j] = 0
        if ends[i] > 1:
            for j in range(width):
                false, true = state[0, j], state[1, j]
                gain = true - state[3, j]
                state[4, j] += gain * (false + state[2, j])
                state[5, j] += gain * true / (true + false + 1e-300)
                state[2, j], state[3, j] = false, true
