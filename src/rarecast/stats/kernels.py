"""The metrics' inner loops. Counts are laid out rows by resamples, so a loop over them vectorises across resamples."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

__all__ = ["add_ranked", "add_terms", "outranked", "scatter"]


@njit(cache=True, nogil=True)
def scatter(draws: NDArray[np.int64], chunk: int, state: np.uint64, counts: NDArray[np.uint8]) -> None:
    """Add `draws[c, j]` uniformly random picks to chunk c of the rows of `counts[:, j]`, using SplitMix64."""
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
    counts: NDArray[np.uint8],
    terms: NDArray[np.float32],
    four: NDArray[np.float32],
    part: NDArray[np.float32],
    sums: NDArray[np.float64],
) -> None:
    """Add `terms @ counts` to `sums`. `terms` is padded with zeros to a multiple of four rows of `counts`.

    `four` is scratch space for four rows. `part` is zeroed scratch space like `sums`; it is emptied every 128 rows,
    so single precision loses nothing.
    """
    last, width = counts.shape[0] - 1, counts.shape[1]
    for i in range(0, terms.shape[1], 4):
        for ahead in range(4):
            row = min(i + ahead, last)
            for j in range(width):
                four[ahead, j] = counts[row, j]
        for k in range(terms.shape[0]):
            t0, t1, t2, t3 = terms[k, i], terms[k, i + 1], terms[k, i + 2], terms[k, i + 3]
            for j in range(width):
                part[k, j] += (t0 * four[0, j] + t1 * four[1, j]) + (t2 * four[2, j] + t3 * four[3, j])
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
    """Add each row, from the highest risk down, to its entry in `cells` and to the AUROC and AUPRC sums in `state`.

    An odd cell holds events. `ends` is 1 on the last row of a run within one cell, 2 where a flat step of the ROC
    curve ends too, and 3 where one with events does. `run` is zeroed scratch space. The rows of `state` are the
    non-events and events so far, both at the last step, twice the discordant pairs, and the events' summed precision.
    """
    width = counts.shape[1]
    i = 0
    while i < order.size:
        # Two rows at a time where a run allows, so that their fetches from memory overlap.
        first, i = i, i + (ends[i] == 0)
        row, other, weight, other_weight = order[first], order[i], weights[first], weights[i] * np.float32(i - first)
        for j in range(width):
            run[j] += weight * np.float32(counts[row, j]) + other_weight * np.float32(counts[other, j])
        if ends[i] > 0:
            place = cell[i]
            side = place % 2
            for j in range(width):
                cells[place, j] += run[j]
                state[side, j] += run[j]
                run[j] = 0
        if ends[i] == 2:
            for j in range(width):
                state[2, j] = state[0, j]
        if ends[i] == 3:
            for j in range(width):
                false, true = state[0, j], state[1, j]
                gain = true - state[3, j]
                state[4, j] += gain * (false + state[2, j])
                state[5, j] += gain * true / (true + false + 1e-300)
                state[2, j], state[3, j] = false, true
        i += 1


@njit(cache=True, nogil=True)
def outranked(
    order: NDArray[np.int64], place: NDArray[np.int64], rank: NDArray[np.int64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each row, sum the weight of the rows before it in `order` that it outranks, and of all of them.

    Equal ranks count a half. Rows with the same `place` must be together in `order`, and are not before each other.
    """
    found, total, added = np.zeros((2, len(order))), 0.0, 0
    at_rank, fenwick_tree = np.zeros(len(order)), np.zeros(len(order) + 1)
    for row in order:
        while place[order[added]] != place[row]:
            other = order[added]
            total += weights[other]
            at_rank[rank[other]] += weights[other]
            node = rank[other] + 1
            while node < len(fenwick_tree) and weights[other]:
                fenwick_tree[node] += weights[other]
                node += node & -node
            added += 1
        below, node = at_rank[rank[row]] / 2, rank[row]
        while node:
            below += fenwick_tree[node]
            node -= node & -node
        found[0, row], found[1, row] = below, total
    return found
