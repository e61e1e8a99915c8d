"""Stratified folds that keep each patient's rows together."""

import numpy as np

from rarecast.model.arrays import Integers

__all__ = ["assign_folds"]


def assign_folds(y: Integers, folds: int, *, patient: Integers | None = None, seed: int) -> Integers:
    """Give each row a fold, so that the strata `y` are spread evenly and a patient's rows stay together.

    Patients are sorted by their rows of the rarest stratum, at random within ties, and go to the folds in turn.
    """
    _, patient = np.unique(np.arange(len(y)) if patient is None else patient, return_inverse=True)
    patients = int(patient.max()) + 1
    commonest_first = np.argsort(-np.bincount(y), kind="stable")
    rows_of_class = [-np.bincount(patient[y == each], minlength=patients) for each in commonest_first]
    shuffle = np.random.default_rng(seed).permutation(patients)
    fold = np.empty(patients, np.int64)
    fold[np.lexsort([shuffle, *rows_of_class])] = np.arange(patients) % folds
    return fold[patient]
