"""Each patient's main reasons: the predictors that move their risk furthest from that of the training cohort."""

import numpy as np
import polars as pl

from rarecast.explain.contributions import contributions
from rarecast.model.arrays import Floats
from rarecast.model.saved import SavedModel
from rarecast.recipe.predictor import Predictor
from rarecast.results.explanations import SCALES

__all__ = ["main_reasons", "reasons_note"]

_REASONS = 3
_ROWS_AT_A_TIME = 4096
_LEAST_EFFECT = 1e-9


def main_reasons(saved: SavedModel, x: Floats, risk: Floats) -> dict[str, pl.Series]:
    """Give each row's three most influential predictors, each with its value and its SHAP value toward the event."""
    effects = np.zeros(x.shape)
    scored = np.flatnonzero(~np.isnan(risk[:, 0]))
    for start in range(0, len(scored), _ROWS_AT_A_TIME):
        rows = scored[start : start + _ROWS_AT_A_TIME]
        values = contributions(saved.function, x[rows], saved.background).values
        effects[rows] = values[:, :, 0] if values.shape[2] == 1 else -values[:, :, saved.card.no_event]
    columns = {}
    for rank, chosen in enumerate(np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :_REASONS].T, 1):
        effect = effects[np.arange(len(x)), chosen]
        matters = np.abs(effect) > _LEAST_EFFECT
        words = pl.repeat(None, len(x), dtype=pl.String, eager=True)
        for place in np.unique(chosen[matters]):
            rows = np.flatnonzero(matters & (chosen == place))
            words = words.scatter(rows, _in_words(saved.recipe.predictors[place], x[rows, place]))
        columns[f"main_reason_{rank}"] = words
        columns[f"main_reason_{rank}_effect"] = pl.Series(np.where(matters, effect, np.nan), nan_to_null=True)
    return columns


def reasons_note(saved: SavedModel) -> str:
    found = contributions(saved.function, saved.background[:1], saved.background)
    return (
        f"Each reason's effect is its {'' if found.exact else 'estimated '}SHAP value, on the scale of the "
        f"{SCALES[found.scale]}. Above 0, it raises the risk. It does not show cause."
    )


def _in_words(predictor: Predictor, values: Floats) -> pl.Series:
    cells = pl.Series(values, nan_to_null=True)
    if predictor.kind == "category":
        text = pl.Series(predictor.levels, dtype=pl.String).gather(cells.cast(pl.Int64))
    else:
        text = cells.round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
        text += f" {predictor.unit}" if predictor.unit else ""
    return (f"{predictor.label} = " + text).fill_null(f"{predictor.label} not measured")
