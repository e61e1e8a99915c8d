"""Check that the parts read from a model file fit together, since the compiled kernels trust their indices."""

import numpy as np

from rarecast.model.forms import Neighbours, single_forms
from rarecast.model.pipeline import RiskFunction
from rarecast.model.saved import SavedModel
from rarecast.model.trees import Trees
from rarecast.stats.outcome import Classes

__all__ = ["check_structure"]


def check_structure(saved: SavedModel) -> None:
    """Raise ValueError if the model's parts disagree. Faults that numpy catches show when the check cases run."""
    card, predictors = saved.card, saved.recipe.predictors
    targets = len(Classes(tuple(card.classes)).targets)
    _require(isinstance(saved.function, RiskFunction) and saved.recipe.outcome is not None, "it holds no model")
    _require(len(card.thresholds) == len(saved.function.calibrators) == targets, "its classes do not match")
    _require(0 <= card.no_event < len(card.classes) and card.rows > 0, "its cohort is impossible")
    _require(all(0 <= each <= 1 for each in card.thresholds), "a threshold is not a risk")
    _require(saved.background.shape[1:] == (len(predictors),), "its reference rows do not match its predictors")
    for predictor, profile in zip(predictors, card.profiles, strict=True):
        bins = len(predictor.levels) if predictor.kind == "category" else len(profile.edges) + 1
        _require(len(profile.shares) == bins + 1, "its profile does not match its predictors")
    for member in saved.function.members:
        for pipeline in member.pipelines:
            for form in single_forms(pipeline.form):
                if isinstance(form, Trees):
                    _check_trees(form, len(pipeline.preparation.columns))
                elif isinstance(form, Neighbours):
                    _check_neighbours(form, len(pipeline.preparation.columns), len(card.classes))


def _check_trees(trees: Trees, columns: int) -> None:
    nodes = len(trees.column)
    layout = [
        (trees.roots, (len(trees.roots),), "i"),
        (trees.column, (nodes,), "i"),
        (trees.threshold, (nodes,), "f"),
        (trees.children, (nodes, 2), "i"),
        (trees.blank_goes_second, (nodes,), "b"),
        (trees.value, (nodes, len(trees.base)), "f"),
        (trees.cover, (nodes,), "f"),
        (trees.base, (len(trees.base),), "f"),
    ]
    _require(all(a.shape == shape and a.dtype.kind == kind for a, shape, kind in layout), "its trees are misshapen")
    own = np.arange(nodes)[:, None]
    leaf = (trees.children == own).all(axis=1)
    _require(bool((leaf | (trees.children > own).all(axis=1)).all()), "a tree runs backwards")
    reached = np.concatenate([trees.roots, trees.children[~leaf].ravel()])
    _require(bool(((reached >= 0) & (reached < nodes)).all()), "a tree leads to a node that is not there")
    _require(np.bincount(reached, minlength=1).max() <= 1, "trees share a node")
    _require(bool(((trees.column >= 0) & (trees.column < columns)).all()), "a tree reads a column that is not there")


def _check_neighbours(form: Neighbours, columns: int, classes: int) -> None:
    fits = form.rows.shape[1:] == (columns,) and 1 <= form.k <= len(form.rows) and form.classes <= classes
    _require(fits, "its neighbours are misshapen")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
