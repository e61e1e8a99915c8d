"""The one array form that every tree model is kept in."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Flags, Floats
from rarecast.model.compiled import kernel_for
from rarecast.model.links import from_log_odds

__all__ = ["Nodes", "Trees"]

Nodes = tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.int32], Flags, Floats]
_USUAL_DEPTH = 4


@dataclass(frozen=True)
class Trees:
    """A sum of trees: the output is `base` plus the value of the leaf that a row reaches in each.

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

    @property
    def nodes(self) -> Nodes:
        """Gather the arrays that a kernel needs to walk the trees."""
        return self.column, self.threshold, self.children, self.blank_goes_second, self.value

    def output(self, design: Design) -> Floats:
        # The kernel does not check its indices.
        if len(self.column) and not 0 <= self.column.min() <= self.column.max() < design.shape[1]:
            raise ValueError("A tree reads a column that the design does not have.")
        total = np.tile(self.base, (len(design), 1))
        walk = kernel_for(_add_leaves, steps=_USUAL_DEPTH * len(design) * len(self.roots))
        walk(np.ascontiguousarray(design), self.roots, self.nodes, total)
        return total

    def probabilities(self, design: Design) -> Floats:
        output = self.output(design)
        return from_log_odds(output) if self.scale == "log_odds" else np.clip(output, 0, 1)


def _add_leaves(design: Design, roots: NDArray[np.int32], nodes: Nodes, total: Floats) -> None:
    """Add each row's leaf in every tree to `total`. Rows descend 64 at a time, so that their steps overlap."""
    column, threshold, children, blank_goes_second, value = nodes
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
