"""Make new rows of one class, by SMOTE and its relatives.

Random numbers are drawn in imbalanced-learn's order, so that the same seed gives the same rows where it has the method.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import RandomState

from rarecast.errors import CannotFitError
from rarecast.methods.training import TrainingSet
from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.nearest import nearest_rows

__all__ = [
    "CASES_SEARCHED_TOGETHER",
    "Order",
    "adasyn",
    "borderline",
    "other_rows_nearest",
    "safe_level",
    "smote",
    "smotenc",
]

_DANGER_NEIGHBOURS = 10  # Han's m
CASES_SEARCHED_TOGETHER = 50_000  # by plain SMOTE, whose time would otherwise grow with the square of the cases


@dataclass(frozen=True)
class Order:
    """A request for `count` new rows of the class `label`."""

    training: TrainingSet
    label: int
    count: int
    neighbours: int
    seed: int

    @cached_property
    def rows(self) -> Integers:
        """Find the cases, which are the training rows of this class."""
        return np.flatnonzero(self.training.y == self.label)

    @cached_property
    def cases(self) -> Design:
        return self.training.design[self.rows]

    def between(self, start: Integers, end: Integers, step: Floats) -> TrainingSet:
        """Make new cases, each `step` of the way from row `start` to row `end`. Weights are interpolated too.

        If `end` is of another class, the new case takes the weight of `start`.
        """
        training = self.training
        first, design = training.design[start], training.design[end]
        design -= first
        design *= step.astype(np.float32)[:, None]
        design += first
        gap = np.where(training.y[end] == self.label, training.weights[end] - training.weights[start], 0)
        return replace(training, design=design, y=training.y[start], weights=training.weights[start] + step * gap)

    def nearest(self, k: int) -> tuple[Integers, Integers]:
        """Find each case's `k` nearest training rows, and its `neighbours` nearest cases as indices into `cases`."""
        cases, design = self.cases, self.training.design
        own, rest = self.rows, np.flatnonzero(self.training.y != self.label)
        among_own, own_distance = nearest_rows(cases, cases, min(k + 1, len(own)))
        among_rest, rest_distance = nearest_rows(cases, design[rest], min(k + 1, len(rest)))
        rows = np.hstack([own[among_own], rest[among_rest]])
        order = np.lexsort([rows, np.hstack([own_distance, rest_distance])])[:, 1 : k + 1]
        return np.take_along_axis(rows, order, axis=1), among_own[:, 1 : self.neighbours + 1]

    def others_among(self, rows: Integers) -> Integers:
        """Count, for each case, how many of its neighbours in `rows` (cases by neighbours) are of another class."""
        return (self.training.y[rows] != self.label).sum(axis=1)


def other_rows_nearest(queries: Design, rows: Design, k: int) -> Integers:
    """Find each query's `k` nearest rows other than itself. Every query must be one of `rows`."""
    return nearest_rows(queries, rows, k + 1)[0][:, 1:]


def smote(order: Order) -> TrainingSet:
    cases = order.cases
    nearest = np.empty((len(cases), order.neighbours), np.int64)
    shuffled = np.random.default_rng(order.seed).permutation(len(cases))
    for group in map(np.sort, np.array_split(shuffled, -(-len(cases) // CASES_SEARCHED_TOGETHER))):
        own = cases[group]
        nearest[group] = group[other_rows_nearest(own, own, order.neighbours)]
    start, end, step = _draw_lines(nearest, order)
    return order.between(order.rows[start], order.rows[end], step)


def borderline(order: Order, *, toward_others: bool) -> TrainingSet:
    rows, cases = order.nearest(max(_DANGER_NEIGHBOURS, order.neighbours))
    others = order.others_among(rows[:, :_DANGER_NEIGHBOURS])
    danger = (others >= _DANGER_NEIGHBOURS / 2) & (others < _DANGER_NEIGHBOURS)
    if not danger.any():
        raise CannotFitError("No case is on a border: each is either safe or surrounded by other classes.")
    nearest = rows[:, : order.neighbours] if toward_others else order.rows[cases]
    start, end, step = _draw_lines(nearest[danger], order)
    if toward_others:
        other = order.training.y[end] != order.label
        step[other] *= RandomState(order.seed).uniform(0, 0.5, other.sum())
    return order.between(order.rows[danger][start], end, step)


def adasyn(order: Order) -> TrainingSet:
    rows, nearest = order.nearest(order.neighbours)
    difficulty = order.others_among(rows) / order.neighbours
    if not difficulty.any():
        raise CannotFitError("No case has a neighbour of another class, so ADASYN has nowhere to add cases.")
    start = np.repeat(np.arange(len(rows)), np.rint(difficulty / difficulty.sum() * order.count).astype(int))
    rng = RandomState(order.seed)
    end = nearest[start, rng.choice(order.neighbours, size=len(start))]
    return order.between(order.rows[start], order.rows[end], rng.uniform(size=len(start)))


def safe_level(order: Order) -> TrainingSet:
    """Run Safe-Level-SMOTE, which puts each new case nearer the safer of its parents (Bunkhumpornpat and others 2009).

    A case's safe level is the number of cases among its nearest rows. Two parents of level 0 make nothing. Otherwise
    the new case lies within the share of the line that is the ratio of their levels; so it is a copy of the safer
    parent when the other's level is 0.
    """
    rows, nearest = order.nearest(order.neighbours)
    level = order.neighbours - order.others_among(rows)
    starts, places = np.nonzero(level[:, None] + level[nearest] > 0)
    if len(starts) == 0:
        raise CannotFitError("Every case has a safe level of 0: none has another case among its nearest rows.")
    rng = RandomState(order.seed)
    line = rng.randint(len(starts), size=order.count)
    start, end = starts[line], nearest[starts[line], places[line]]
    reach = np.minimum(level[start], level[end]) / np.maximum(level[start], level[end])
    step = reach * rng.uniform(size=order.count)
    return order.between(order.rows[start], order.rows[end], np.where(level[start] >= level[end], step, 1 - step))


def smotenc(order: Order) -> TrainingSet:
    """Run SMOTE, but give each new case the commonest level of its neighbours in every category.

    In finding neighbours, a difference in a category counts as the median standard deviation of the numbers.
    """
    cases = order.cases
    numbers, categories = _split_columns(order.training)
    levels = [np.unique(cases[:, columns], axis=0, return_inverse=True)[1].ravel() for columns in categories]
    spread = (float(np.median(cases[:, numbers].std(axis=0))) if numbers else 0.0) or 1.0
    indicators = [np.eye(level.max() + 1)[level] * spread / np.sqrt(2) for level in levels]
    space = np.hstack([cases[:, numbers], *indicators], dtype=np.float32)
    nearest = other_rows_nearest(space, space, order.neighbours)
    start, end, step = _draw_lines(nearest, order)
    made = order.between(order.rows[start], order.rows[end], step)
    rng = np.random.default_rng(order.seed)
    for columns, level in zip(categories, levels, strict=True):
        around = level[nearest]
        agreeing = (around[:, :, None] == around[:, None, :]).sum(axis=2)
        commonest = (agreeing[start] + rng.random((order.count, order.neighbours))).argmax(axis=1)  # ties by lot
        made.design[:, columns] = cases[:, columns][nearest[start, commonest]]
    return made


def _split_columns(training: TrainingSet) -> tuple[list[int], list[list[int]]]:
    """List the continuous columns, and group the other columns by predictor."""
    numbers: list[int] = []
    categories: dict[int, list[int]] = {}
    for place, column in enumerate(training.columns):
        continuous = column.role in ("number", "component", "score")
        (numbers if continuous else categories.setdefault(column.sources[0], [])).append(place)
    return numbers, list(categories.values())


def _draw_lines(nearest: Integers, order: Order) -> tuple[Integers, Integers, Floats]:
    rng = RandomState(order.seed)
    line = rng.randint(0, nearest.size, size=order.count)
    return line // nearest.shape[1], nearest.ravel()[line], rng.uniform(size=order.count)
