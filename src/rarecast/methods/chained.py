"""Fit chained equations to impute blanks. They never see the outcome, so they work the same for a new patient.

Every regression is solved from one matrix of cross-products, less the rows where its target is blank, and that
matrix is updated only where a step changed it. So the work grows with the blanks, not with the table.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rarecast.methods.encoders import ENCODERS
from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.model.preparation import Chain, ChainStep, DesignColumn, encode
from rarecast.recipe.predictor import Predictor
from rarecast.stats.privacy import inner_range

__all__ = ["chain_columns", "fit_chain", "run_chain"]

ROUNDS = 5
_FEWEST_KNOWN = 5  # a predictor with fewer known values keeps its median


def fit_chain(
    filled: Floats, blank: Flags, predictors: Sequence[Predictor], *, draw: int | None = None
) -> Chain | None:
    """Fit the regressions that predict each input's blanks. None with no blanks, or under two usable inputs.

    `filled` holds starting values, as inputs by rows. For multiple imputation, `draw` seeds a bootstrap sample to fit.
    """
    columns = chain_columns(filled, predictors)
    if len({column.sources for column in columns}) < 2 or not blank.any():
        return None
    values = encode(columns, filled, blank)
    low, high = np.array([_bounds(column, filled, blank) for column in columns]).T.copy()
    chain, values = Chain(columns, low, high, ()), values.clip(low[:, None], high[:, None])
    if draw is not None:
        rows = np.random.default_rng(draw).integers(values.shape[1], size=values.shape[1])
        values, blank = values[:, rows], blank[:, rows]
    working = np.column_stack([values.T, np.ones(values.shape[1])])
    known, steps = (~blank).sum(axis=1), []
    order = [each for each in np.argsort(-known, kind="stable").tolist() if known[each] >= _FEWEST_KNOWN]

    def predict(source: int, own: Integers, products: Floats, holes: Floats) -> Floats:
        steps.append(ChainStep(source, int(own[0]), *_ridge(products, own)))
        return chain.take_step(steps[-1], holes[:, :-1])

    run_chain(columns, working, blank, order * ROUNDS, predict)
    return replace(chain, steps=tuple(steps))


def chain_columns(filled: Floats, predictors: Sequence[Predictor]) -> tuple[DesignColumn, ...]:
    """Choose the columns that chained equations work on. `filled` is inputs by rows."""
    return tuple(
        column
        for source, predictor in enumerate(predictors)
        for column in ENCODERS[predictor.kind].chain_columns(filled[source], source)
    )


def run_chain(
    columns: Sequence[DesignColumn],
    working: Floats,
    blank: Flags,
    order: Sequence[int],
    impute: Callable[[int, Integers, Floats, Floats], Floats],
) -> None:
    """Impute each input of `order` in turn, overwriting its blanks in `working`.

    `working` has a row for each row of data, and holds `columns`, then any extra columns, then a column of ones.
    `impute` takes the input, the indices of its columns, the cross-products of the rows in which it is known, and the
    rows in which it is blank. It returns those rows' new values.
    """
    owner = np.array([column.sources[0] for column in columns])
    products = working.T @ working
    for source in order:
        own, rows = np.flatnonzero(owner == source), np.flatnonzero(blank[source])
        if len(own) == 0 or len(rows) == 0:
            continue
        holes = working[rows]
        known = products - holes.T @ holes
        working[rows[:, None], own] = holes[:, own] = impute(source, own, known, holes)
        products[own] = known[own] + holes[:, own].T @ holes
        products[:, own] = products[own].T


def _bounds(column: DesignColumn, filled: Floats, blank: Flags) -> Floats:
    """Find the range to which a column's imputed values are clipped. Numeric limits are rounded for privacy."""
    if column.role == "level":
        return np.array([0.0, 1.0])
    source = column.sources[0]
    return column.offset + column.factors[0] * np.array(inner_range(filled[source, ~blank[source]]))


def _ridge(products: Floats, own: Integers) -> tuple[Floats, Floats]:
    """Solve a ridge regression of the `own` columns on the others. The last column of `products` is of ones.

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
