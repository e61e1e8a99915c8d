"""Samplers that use another library: SVM-SMOTE, KMeans-SMOTE and the user's own."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from rarecast.errors import CannotFitError
from rarecast.methods.subsample import draw_rows, rows_by_class
from rarecast.methods.synthesis import Order, smote
from rarecast.methods.training import TrainingSet
from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.nearest import nearest_rows

__all__ = ["SVM_SMOTE_ROWS", "kmeans_smote", "resample_with", "svm_smote"]

SVM_SMOTE_ROWS = 5000  # the support vector machine's time grows with the square of its rows
_CASES_PAIRED = 5000  # of a cluster, for its mean distance, whose memory would otherwise grow with their square


def svm_smote(order: Order) -> TrainingSet:
    from imblearn.over_sampling import SVMSMOTE

    training = order.training
    if len(training.y) > SVM_SMOTE_ROWS:
        counts = training.counts()
        kept = np.maximum(counts * SVM_SMOTE_ROWS // counts.sum(), np.minimum(counts, 200))
        rng = np.random.default_rng(order.seed)
        training = training.take_rows(draw_rows(rows_by_class(training), kept, rng, repeats=False))
    wanted = {order.label: int(training.counts()[order.label]) + order.count}
    sampler = SVMSMOTE(sampling_strategy=wanted, k_neighbors=order.neighbours)
    grown = resample_with(sampler, training, order.seed)
    return grown.take_rows(np.arange(len(training.y), len(grown.y)))


def kmeans_smote(order: Order) -> TrainingSet:
    """Run SMOTE within the clusters that are rich in cases, most in the sparsest (Douzas, Bacao and Last 2018).

    A cluster counts as rich when its share of cases is above the whole table's; the paper's 50% is never met.
    """
    from sklearn.cluster import MiniBatchKMeans

    is_case = order.training.y == order.label
    with _one_thread():
        cluster = MiniBatchKMeans(random_state=order.seed).fit_predict(order.training.design)
    rows, cases = np.bincount(cluster), np.bincount(cluster, is_case)
    is_rich = (cases >= min(0.5, 1.1 * is_case.mean()) * rows) & (cases > order.neighbours)
    if not is_rich.any():
        raise CannotFitError("None of the clusters has both enough cases and more than its share of them.")
    parts = [order.training.take_rows(np.flatnonzero(is_case & (cluster == each))) for each in np.flatnonzero(is_rich)]
    sparsity = np.array([_mean_distance(part.design) / len(part.y) for part in parts]) + 1e-300
    counts = np.ceil(order.count * (sparsity / sparsity.sum())).astype(int)
    made = [smote(replace(order, training=part, count=n)) for part, n in zip(parts, counts, strict=True)]
    return order.training.with_rows_of(made)


def _mean_distance(cases: Design) -> float:
    from sklearn.metrics import pairwise_distances

    cases = cases[:: -(-len(cases) // _CASES_PAIRED)]
    return float(pairwise_distances(cases).sum(dtype=np.float64)) / (len(cases) * (len(cases) - 1))


def resample_with(sampler: Any, training: TrainingSet, seed: int) -> TrainingSet:
    from sklearn.base import clone

    sampler = clone(sampler)
    if sampler.get_params().get("random_state", 0) is None:
        sampler.set_params(random_state=seed)
    try:
        with _one_thread():
            design, y = sampler.fit_resample(training.design, training.y)
    except (RuntimeError, ValueError) as error:
        raise CannotFitError(f"{type(sampler).__name__} says: {error}") from error
    design, y = np.asarray(design, np.float32), np.asarray(y, np.int64)
    return replace(training, design=design, y=y, weights=_weights_of(design, y, training))


def _weights_of(design: Design, y: Integers, training: TrainingSet) -> Floats:
    """Give each resampled row the weight of the nearest training row of its class, as samplers return no weights."""
    weights = np.empty(len(y))
    for label, rows in enumerate(rows_by_class(training)):
        own = training.weights[rows]
        if np.ptp(own) == 0:
            weights[y == label] = own[0]
        else:
            pair = np.nan_to_num(design[y == label]), np.nan_to_num(training.design[rows])
            weights[y == label] = own[nearest_rows(*pair, 1)[0][:, 0]]
    kept = len(training.y)
    if np.array_equal(y[:kept], training.y) and np.array_equal(design[:kept], training.design):
        weights[:kept] = training.weights  # an oversampler lists the old rows first, and equal rows may weigh unequally
    return weights


def _one_thread() -> AbstractContextManager[Any]:
    """Hold OpenMP to one thread, since k-means sums in another order on more."""
    return _thread_pools().limit(limits=1, user_api="openmp")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
