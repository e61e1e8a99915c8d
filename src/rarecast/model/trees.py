"""The one array form that every tree model is kept in."""

import sys
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Flags, Floats
from rarecast.model.compiled import compiled
from rarecast.model.links import from_log_odds

__all__ = ["Trees"]

_WALKS_WORTH_COMPILING = 500_000  # of a row down a tree; fewer take less time in numpy than importing numba does


@dataclass(frozen=True)
class Trees:
    """`base` plus the value of the leaf that a row reaches in each tree.

    A row takes a node's second child when its value is above the threshold. A child comes after its parent, and a
    leaf is both of its own children.
    """

    roots: NDArray[np.int32]
    column: NDArray[np.int32]  # 0 at a leaf
    threshold: NDArray[np.float32]
    children: NDArray[np.int32]  # nodes by 2
    blank_goes_second: Flags
    value: Floats  # nodes by outputs; only the leaves' values are read
    cover: Floats  # the training weight that reached each node
    gain: Floats  # how much each split improved the fit
    base: Floats
    scale: Literal["log_odds", "risk"]

    def output(self, design: Design) -> Floats:
        # The kernel does not check its indices.
        if len(self.column) and not 0 <= self.column.min() <= self.column.max() < design.shape[1]:
            raise ValueError("A tree reads a column that the design does not have.")
        total = np.tile(self.base, (len(design), 1))
        walks = len(design) * len(self.roots)
        if walks < _WALKS_WORTH_COMPILING and "numba" not in sys.modules:
            # A running sum adds the trees in the kernel's order, so the last digit is the same.
            return np.cumsum(np.hstack([total[:, None], self.value[self._leaves(design)]]), axis=1)[:, -1]
        walk = compiled(_add_leaves)
        nodes = (self.column, self.threshold, self.children, self.blank_goes_second, self.value)
        walk(np.ascontiguousarray(design), self.roots, *nodes, total)
        return total

    def probabilities(self, design: Design) -> Floats:
        output = self.output(design)
        return from_log_odds(output) if self.scale == "log_odds" else np.clip(output, 0, 1)

    def _leaves(self, design: Design) -> NDArray[np.int32]:
        """Rows by trees."""
        at = np.tile(self.roots, (len(design), 1))
        while (self.children[at, 0] != at).any():
            x = np.take_along_axis(design, self.column[at], axis=1)
            second = (x > self.threshold[at]) | (np.isnan(x) & self.blank_goes_second[at])
            at = self.children[at, second.astype(np.intp)]
        return at


def _add_leaves(
    design: Design,
    roots: NDArray[np.int32],
    column: NDArray[np.int32],
    threshold: NDArray[np.float32],
    children: NDArray[np.int32],
    blank_goes_second: Flags,
    value: Floats,
    total: Floats,
) -> None:
    """A block of rows goes down a tree one level at a time: with no branch to mispredict, the steps overlap."""
    at = np.empty(64, np.uint32)
    for start in range(0, len(design), 64):
        block = design[start : start + 64]
        for root in roots:
            for row in range(len(block)):
                at[row] = root
            inside = children[root, 0] != root
            while inside:
                inside = False
                for row in range(len(block)):
                    node = at[row]
                    x = block[row, np.uint32(column[node])]
                    second = (x > threshold[node]) | ((x != x) & blank_goes_second[node])
                    child = np.uint32(children[node, np.uint32(second)])
                    at[row] = child
                    inside |= np.uint32(children[child, 0]) != child
            for output in range(total.shape[1]):
                for row in range(len(block)):
                    total[start + row, output] += value[at[row], output]
