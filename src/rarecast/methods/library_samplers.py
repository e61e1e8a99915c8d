"""Samplers that imbalanced-learn runs: SVM-SMOTE, KMeans-SMOTE and the user's own."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from rarecast.errors import CannotFitError
from rarecast.methods.subsample import draw_rows, rows_by_class
from rarecast.methods.synthesis import Order
from rarecast.methods.training import TrainingSet
from rarecast.model.arrays import Design

__all__ = ["SVM_SMOTE_ROWS", "kmeans_smote", "resample_with", "svm_smote"]

SVM_SMOTE_ROWS = 5000  # the support vector machine's time grows with the square of its rows


def svm_smote(order: Order) -> Design:
    from imblearn.over_sampling import SVMSMOTE

    training = order.training
    if len(training.y) > SVM_SMOTE_ROWS:
        counts = training.counts()
        kept = np.maximum(counts * SVM_SMOTE_ROWS // counts.sum(), np.minimum(counts, 200))
        rng = np.random.default_rng(order.seed)
        training = training.take_rows(draw_rows(rows_by_class(training), kept, rng, repeats=False))
    return _new_rows(SVMSMOTE, training, order)


def kmeans_smote(order: Order) -> Design:
    """A cluster counts as rich when its share of cases is above the whole table's; the paper's 50% is never met."""
    from imblearn.over_sampling import KMeansSMOTE

    share = min(0.5, 1.1 * float(np.mean(order.training.y == order.label)))
    return _new_rows(KMeansSMOTE, order.training, order, cluster_balance_threshold=share, density_exponent=1.0)


def resample_with(sampler: Any, training: TrainingSet, seed: int) -> TrainingSet:
    from sklearn.base import clone

    sampler = clone(sampler)
    if sampler.get_params().get("random_state", 0) is None:
        sampler.set_params(random_state=seed)
    try:
        with _thread_pools().limit(limits=1, user_api="openmp"):  # k-means sums in another order on more threads
            design, y = sampler.fit_resample(training.design, training.y)
    except (RuntimeError, ValueError) as error:
        raise CannotFitError(f"{type(sampler).__name__} says: {error}") from error
    return replace(training, design=np.asarray(design, np.float32), y=np.asarray(y, np.int64), weights=np.ones(len(y)))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _new_rows(sampler: type, training: TrainingSet, order: Order, **settings: Any) -> Design:
    wanted = {order.label: int(training.counts()[order.label]) + order.count}
    built = sampler(sampling_strategy=wanted, k_neighbors=order.neighbours, **settings)
    return resample_with(built, training, order.seed).design[len(training.y) :]
