"""Interventional TreeSHAP (Lundberg and others 2020, Nat Mach Intell 2:56-67) on the common form of trees.

Background rows that take the same turns go down a tree together, as the bits of one integer.
"""

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.compiled import kernel_for
from rarecast.model.trees import Nodes, Trees

__all__ = ["tree_shap"]

_BITS = 60


def tree_shap(trees: Trees, design: Design, background: Design, *, rows_a_tree: int | None = None) -> Floats:
    """Compute the trees' SHAP values, as rows by columns by outputs.

    With `rows_a_tree`, each tree meets only that many background rows, taken in turn: an estimate, which the many
    trees of a forest make a close one.
    """
    count, design = len(background), np.ascontiguousarray(design)
    each = min(rows_a_tree or count, count)
    meets = (np.arange(count)[:, None] - each * np.arange(len(trees.roots))) % count < each
    values = np.zeros((*design.shape, trees.value.shape[1]))
    walk = kernel_for(_add_values, steps=len(design) * min(len(trees.column), 20 * len(trees.roots)) * each)
    stack = np.empty((2 * int(np.diff(np.sort(trees.roots), append=len(trees.column)).max(initial=0)) + 2, 4), np.int64)
    for start in range(0, count, _BITS):
        block = slice(start, start + _BITS)
        second = np.zeros(len(trees.column), np.int64)
        for bit, row in enumerate(background[block]):
            x = row[trees.column]
            second |= ((x > trees.threshold) | (np.isnan(x) & trees.blank_goes_second)).astype(np.int64) << bit
        at_root = (1 << np.arange(len(meets[block]))) @ meets[block]
        walk(design, trees.roots, trees.nodes, at_root, second, stack, np.empty(design.shape[1] + 1, np.int64), values)
    return values / each


def _add_values(
    design: Design,
    roots: NDArray[np.int32],
    nodes: Nodes,
    at_root: Integers,
    second: Integers,
    stack: Integers,
    path: Integers,
    values: Floats,
) -> None:
    """Add each tree's SHAP values to `values`, following both branches where a row and the background rows diverge.

    `path` lists the columns at which that has happened, from 1: positive if the row's value was followed, negative if
    the background's. A line of `stack` is a node, its background rows, the length of its path and what it adds to it.
    """
    column, threshold, children, blank_goes_second, value = nodes
    for tree in range(len(roots)):
        for row in range(len(design) if at_root[tree] else 0):
            stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = roots[tree], at_root[tree], 0, 0
            top = 1
            while top:
                top -= 1
                node, others, length = stack[top, 0], stack[top, 1], stack[top, 2]
                path[length] = stack[top, 3]
                length += path[length] != 0
                while others and children[node, 0] != node:
                    x, name = design[row, column[node]], column[node] + 1
                    turn = int((x > threshold[node]) | ((x != x) & blank_goes_second[node]))
                    parting = others & ~second[node] if turn else others & second[node]
                    if parting:
                        followed = 0
                        for place in range(length):
                            followed += int(path[place] == name) - int(path[place] == -name)
                        for side in range(2 if followed == 0 else 1 if followed < 0 else 0):
                            stack[top, 0], stack[top, 1] = children[node, turn if side else 1 - turn], parting
                            stack[top, 2], stack[top, 3] = length, 0 if followed else name if side else -name
                            top += 1
                        if followed <= 0:
                            others ^= parting
                    node = children[node, turn]
                if others == 0 or length == 0:
                    continue
                weight = 0.0
                while others:
                    others &= others - 1
                    weight += 1
                own = 0
                for place in range(length):  # own! (length - own)! / length!
                    own += path[place] > 0
                    weight *= (own if path[place] > 0 else place + 1 - own) / (place + 1)
                for place in range(length):
                    share = weight / own if path[place] > 0 else -weight / (length - own)
                    for output in range(value.shape[1]):
                        values[row, abs(path[place]) - 1, output] += share * value[node, output]
