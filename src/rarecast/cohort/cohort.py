"""The rows of a study, ready for modelling."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.recipe.predictor import Predictor
from rarecast.recipe.recipe import Recipe
from rarecast.results.cohort import CohortSummary

__all__ = ["Cohort"]


@dataclass(frozen=True)
class Cohort:
    outcome: str  # a short name, fit for a heading and a folder
    classes: tuple[str, ...]  # with two classes, the event is the second
    y: NDArray[np.int64]  # each row's index in `classes`
    predictors: tuple[Predictor, ...]
    x: NDArray[np.float64]  # rows by predictors, coded as `Predictor` says
    row: NDArray[np.int64]  # each row's place among the data rows of its file, from 1
    frame: pl.DataFrame  # the same rows, typed, with the columns that are not predictors too
    patient: NDArray[np.int64] | None = None  # codes from 0; rows that share one stay in one fold
    weights: NDArray[np.float64] | None = None  # sampling weights with a mean of 1
    held_out: NDArray[np.bool_] | None = None  # a hold-out given by a column or a second file
    identifiers: pl.Series | None = None  # each row's value of `recipe.id_column`, as text
    predictor_sets: dict[str, tuple[int, ...]] = field(default_factory=dict)  # indices in `predictors`
    summary: CohortSummary = field(default_factory=CohortSummary)
    recipe: Recipe = field(default_factory=Recipe)
