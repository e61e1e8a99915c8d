"""Forests and bagged trees, plain or balanced."""

from typing import Any

import numpy as np

from rarecast.methods.learners.grower import Growth, grow, join
from rarecast.methods.subsample import draw_rows, rows_by_class
from rarecast.methods.training import Learned, TrainingSet

__all__ = ["forest", "leaf_size"]

_ROWS_A_TREE = 12_000  # more rows a tree cost time and gain next to nothing
_CASES_A_TREE = 600  # unless the outcome is so rare that a tree would see fewer cases than this


def leaf_size(rows: int, real_cases: int) -> int:
    """Choose a leaf size that can estimate a risk: larger with more rows, and when real cases are rare."""
    return int(np.clip(np.sqrt(rows) / 12 + 0.5 * rows / max(real_cases, 1), 3, 60))


def forest(training: TrainingSet, settings: dict[str, Any], seed: int, *, balanced: bool = False) -> Learned:
    rng = np.random.default_rng(seed)
    rows, width = training.design.shape
    counts = training.counts()
    pool = int(counts.min()) * training.classes if balanced else rows
    share = settings["max_samples"]
    if share == "auto":
        share = min(1.0, max(_ROWS_A_TREE / pool, _CASES_A_TREE / counts.min()))
    size = max(round(share * pool), training.classes)
    leaf = settings["min_samples_leaf"]
    if leaf == "auto":
        leaf = leaf_size(size, round(min(training.real_cases, share * counts.min())))
    tried = np.sqrt(width) if settings["max_features"] == "sqrt" else settings["max_features"] * width
    growth = Growth(settings["max_depth"], leaf, max(int(tried), 1), settings["criterion"] == "entropy")

    by_class, target, trees = rows_by_class(training), training.y.astype(np.float64), []
    row_weights = training.weights_within_class() if balanced else training.weights
    for _ in range(settings["n_estimators"]):
        if balanced:
            drawn = draw_rows(by_class, np.full(training.classes, size // training.classes), rng, repeats=True)
        else:
            drawn = rng.integers(rows, size=size)
        weights = np.bincount(drawn, row_weights[drawn], rows).astype(np.float64, copy=False)
        in_bag = np.flatnonzero(weights > 0)
        tree = grow(training.bins, in_bag, weights, target, training.classes, growth, int(rng.integers(1 << 31)))
        tree.leaf = tree.leaf[:0].copy()
        trees.append(tree)
    form = join(trees, np.zeros(trees[0].value.shape[1]), "risk", factor=1 / len(trees))
    return Learned(form, {"min_samples_leaf": leaf, "max_samples": float(share)})
