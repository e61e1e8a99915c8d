"""Choosing a design's columns from the training rows: scaling, levels, missing flags and components."""

from collections.abc import Sequence

import numpy as np

from rarecast.methods.fit_plan import Preparing, Unit
from rarecast.model.arrays import Flags, Floats
from rarecast.model.preparation import DesignColumn, encode
from rarecast.recipe.predictor import Predictor
from rarecast.stats.correlation import correlated_groups
from rarecast.stats.privacy import is_scant, rounded, shown_range

__all__ = ["choose_columns", "level_columns", "scaled_column", "unit_of"]

MOST_LEVELS = 30  # the commonest keep a column each; the rest are pooled
CORRELATED_ABOVE = 0.7
VARIANCE_KEPT = 0.95


def choose_columns(
    filled: Floats, blank: Flags, predictors: Sequence[Predictor], how: Preparing
) -> tuple[DesignColumn, ...]:
    """`filled` and `blank` are inputs by rows. A column that would be constant is left out."""
    columns: list[DesignColumn] = []
    for source, predictor in enumerate(predictors):
        if predictor.kind == "numeric":
            columns += scaled_column(filled[source], source, "number", how.scaling)
        elif how.encoding == "codes":
            columns += scaled_column(filled[source], source, "code", how.scaling)
        else:
            without = len(predictor.levels) if how.encoding == "onehot_known" else None
            columns += level_columns(filled[source], source, pool_below=how.pool_below, without=without)
            if predictor.numbered and len(predictor.levels) > 2:
                # A count is then fitted by its trend, and a code by its levels, whichever the data bear out.
                columns += scaled_column(filled[source], source, "code", how.scaling)
    if how.components:
        columns = _with_components(columns, filled, blank)
    if how.flags and how.impute != "native":
        columns += _flags(blank, predictors, how)
    if how.units is not None:
        columns = [
            each for each in columns if each.role == "component" or unit_of(each, how.inputs, "levels") in how.units
        ]
    return tuple(columns)


def unit_of(column: DesignColumn, inputs: Sequence[int], over: str) -> Unit:
    predictor = inputs[column.sources[0]]
    if over == "levels" and column.role in ("level", "flag"):
        return predictor, column.levels[0] if column.levels else -1
    return predictor, None


def scaled_column(values: Floats, source: int, role: str, scaling: str) -> list[DesignColumn]:
    known = values[~np.isnan(values)]
    if len(known) == 0 or (known.min() == known.max() and len(known) == len(values)):
        return []
    centre, spread = _centre_and_spread(known, role, scaling)
    spread = spread if np.ptp(known) > 0 else 1.0
    return [DesignColumn("code" if role == "code" else "number", (source,), (1 / spread,), -centre / spread)]


def _centre_and_spread(known: Floats, role: str, scaling: str) -> tuple[float, float]:
    """Both are saved with the model, so neither may give a patient's value away."""
    if scaling == "minmax":
        low, high = shown_range(known) if role == "number" else (float(known.min()), float(known.max()))
        return low, high - low
    centre, spread = mean_and_sd = np.array([known.mean(), known.std()])
    if role == "number" and is_scant(known):
        centre, spread = rounded(mean_and_sd, spread, digits=2)
    return float(centre), float(spread)


def level_columns(
    codes: Floats, source: int, *, pool_below: int, without: int | None = None, every_level: bool = False
) -> list[DesignColumn]:
    """Of two levels the second alone gets a column, unless `every_level`. A pool lists its commonest level first."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
    seen = [int(level) for level in np.argsort(-counts, kind="stable") if counts[level]]
    if len(seen) < 2 and not every_level:
        return []
    named = [level for level in seen if level != without]
    own = [level for level in named[:MOST_LEVELS] if counts[level] >= pool_below]
    groups: list[tuple[int, ...]] = [(level,) for level in sorted(own)]
    if len(own) < len(named):
        groups.append(tuple(named[len(own) :]))
    if len(groups) <= 2 and named == seen and not every_level:
        groups = groups[1:]
    return [DesignColumn("level", (source,), levels=group) for group in groups]


def _flags(blank: Flags, predictors: Sequence[Predictor], how: Preparing) -> list[DesignColumn]:
    return [
        DesignColumn("flag", (source,))
        for source, predictor in enumerate(predictors)
        if 0 < np.count_nonzero(blank[source]) < blank.shape[1]
        and not (how.impute == "category" and predictor.kind == "category")  # its missing level says the same
    ]


def _with_components(columns: list[DesignColumn], filled: Floats, blank: Flags) -> list[DesignColumn]:
    numbers = [column for column in columns if column.role == "number"]
    values = encode(tuple(numbers), filled, blank).T
    replaced: set[DesignColumn] = set()
    components: list[DesignColumn] = []
    for group in correlated_groups(values, CORRELATED_ABOVE) if numbers else []:
        if len(group) > 1:
            replaced.update(numbers[each] for each in group)
            components += _components([numbers[each] for each in group], values[:, group])
    return [column for column in columns if column not in replaced] + components


def _components(group: list[DesignColumn], values: Floats) -> list[DesignColumn]:
    """The leading principal components of the group's correlations, as sums of the predictors themselves."""
    variances, axes = np.linalg.eigh(np.corrcoef(values.T))
    variances, axes = variances[::-1], axes[:, ::-1]
    kept = int(np.searchsorted(np.cumsum(variances) / variances.sum(), VARIANCE_KEPT)) + 1
    factors, offsets = np.array([(column.factors[0], column.offset) for column in group]).T
    sources = tuple(column.sources[0] for column in group)
    columns = []
    for axis in axes.T[:kept]:
        loadings = axis * np.sign(axis[np.abs(axis).argmax()]) / values.std(axis=0) / np.sqrt(variances[0])
        offset = float(loadings @ (offsets - values.mean(axis=0)))
        columns.append(DesignColumn("component", sources, tuple((loadings * factors).tolist()), offset))
    return columns
