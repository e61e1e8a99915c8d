"""The one array form that every tree model is kept in."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Flags, Floats
from rarecast.model.compiled import kernel_for
from rarecast.model.links import from_log_odds

__all__ = ["Trees"]

_USUAL_DEPTH = 4
_ROWS_TO_SWEEP, _MOST_NODES_TO_SWEEP = 8192, 128  # nodes in the average tree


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
        sweep = len(design) >= _ROWS_TO_SWEEP and len(self.column) <= _MOST_NODES_TO_SWEEP * len(self.roots)
        nodes = (self.column, self.threshold, self.children, self.blank_goes_second, self.value)
        walk = kernel_for(_sweep_leaves if sweep else _add_leaves, steps=_USUAL_DEPTH * len(design) * len(self.roots))
        walk(np.ascontiguousarray(design), self.roots, *nodes, total)
        return total

    def probabilities(self, design: Design) -> Floats:
        output = self.output(design)
        return from_log_odds(output) if self.scale == "log_odds" else np.clip(output, 0, 1)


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


def _sweep_leaves(
    design: Design,
    roots: NDArray[np.int32],
    column: NDArray[np.int32],
    threshold: NDArray[np.float32],
    children: NDArray[np.int32],
    blank_goes_second: Flags,
    value: Floats,
    total: Floats,
) -> None:
    """For small trees it is several times faster to try every split on every row of a block, which is vectorised."""
    block = np.zeros((design.shape[1], 256), np.float32)
    at, waiting = np.empty(256, np.int32), np.empty(len(column) + 1, np.int32)
    sums = np.zeros((total.shape[1], 256))
    for start in range(0, len(design), 256):
        rows = min(256, len(design) - start)
        for row in range(rows):
            for each in range(design.shape[1]):
                block[each, row] = design[start + row, each]
            for output in range(total.shape[1]):
                sums[output, row] = total[start + row, output]
        for root in roots:
            for row in range(256):
                at[row] = root
            waiting[0], left = root, 1
            while left:
                left -= 1
                node = waiting[left]
                first, second = children[node, 0], children[node, 1]
                if first == node:
                    continue
                waiting[left], waiting[left + 1], left = first, second, left + 2
                values, cut = block[np.uint32(column[node])], threshold[node]
                of_blank = second if blank_goes_second[node] else first
                for row in range(len(at)):
                    x = values[row]
                    child = second if x > cut else first
                    child = child if x == x else of_blank
                    # A child comes after its parent. Unlike a conditional store, a maximum is cheap in vectors.
                    at[row] = max(at[row], child if at[row] == node else np.int32(0))
            for output in range(total.shape[1]):
                for row in range(rows):
                    sums[output, row] += value[np.uint32(at[row]), output]
        for row in range(rows):
            for output in range(total.shape[1]):
                total[start + row, output] = sums[output, row]
