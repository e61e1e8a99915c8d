"""Growing one tree on binned columns. Forests, AdaBoost and gradient boosting all use it.

With at most 255 values a column it makes scikit-learn's splits, without that library's cost for each tree.
Least squares on 0/1 targets is the Gini impurity, so one search serves classes and gradients.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rarecast.methods.binning import BLANK, Bins
from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.trees import Trees

__all__ = ["Growth", "Tree", "grow", "join"]

_NO_LIMIT = 1000
_ROWS, _WEIGHT, _FIRST_SUM = 0, 1, 2  # the places in a tally
_COLUMN, _SECOND_CHILD, _BLANK_SECOND, _START, _STOP, _DEPTH = range(6)  # the places in a node


@dataclass(frozen=True)
class Growth:
    max_depth: int | str = "none"
    min_leaf: int = 1
    columns_tried: int = 1 << 30
    entropy: bool = False


@dataclass(slots=True)
class Tree:
    nodes: NDArray[np.int32]
    threshold: Design
    gain: Floats
    cover: Floats
    value: Floats  # at first, each node's weighted mean target, or its share of each class
    leaf: NDArray[np.int32]  # of each row that it was grown on; `join` does not need it


def grow(bins: Bins, rows: Integers, weights: Floats, target: Floats, classes: int, growth: Growth, seed: int) -> Tree:
    """`target` is a number for each row of the bins, or with more than two `classes`, the row's class."""
    depth = growth.max_depth if isinstance(growth.max_depth, int) else _NO_LIMIT
    room = min(2 * len(rows) // growth.min_leaf + 1, 2 ** min(depth + 1, 40))
    outputs = classes if classes > 2 else 1
    nodes, threshold, gain = np.zeros((room, 6), np.int32), np.zeros(room, np.float32), np.zeros(room)
    tallies, leaf = np.zeros((room, _FIRST_SUM + outputs)), np.zeros(len(weights), np.int32)
    limits = (depth, growth.min_leaf, growth.columns_tried, growth.entropy, seed)
    columns = (bins.codes, bins.lowest, bins.highest)
    used = _grow(*columns, rows.astype(np.uint32), weights, target, *limits, nodes, threshold, gain, tallies, leaf)
    cover = tallies[:used, _WEIGHT].copy()
    value = tallies[:used, _FIRST_SUM:] / cover[:, None]
    return Tree(nodes[:used].copy(), threshold[:used].copy(), gain[:used].copy(), cover, value, leaf)


def join(trees: list[Tree], base: Floats, scale: Literal["log_odds", "risk"], *, factor: float = 1.0) -> Trees:
    def gathered(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes = [len(tree.cover) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    nodes = gathered("nodes")
    second = nodes[:, _SECOND_CHILD]
    split = np.column_stack([second - 1, second]) + np.repeat(roots, sizes)[:, None]
    children = np.where(second[:, None] > 0, split, np.arange(len(nodes), dtype=np.int32)[:, None])
    return Trees(
        roots=roots,
        column=nodes[:, _COLUMN].copy(),
        threshold=gathered("threshold"),
        children=children,
        blank_goes_second=nodes[:, _BLANK_SECOND] == 1,
        value=gathered("value") * factor,
        cover=gathered("cover"),
        gain=gathered("gain"),
        base=base,
        scale=scale,
    )


@njit(inline="always", error_model="numpy")
def _purity(weight: float, part: float, entropy: bool) -> float:
    if entropy:
        return part * np.log(part / weight) if part > 1e-12 * weight else 0.0
    return part * part / weight


@njit(cache=True, nogil=True, error_model="numpy")
def _best_cut(
    histogram: Floats, low: int, high: int, total: Floats, left: Floats, min_leaf: int, entropy: bool
) -> tuple[float, int, int, bool]:
    """The purest split of one column: its score, the bins on either side of it, and whether blanks go second."""
    best, below, above, blank_second = -np.inf, -1, -1, False
    blanks = histogram[BLANK, _ROWS] > 0
    for blanks_first in range(2 if blanks else 1):
        for place in range(len(left)):
            left[place] = blanks_first * histogram[BLANK, place]
        previous = -1
        for step in range(low, high + 1 + (blanks and not blanks_first)):
            code = step if step <= high else BLANK  # the last cut parts the blanks from all the rest
            if histogram[code, _ROWS] == 0:
                continue
            weight, rest = left[_WEIGHT], total[_WEIGHT] - left[_WEIGHT]
            if previous >= 0 and min_leaf <= left[_ROWS] <= total[_ROWS] - min_leaf and weight > 0 and rest > 0:
                score = 0.0
                for place in range(_FIRST_SUM, len(left)):
                    score += _purity(weight, left[place], entropy) + _purity(rest, total[place] - left[place], entropy)
                if entropy and len(left) == _FIRST_SUM + 1:
                    score += _purity(weight, weight - left[_FIRST_SUM], True)
                    score += _purity(rest, rest - total[_FIRST_SUM] + left[_FIRST_SUM], True)
                if score > best:
                    best, below, above = score, previous, code
                    blank_second = not blanks_first if blanks else 2 * left[_ROWS] <= total[_ROWS]
            for place in range(len(left)):
                left[place] += histogram[code, place]
            previous = code
    return best, below, above, blank_second


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    codes: NDArray[np.uint8],
    lowest: Design,
    highest: Design,
    rows: NDArray[np.uint32],
    weights: Floats,
    target: Floats,
    max_depth: int,
    min_leaf: int,
    columns_tried: int,
    entropy: bool,
    state: int,
    nodes: NDArray[np.int32],
    threshold: Design,
    gain: Floats,
    tallies: Floats,
    leaf: NDArray[np.int32],
) -> int:
    """Splits nodes in the order of their making, each owning a stretch of `rows`. Returns how many there are."""
    width, places = len(codes), tallies.shape[1]
    histogram, left = np.zeros((BLANK + 1, places)), np.zeros(places)
    weight, amount = np.zeros(len(rows)), np.zeros(len(rows))
    slot, spare, order = rows.copy(), rows.copy(), np.arange(width)
    nodes[0, _STOP] = len(rows)
    node, used = -1, 1
    while node + 1 < used:
        node += 1
        own, total = rows[nodes[node, _START] : nodes[node, _STOP]], tallies[node]
        mixed = False
        for i in range(len(own)):
            row = own[i]
            leaf[row], weight[i] = node, weights[row]
            slot[i] = _FIRST_SUM + (int(target[row]) if places > _FIRST_SUM + 1 else 0)
            amount[i] = weights[row] * (1.0 if places > _FIRST_SUM + 1 else target[row])
            total[_WEIGHT] += weight[i]
            total[slot[i]] += amount[i]
            mixed |= target[row] != target[own[0]]
        total[_ROWS] = len(own)
        if not mixed or nodes[node, _DEPTH] >= max_depth or len(own) < 2 * min_leaf:
            continue

        best, chosen, below, above, blank_second = -np.inf, -1, 0, 0, False
        for tried in range(width):
            if tried >= columns_tried and chosen >= 0:
                break
            if columns_tried < width:
                state = (state * 48271 + 11) % 2147483647
                drawn = tried + state % (width - tried)
                order[tried], order[drawn] = order[drawn], order[tried]
            column = codes[order[tried]]
            low, high = BLANK, 0
            for i in range(len(own)):
                code = column[own[i]]
                histogram[code, _ROWS] += 1
                histogram[code, _WEIGHT] += weight[i]
                histogram[code, slot[i]] += amount[i]
                low, high = min(low, int(code)), max(high, (int(code) + 1) & BLANK)  # a blank wraps round to 0
            cut = _best_cut(histogram, low, high - 1, total, left, min_leaf, entropy)
            if cut[0] > best:
                chosen = order[tried]
                best, below, above, blank_second = cut
            for place in range(places):
                histogram[BLANK, place] = 0
                for cleared in range(low, high):
                    histogram[cleared, place] = 0
        if chosen < 0:
            continue

        first = second = 0
        for i in range(len(own)):
            row = own[i]
            goes_second = blank_second if codes[chosen, row] == BLANK else codes[chosen, row] > below
            own[first] = spare[second] = row
            first, second = first + 1 - goes_second, second + goes_second
        for i in range(second):
            own[first + i] = spare[i]
        threshold[node] = 3e38 if above == BLANK else highest[chosen, below] / 2 + lowest[chosen, above] / 2
        if above != BLANK and threshold[node] >= lowest[chosen, above]:  # two neighbouring floats have no midpoint
            threshold[node] = highest[chosen, below]
        gain[node] = best
        for place in range(_FIRST_SUM, places):
            gain[node] -= _purity(total[_WEIGHT], total[place], entropy)
        if entropy and places == _FIRST_SUM + 1:
            gain[node] -= _purity(total[_WEIGHT], total[_WEIGHT] - total[_FIRST_SUM], True)
        nodes[node, _COLUMN], nodes[node, _SECOND_CHILD], nodes[node, _BLANK_SECOND] = chosen, used + 1, blank_second
        nodes[used, _START], nodes[used + 1, _STOP] = nodes[node, _START], nodes[node, _STOP]
        nodes[used, _STOP] = nodes[used + 1, _START] = nodes[node, _START] + first
        nodes[used, _DEPTH] = nodes[used + 1, _DEPTH] = nodes[node, _DEPTH] + 1
        used += 2
    return used
