"""Arithmetic on each patient's repeated measurements.

`patient` is each measurement's place among `patients`, and nothing is blank. A figure that is undefined is NaN. Sums
run in the order of the rows, so that no digit of a patient's figure depends on the other patients.
"""

import numpy as np
from numpy.typing import NDArray

__all__ = ["mean", "slope", "standard_deviation", "total"]

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]


def total(patient: Integers, values: Floats, patients: int) -> Floats:
    return np.where(np.bincount(patient, minlength=patients), np.bincount(patient, values, patients), np.nan)


def mean(patient: Integers, values: Floats, patients: int) -> Floats:
    return _ratio(total(patient, values, patients), np.bincount(patient, minlength=patients))


def standard_deviation(patient: Integers, values: Floats, patients: int) -> Floats:
    """Compute the sample standard deviation, which needs two measurements."""
    squares = total(patient, _centred(patient, values, patients) ** 2, patients)
    return np.sqrt(_ratio(squares, np.bincount(patient, minlength=patients) - 1))


def slope(patient: Integers, values: Floats, times: Floats, patients: int) -> Floats:
    """Compute the least-squares slope of the values on their times, which needs two different times."""
    times, values = _centred(patient, times, patients), _centred(patient, values, patients)
    return _ratio(total(patient, times * values, patients), total(patient, times**2, patients))


def _centred(patient: Integers, values: Floats, patients: int) -> Floats:
    """Subtract each patient's mean. The lowest value is taken off first, so that equal values give exactly 0."""
    lowest = np.full(patients, np.inf)
    np.minimum.at(lowest, patient, values)
    above = values - lowest[patient]
    return above - mean(patient, above, patients)[patient]


def _ratio(above: Floats, below: Floats | Integers) -> Floats:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
