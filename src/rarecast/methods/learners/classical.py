"""Naive Bayes, one tree, nearest neighbours and support vectors."""

from typing import Any

import numpy as np

from rarecast.methods.learners.forests import leaf_size
from rarecast.methods.learners.grower import Growth, grow, join
from rarecast.methods.subsample import capped
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Floats
from rarecast.model.forms import Gaussians, Neighbours, Regression, SupportVectors, similarity
from rarecast.model.trees import Trees
from rarecast.stats.privacy import FEWEST_PATIENTS, rounded

__all__ = ["knn", "naive_bayes", "svm", "tree"]

_ROWS_TO_PAIR_AT_ONCE = 4000  # one matrix product is far quicker than libsvm's pair at a time, and takes 128 MB
_ROWS_A_STRIP = 256


def naive_bayes(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    means, variances = np.empty((2, training.classes, training.design.shape[1]))
    for label in range(training.classes):
        own = training.y == label
        values, share = training.design[own].astype(np.float64), training.weights[own] / training.weights[own].sum()
        means[label] = share @ values
        values -= means[label]
        variances[label] = share @ np.square(values, out=values)
        if training.real_cases < FEWEST_PATIENTS:  # the mean and variance of two values are those values
            means[label], variances[label] = means[label].round(1), rounded(variances[label], 0, digits=1)
    floor = settings["var_smoothing"] * max(float(training.design.var(axis=0).max()), 1e-12)
    return Learned(Gaussians(training.shares(), means, variances + floor))


def tree(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    leaf = settings["min_samples_leaf"]
    if leaf == "auto":
        leaf = min(4 * leaf_size(len(training.y), training.real_cases), max(len(training.y) // 10, 1))
    growth = Growth(settings["max_depth"], leaf, entropy=settings["criterion"] == "entropy")
    if settings["splitter"] == "random":
        return Learned(_random_tree(training, growth, seed), {"min_samples_leaf": leaf})
    everyone, target = np.arange(len(training.y)), training.y.astype(np.float64)
    grown = grow(training.bins, everyone, training.weights, target, training.classes, growth, seed)
    return Learned(join([grown], np.zeros(grown.value.shape[1]), "risk"), {"min_samples_leaf": leaf})


def _random_tree(training: TrainingSet, growth: Growth, seed: int) -> Trees:
    from sklearn.tree import DecisionTreeClassifier

    fitted = DecisionTreeClassifier(
        criterion="entropy" if growth.entropy else "gini",
        splitter="random",
        max_depth=None if growth.max_depth == "none" else growth.max_depth,
        min_samples_leaf=growth.min_leaf,
        random_state=seed,
    ).fit(training.design, training.y, sample_weight=training.weights)
    nodes = fitted.tree_
    leaf = nodes.children_left < 0
    children = np.where(leaf, np.arange(nodes.node_count), [nodes.children_left, nodes.children_right]).T
    shares = nodes.value[:, 0, training.targets]
    exact = np.minimum(nodes.threshold, 3e38)
    single = exact.astype(np.float32)
    impurity = nodes.impurity * nodes.weighted_n_node_samples
    return Trees(
        roots=np.zeros(1, np.int32),
        column=np.where(leaf, 0, nodes.feature).astype(np.int32),
        threshold=np.where(single > exact, np.nextafter(single, np.float32(-np.inf)), single),
        children=np.ascontiguousarray(children, np.int32),
        blank_goes_second=nodes.missing_go_to_left == 0,
        value=np.array(shares, order="C"),
        cover=np.array(nodes.weighted_n_node_samples),
        gain=np.where(leaf, 0, impurity - impurity[children].sum(axis=1)),
        base=np.zeros(shares.shape[1]),
        scale="risk",
    )


def knn(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    kept = capped(training, settings["max_rows"], seed)
    k = settings["n_neighbors"]
    k = min(round(np.sqrt(len(kept.y))) if k == "auto" else k, len(kept.y))
    form = Neighbours(
        kept.design, kept.y, kept.weights, kept.classes, k, settings["p"], settings["weights"] == "distance"
    )
    return Learned(form, {"n_neighbors": k}, _subsample_note(training, settings))


def svm(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    """Fit a support vector machine, to a subsample if the table is large.

    The subsample's classes are not weighted back: a margin between very unequal classes ranks poorly.
    """
    from sklearn import config_context
    from sklearn.svm import SVC

    kept = capped(training, settings["max_rows"], seed)
    design = kept.design.astype(np.float64)
    named = {"scale": 1 / (design.shape[1] * (design.var() or 1)), "auto": 1 / design.shape[1]}
    gamma = float(named.get(settings["gamma"], settings["gamma"]))
    shape = settings["kernel"], gamma, settings["degree"]
    fitted = SVC(C=settings["C"], kernel="precomputed", max_iter=2_000_000)
    if len(design) <= _ROWS_TO_PAIR_AT_ONCE:
        given = _every_pair(design, *shape)
    else:
        given = design
        fitted.set_params(kernel=settings["kernel"], gamma=gamma, degree=settings["degree"])
    with config_context(assume_finite=True, skip_parameter_validation=True):
        fitted.fit(given, kept.y, sample_weight=kept.weights if kept is training else kept.weights_within_class())
    vectors, notes = kept.design[fitted.support_], _subsample_note(training, settings)
    if settings["kernel"] == "linear":
        return Learned(Regression(fitted.intercept_, vectors.T @ fitted.dual_coef_.T), notes=notes)
    form = SupportVectors(vectors, fitted.dual_coef_[0], float(fitted.intercept_[0]), *shape)
    return Learned(form, {"gamma": gamma}, notes)


def _every_pair(design: Floats, kernel: str, gamma: float, degree: int) -> Floats:
    """Compute the kernel between every two rows, a strip at a time and each pair once."""
    pairs = np.empty((len(design), len(design)))
    for start in range(0, len(design), _ROWS_A_STRIP):
        strip = slice(start, start + _ROWS_A_STRIP)
        pairs[strip, start:] = found = similarity(design[strip], design[start:], kernel, gamma, degree)
        pairs[start:, strip] = found.T
    return pairs


def _subsample_note(training: TrainingSet, settings: dict[str, Any]) -> tuple[str, ...]:
    note = f"Fitted to a random {settings['max_rows']:,} training rows, leaving out rows of the commonest class first."
    return (note,) if len(training.y) > settings["max_rows"] else ()
