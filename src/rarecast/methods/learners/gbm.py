"""Friedman's gradient boosting for two classes: least-squares trees on the gradient, a Newton step in each leaf."""

from typing import Any

import numpy as np

from rarecast.methods.learners.forests import leaf_size
from rarecast.methods.learners.grower import Growth, grow, join
from rarecast.methods.learners.stopping import MOST_ROUNDS, Stopper, rounds_for_few_cases
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Floats
from rarecast.stats.logistic import expit, logit

__all__ = ["gbm"]


def gbm(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    rng = np.random.default_rng(seed)
    rows, width = training.design.shape
    rate, rounds, leaf = settings["learning_rate"], settings["n_estimators"], settings["min_samples_leaf"]
    watch = training.watch
    if rounds == "auto":
        rounds = MOST_ROUNDS if watch else rounds_for_few_cases(training.real_cases, 2 * rate)
    if leaf == "auto":
        leaf = min(3 * leaf_size(rows, training.real_cases), max(rows // 10, 1))
    growth = Growth(settings["max_depth"], leaf, max(int(settings["max_features"] * width), 1))
    base = np.atleast_1d(logit(np.average(training.y, weights=training.weights)))
    everyone, event, log_odds = np.arange(rows), training.y.astype(np.float64), np.full(rows, base[0])
    stopper = Stopper(training, watch, patience=round(1.5 / rate) + 3, stalls=True) if watch else None
    watched = np.full((len(watch.y) if watch else 0, 1), base[0])

    trees = []
    for done in range(1, rounds + 1):
        gradient, curvature = _derivatives(event, log_odds, settings["loss"])
        tree = grow(training.bins, everyone, training.weights, gradient, 2, growth, int(rng.integers(1 << 31)))
        bend = np.bincount(tree.leaf, training.weights * curvature, minlength=len(tree.cover))
        step = rate * tree.value[:, 0] * tree.cover / np.where(bend > 1e-150, bend, np.inf)
        log_odds += step[tree.leaf]
        tree.value, tree.leaf = step[:, None], tree.leaf[:0].copy()
        trees.append(tree)
        if watch and stopper:
            watched += join([tree], np.zeros(1), "log_odds").output(watch.design)
            if stopper.should_stop(done, watched):
                break
    trees = trees[: stopper.best_round or None] if stopper else trees
    return Learned(join(trees, base, "log_odds"), {"n_estimators": len(trees), "min_samples_leaf": leaf})


def _derivatives(event: Floats, log_odds: Floats, loss: str) -> tuple[Floats, Floats]:
    """Compute the loss's negative gradient and second derivative with respect to the log odds."""
    if loss == "exponential":
        sign = 2 * event - 1
        size = np.exp(np.minimum(-sign * log_odds / 2, 300))
        return sign * size, size / 2
    risk = expit(log_odds)
    return event - risk, risk * (1 - risk)
