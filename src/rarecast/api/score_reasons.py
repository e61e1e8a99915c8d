"""Each patient's main reasons: the predictors that move their risk furthest from that of the training cohort."""

import numpy as np
import polars as pl

from rarecast.explain.contributions import contributions
from rarecast.explain.words import leading_words
from rarecast.model.arrays import Flags, Floats
from rarecast.model.saved import SavedModel
from rarecast.recipe.documents import Documents
from rarecast.recipe.predictor import Predictor
from rarecast.recipe.prepared import Prepared
from rarecast.recipe.shown_words import may_be_names
from rarecast.results.explanations import SCALES
from rarecast.stats.privacy import FEWEST_PATIENTS_A_TERM

__all__ = ["main_reasons", "reasons_note"]

_REASONS = 3
_ROWS_AT_A_TIME = 4096
_LEAST_EFFECT = 1e-9


def main_reasons(saved: SavedModel, batch: Prepared, risk: Floats) -> dict[str, pl.Series]:
    """Give each row's three most influential predictors, each with its value and its SHAP value toward the event.

    `saved` must have read the batch's documents.
    """
    x, effects = batch.x, np.zeros(batch.x.shape)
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
            predictor, values = saved.recipe.predictors[place], x[rows, place]
            if predictor.has_words:
                text = _with_leading_words(saved, place, batch.documents[predictor.name], values, effect[rows] > 0)
            else:
                text = _in_words(predictor, values)
            words = words.scatter(rows, text)
        columns[f"main_reason_{rank}"] = words
        columns[f"main_reason_{rank}_effect"] = pl.Series(np.where(matters, effect, np.nan), nan_to_null=True)
    return columns


def reasons_note(saved: SavedModel) -> str:
    found = contributions(saved.function, saved.background[:1], saved.background)
    note = (
        f"Each reason's effect is its {'' if found.exact else 'estimated '}SHAP value, on the scale of the "
        f"{SCALES[found.scale]}. Above 0, it raises the risk. It does not show cause."
    )
    if any(each.has_words for each in saved.recipe.predictors) and not _may_name_words(saved):
        note += f" No words or codes are named, since the study hides what under {saved.card.hide_below} patients have."
    return note


def _may_name_words(saved: SavedModel) -> bool:
    """Whether every word that the model knows was common enough to be shown. It keeps no counts."""
    return saved.card.hide_below <= FEWEST_PATIENTS_A_TERM


def _with_leading_words(saved: SavedModel, place: int, documents: Documents, keys: Floats, raising: Flags) -> pl.Series:
    """Name a predictor of text or codes, with each row's known words that do most to move its risk that way."""
    label, card = saved.recipe.predictors[place].label, saved.card
    if not _may_name_words(saved):
        return pl.repeat(label, len(keys), eager=True)
    toward, target = (raising, 0) if len(card.thresholds) == 1 else (~raising, card.no_event)
    hidden = may_be_names(documents, saved.recipe.codings[place])
    words = leading_words(saved.function, place, documents, keys, raising=toward, target=target, hidden=hidden)
    return (f"{label}: " + words.list.join(", ")).set(words.list.len() == 0, label)


def _in_words(predictor: Predictor, values: Floats) -> pl.Series:
    cells = pl.Series(values, nan_to_null=True)
    if predictor.kind == "category":
        text = pl.Series(predictor.levels, dtype=pl.String).gather(cells.cast(pl.Int64))
    else:
        text = cells.round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
        text += f" {predictor.unit}" if predictor.unit else ""
    return (f"{predictor.label} = " + text).fill_null(f"{predictor.label} not measured")
