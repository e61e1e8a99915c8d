"""Restricted cubic splines, as in R's rms (Harrell 2015, Regression Modeling Strategies, section 2.4)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["basis", "knots"]


def knots(x: ArrayLike, count: int) -> NDArray[np.float64]:
    """Place knots at Harrell's quantiles of the values that are not blank. Knots that coincide are merged."""
    values = np.asarray(x, dtype=np.float64)
    values = values[np.isfinite(values)]
    if values.size == 0:
        return values
    outer = 0.1 if count <= 3 else 0.05 if count <= 6 else 0.025
    return np.unique(np.quantile(values, np.linspace(outer, 1 - outer, count)))


def basis(x: ArrayLike, knots: ArrayLike) -> NDArray[np.float64]:
    """Build a spline's columns: x, then a cubic term for each knot but the last two. With under three knots, only x."""
    values, at = np.asarray(x, dtype=np.float64)[:, None], np.asarray(knots, dtype=np.float64)
    if at.size < 3:
        return values.copy()
    beyond = np.maximum(values - at, 0)
    cubes = beyond * beyond * beyond
    tail = (cubes[:, -1:] * (at[-2] - at[:-2]) - cubes[:, -2:-1] * (at[-1] - at[:-2])) / (at[-1] - at[-2])
    return np.hstack([values, (cubes[:, :-2] + tail) / (at[-1] - at[0]) ** 2])
