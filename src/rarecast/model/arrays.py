"""Names for the arrays that a model is made of."""

import numpy as np
from numpy.typing import NDArray

__all__ = ["Design", "Flags", "Floats", "Integers"]

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Design = NDArray[np.float32]
"""Rows by columns, as a learner sees them. Single precision, so a tree's split falls the same way everywhere."""
