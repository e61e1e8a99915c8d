"""Find the rows that lie among another class, to remove them after SMOTE."""

import numpy as np

from rarecast.methods.synthesis import other_rows_nearest
from rarecast.model.arrays import Design, Flags, Integers
from rarecast.model.nearest import nearest_rows

__all__ = ["edited_neighbours", "tomek_links"]

_EDITING_NEIGHBOURS = 3


def tomek_links(design: Design, y: Integers) -> Flags:
    """Mark the rows that are each other's nearest neighbour and differ in class (Tomek 1976)."""
    linked = np.zeros(len(y), bool)
    for label in np.unique(y)[:-1]:
        own, later = np.flatnonzero(y == label), np.flatnonzero(y > label)
        # A link is also the closest pair across the two sides, for both its rows. Few pairs are, so few need
        # the search among all rows.
        found, distance = nearest_rows(design[own], design[later], 1)
        across, gap = found[:, 0], distance[:, 0]
        order = np.lexsort([gap, across])
        closest = order[np.diff(across[order], prepend=-1) > 0]
        first, second = own[closest], later[across[closest]]
        mutual = other_rows_nearest(design[second], design, 1)[:, 0] == first
        first, second = first[mutual], second[mutual]
        mutual = other_rows_nearest(design[first], design, 1)[:, 0] == second
        linked[first[mutual]] = linked[second[mutual]] = True
    return linked


def edited_neighbours(design: Design, y: Integers) -> Flags:
    """Mark the rows with another class among their three nearest (Wilson 1972, as imbalanced-learn applies it)."""
    nearest = other_rows_nearest(design, design, _EDITING_NEIGHBOURS)
    return (y[nearest] != y[:, None]).any(axis=1)
