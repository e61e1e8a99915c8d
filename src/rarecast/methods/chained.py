"""Fitting chained equations. They never see the outcome, so they work the same for a new patient.

Every regression is solved from one matrix of cross-products, less the rows where its target is blank, and that
matrix is updated only where a step changed it. So the work grows with the blanks, not with the table.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarecast.methods.encoders import level_columns, scaled_column
from rarecast.model.arrays import Flags, Floats
from rarecast.model.preparation import Chain, ChainStep, DesignColumn, encode
from rarecast.recipe.predictor import Predictor
from rarecast.stats.privacy import inner_range

__all__ = ["fit_chain"]

ROUNDS = 5
_FEWEST_KNOWN = 5  # a predictor with fewer known values keeps its median


def fit_chain(
    filled: Floats, blank: Flags, predictors: Sequence[Predictor], *, draw: int | None = None
) -> Chain | None:
    """`filled` holds the starting values, as inputs by rows.

    With a seed as `draw`, the equations are fitted to a bootstrap sample: one of several imputations.
    """
    columns: list[DesignColumn] = []
    for source, predictor in enumerate(predictors):
        if predictor.kind == "numeric":
            columns += scaled_column(filled[source], source, "number", "standard")
        else:
            columns += level_columns(filled[source], source, pool_below=1, every_level=True)
    if len({column.sources for column in columns}) < 2 or not blank.any():
        return None
    values = encode(tuple(columns), filled, blank)
    low, high = np.array([_bounds(column, filled, blank) for column in columns]).T.copy()
    chain, values = Chain(tuple(columns), low, high, ()), values.clip(low[:, None], high[:, None])
    if draw is not None:
        rows = np.random.default_rng(draw).integers(values.shape[1], size=values.shape[1])
        values, blank = values[:, rows], blank[:, rows]
    working = np.column_stack([values.T, np.ones(values.shape[1])])
    return replace(chain, steps=tuple(_steps(chain, working, blank)))


def _bounds(column: DesignColumn, filled: Floats, blank: Flags) -> Floats:
    """A working column's least and greatest values. A number's lie within its training range, and are nobody's own."""
    if column.role == "level":
        return np.array([0.0, 1.0])
    source = column.sources[0]
    return column.offset + column.factors[0] * np.array(inner_range(filled[source, ~blank[source]]))


def _steps(chain: Chain, working: Floats, blank: Flags) -> list[ChainStep]:
    owner = np.array([column.sources[0] for column in chain.columns])
    blanks = blank.sum(axis=1)
    targets = [
        int(source)
        for source in np.argsort(blanks, kind="stable")
        if 0 < blanks[source] <= len(working) - _FEWEST_KNOWN and source in owner
    ]
    products = working.T @ working
    steps = []
    for source in targets * ROUNDS:
        own = np.flatnonzero(owner == source)
        rows = np.flatnonzero(blank[source])
        holes = working[rows]
        known = products - holes.T @ holes
        step = ChainStep(source, int(own[0]), *_ridge(known, own))
        holes[:, own] = chain.take_step(step, holes[:, :-1])
        working[rows[:, None], own] = holes[:, own]
        products[own] = known[own] + holes[:, own].T @ holes
        products[:, own] = products[own].T
        steps.append(step)
    return steps


def _ridge(products: Floats, own: np.ndarray) -> tuple[Floats, Floats]:
    """Coefficients and intercepts, from cross-products whose last column is of ones.

    The penalty is the noise variance over the coefficients' variance, both estimated (MacKay 1992).
    """
    rows = products[-1, -1]
    means = products[-1, :-1] / rows
    centred = products[:-1, :-1] - rows * np.outer(means, means)
    others = np.setdiff1d(np.arange(len(means)), own)
    values, axes = np.linalg.eigh(centred[np.ix_(others, others)])
    values = np.maximum(values, 0)[:, None]
    along = axes.T @ centred[np.ix_(others, own)]
    total, penalty = np.trace(centred[np.ix_(own, own)]), float(len(others))
    for _ in range(8):
        solution = along / (values + penalty)
        freedom = float((values / (values + penalty)).sum())
        residual = max(total - float((2 * solution * along - values * solution**2).sum()), 0.0)
        noise = residual / max(rows - freedom - 1, 1)
        penalty = float(np.clip(freedom * noise / (np.square(solution).sum() + 1e-12), 1e-3, 1e9))
    coefficients = np.zeros((len(own), len(means)))
    coefficients[:, others] = (axes @ (along / (values + penalty))).T
    return coefficients, means[own] - coefficients @ means
