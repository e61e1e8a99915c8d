"""AdaBoost (SAMME) and the two ensembles that combine it with undersampling."""

from dataclasses import replace
from typing import Any

import numpy as np

from rarecast.errors import CannotFitError
from rarecast.methods.learners.grower import Growth, Tree, grow, join
from rarecast.methods.subsample import draw_rows, rows_by_class
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Floats, Integers
from rarecast.model.forms import Average

__all__ = ["adaboost", "balanced_subsample", "easy_ensemble"]


def adaboost(training: TrainingSet, settings: dict[str, Any], seed: int, *, undersampled: bool = False) -> Learned:
    """Fit AdaBoost. As in scikit-learn, its risks are a softmax of the trees' weighted votes.

    When `undersampled` (RUSBoost), the classes start with equal weight and a round's subsample stands for all rows.
    """
    rng = np.random.default_rng(seed)
    classes, counts, by_class = training.classes, training.counts(), rows_by_class(training)
    weights = training.weights_within_class() / counts[training.y] if undersampled else training.weights.copy()
    everyone, target, growth = np.arange(len(weights)), training.y.astype(np.float64), Growth(settings["max_depth"])
    trees, total_weight = [], 0.0
    for _ in range(settings["n_estimators"]):
        weights /= weights.sum()
        np.maximum(weights, np.finfo(np.float64).eps, out=weights)
        if undersampled:
            rows = draw_rows(by_class, np.full(classes, counts.min()), rng, repeats=False)
            tree = grow(training.bins, rows, weights * counts[training.y], target, classes, growth, seed)
            numbered = replace(tree, value=np.arange(len(tree.cover), dtype=np.float64)[:, None])
            tree.leaf = join([numbered], np.zeros(1), "risk").output(training.design)[:, 0].astype(np.int32)
        else:
            tree = grow(training.bins, everyone, weights, target, classes, growth, seed)
        label = _labels(tree)
        wrong = label[tree.leaf] != training.y
        error = float(weights @ wrong)
        if error >= 1 - 1 / classes:
            if undersampled:
                continue  # the next subsample may do better
            break
        vote_weight = settings["learning_rate"] * np.log((1 - error) / error * (classes - 1)) if error > 0 else 1.0
        tree.value, tree.leaf = vote_weight * _votes(label, classes), tree.leaf[:0].copy()
        trees.append(tree)
        total_weight += vote_weight
        if error == 0:
            break
        weights *= 1 + wrong * np.expm1(vote_weight)
    if not trees:
        raise CannotFitError("No tree did better than chance on the training rows.")
    return Learned(join(trees, np.zeros(trees[0].value.shape[1]), "log_odds", factor=1 / total_weight))


def easy_ensemble(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    rng = np.random.default_rng(seed)
    parts = (adaboost(balanced_subsample(training, rng), settings, seed).form for _ in range(settings["subsamples"]))
    return Learned(Average(tuple(parts)))


def balanced_subsample(training: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    rows = draw_rows(rows_by_class(training), np.full(training.classes, training.counts().min()), rng, repeats=False)
    subsample = training.take_rows(rows)
    return replace(subsample, weights=subsample.weights_within_class())


def _labels(tree: Tree) -> Integers:
    return tree.value.argmax(axis=1) if tree.value.shape[1] > 1 else (tree.value[:, 0] > 0.5).astype(np.int64)


def _votes(label: Integers, classes: int) -> Floats:
    if classes == 2:
        return (4.0 * label - 2)[:, None]
    return np.where(label[:, None] == np.arange(classes), 1, -1 / (classes - 1)) / (classes - 1)
