"""A fitted points score as the card that a clinician holds. Every entry is read off the saved model itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np

from rarecast.methods.learners.points import cut_point
from rarecast.model.arrays import Floats
from rarecast.model.links import from_log_odds
from rarecast.model.pipeline import Pipeline, RiskFunction, smoothed_log_odds
from rarecast.model.trees import Trees
from rarecast.recipe.predictor import Predictor

__all__ = ["Band", "Card", "CardItem", "TotalRisk", "card_of"]


@dataclass(frozen=True)
class Band:
    """A number from `low` up to but not including `high` (None is no limit), or some levels."""

    points: int
    low: float | None = None
    high: float | None = None
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class CardItem:
    predictor: str
    label: str
    unit: str | None
    bands: list[Band]
    blank_points: int


@dataclass(frozen=True)
class TotalRisk:
    points: int
    risk: float
    flagged: bool
    share: float  # of the training rows with this total


@dataclass(frozen=True)
class Card:
    items: list[CardItem]
    totals: list[TotalRisk]  # from 0 to the highest possible


def card_of(function: RiskFunction, point: float, threshold: float, predictors: Sequence[Predictor], x: Floats) -> Card:
    """`point` is the uncorrected log odds of one point. Each predictor's lowest entry is made 0."""
    pipeline = function.members[0].pipelines[0]
    trees, fill = cast(Trees, pipeline.form), pipeline.preparation.fill

    def points(rows: Floats) -> np.ndarray:
        return np.round((trees.output(pipeline.preparation.design(rows)) - trees.base)[:, 0] / point).astype(int)

    usual = int(points(fill[None])[0])
    items, lowest = [], usual
    for source, predictor in enumerate(predictors[each] for each in pipeline.inputs):
        cuts = _cuts(pipeline, source)
        values = range(len(predictor.levels)) if predictor.kind == "category" else [-np.inf, *cuts]
        rows = np.tile(fill, (len(values) + 1, 1))
        rows[:, source] = [*values, np.nan]
        own = points(rows)
        lowest += int(own.min()) - usual
        if np.ptp(own):
            *earned, blank = (own - own.min()).tolist()
            items.append(
                CardItem(predictor.name, predictor.label, predictor.unit, _bands(predictor, cuts, earned), blank)
            )

    highest = sum(max(item.blank_points, *(band.points for band in item.bands)) for item in items)
    output = trees.base + point * (lowest + np.arange(highest + 1)[:, None])
    risks = function.calibrators[0].risk(smoothed_log_odds(from_log_odds(output), function.members[0].smoothing))
    shares = np.bincount(points(x[:, pipeline.inputs]) - lowest, minlength=highest + 1) / len(x)
    totals = [
        TotalRisk(total, float(risk), bool(risk >= threshold), float(share))
        for total, (risk, share) in enumerate(zip(risks, shares, strict=True))
    ]
    return Card(sorted(items, key=lambda item: -max(band.points for band in item.bands)), totals)


def _cuts(pipeline: Pipeline, source: int) -> list[float]:
    trees = cast(Trees, pipeline.form)
    splits = ((pipeline.preparation.columns[trees.column[root]], trees.threshold[root]) for root in trees.roots)
    return sorted(
        cut_point(column, at) for column, at in splits if (column.role, column.sources) == ("number", (source,))
    )


def _bands(predictor: Predictor, cuts: list[float], earned: list[int]) -> list[Band]:
    if predictor.kind == "numeric":
        return [Band(each, *limits) for each, limits in zip(earned, pairwise([None, *cuts, None]), strict=True)]
    return [
        Band(each, levels=tuple(level for level, own in zip(predictor.levels, earned, strict=True) if own == each))
        for each in sorted(set(earned))
    ]
