"""Specificity at a given sensitivity, with the threshold found afresh in every resample.

Holding the threshold fixed would ignore that the sensitivity is uncertain, which is most of the uncertainty.
"""

import numpy as np
from numpy.typing import NDArray

from rarecast.stats.sums import resampled_sums

__all__ = ["specificity_at"]

_CELLS = 2**20  # rows times resamples that are compared at once


def specificity_at(
    sensitivity: NDArray[np.float64],
    event: NDArray[np.bool_],
    risk: NDArray[np.float64],
    counts: NDArray[np.uint8],
    weights: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """For each column of `counts`, the specificity at the highest threshold that reaches its `sensitivity`."""
    weight = np.where(np.isnan(risk), 0.0, 1.0 if weights is None else weights)
    cases = np.flatnonzero(event & (weight > 0))
    if cases.size == 0:
        return np.full(counts.shape[1], np.nan)
    cases = cases[np.argsort(-risk[cases], kind="stable")]
    caught = counts[cases] * weight[cases, None]
    np.cumsum(caught, axis=0, out=caught)
    threshold = risk[cases[(caught < sensitivity * caught[-1] * (1 - 1e-7)).sum(axis=0)]]

    # Only rows between the lowest and the highest threshold differ among the resamples.
    weight = weight * ~event
    total, cleared = resampled_sums(counts, [weight, weight * (risk < threshold.min())])
    doubtful = np.flatnonzero((weight > 0) & (risk >= threshold.min()) & (risk < threshold.max()))
    for rows in np.array_split(doubtful, doubtful.size * counts.shape[1] // _CELLS + 1):
        cleared += np.einsum("i,ij->j", weight[rows], counts[rows] * (risk[rows, None] < threshold))
    with np.errstate(invalid="ignore"):
        return np.where(
            (caught[-1] > 0) & ~np.isnan(sensitivity), np.where(sensitivity > 0, cleared / total, 1), np.nan
        )
