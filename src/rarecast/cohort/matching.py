"""Tests whether rows have near-copies that give their outcome away.

Each of a sample of rows is matched to the most similar other row, with weights for agreement learned from the table
(Fellegi and Sunter 1969, JASA 64:1183-1210). Then its measurements are nudged a little, and it is matched again. A
nudge hardly changes a row's risk, but stops it matching its copies. So if the first matches share the row's outcome
far more often than the second, the table has copies.
"""

import numpy as np
from numpy.typing import NDArray

__all__ = ["Matcher"]

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]
Flags = NDArray[np.bool_]

_MOST_ROWS, _MOST_MATCHED, _MOST_COLUMNS = 6000, 400, 40
_FEWEST_ROWS = 50
_BINS = 200
_NEAR, _NUDGE = 0.015, 0.06  # as shares of the rows
_MANY_VALUES = 15
_STANDARD_ERRORS = 3.7
_LEAST_GAIN = 0.12  # in the share of matches that have the row's own outcome


class _Binned:
    """One predictor in fine bins. The last bin is for blanks, which agree with nothing."""

    def __init__(self, values: Floats) -> None:
        known = np.sort(values[~np.isnan(values)])
        starts = np.unique(known)
        if len(starts) > _BINS:
            starts = np.unique(known[np.arange(_BINS) * len(known) // _BINS])
        self.values, self.blank = values, len(starts)
        self.bins = np.where(np.isnan(values), self.blank, np.searchsorted(starts, values, side="right") - 1)
        self.share = np.bincount(self.bins, minlength=self.blank + 1)[:-1] / max(len(known), 1)
        self.rank = np.cumsum(self.share) - self.share / 2
        self.is_measure = self.blank >= _MANY_VALUES
        steps = np.abs(np.arange(self.blank)[:, None] - np.arange(self.blank))  # an age goes up by one
        self.near = (np.abs(self.rank[:, None] - self.rank) <= _NEAR) | (steps <= 1) if self.is_measure else steps == 0
        self.exactly, self.nearly = 0.15, 0.15  # the extra chances that copies agree exactly, or nearly

    def weights(self) -> NDArray[np.float32]:
        """The log likelihood ratio of being copies, for each pair of bins."""
        ratio = 1 - self.exactly - self.nearly + self.exactly * np.diag(1 / self.share)
        ratio += self.nearly * self.near / (self.near @ self.share)[:, None]
        return np.pad(np.log(ratio), (0, 1)).astype(np.float32)

    def learn(self, rows: Codes, matches: Codes) -> None:
        """Update `exactly` and `nearly` by one step of expectation maximisation, assuming the matches are copies."""
        own, other = self.bins[rows], self.bins[matches]
        own, other = (each[(own != self.blank) & (other != self.blank)] for each in (own, other))
        exact = self.exactly * (own == other) / self.share[own]
        near = self.nearly * self.near[own, other] / (self.near @ self.share)[own]
        total = exact + near + 1 - self.exactly - self.nearly
        self.exactly, self.nearly = (
            0.97 * float((part / total).sum()) / (len(own) + 1) + 0.005 for part in (exact, near)
        )

    def nudged(self, rows: Codes, y: Codes, random: np.random.Generator) -> Codes:
        """Give these rows' bins, each shifted at random within its class's distribution. Common values stay put."""
        bins = self.bins[rows]
        for label in np.unique(y) if self.is_measure else ():
            own_bins, counts = np.unique(self.bins[(y == label) & (self.bins != self.blank)], return_counts=True)
            moved = np.flatnonzero((y[rows] == label) & (np.append(self.share, 1)[bins] < 1.5 * _NUDGE))
            if not len(moved):
                continue
            places = (np.cumsum(counts) - counts / 2) / counts.sum()
            place = places[np.searchsorted(own_bins, bins[moved])]
            step = random.choice([-1, 1], len(moved)) * random.uniform(_NUDGE, 2 * _NUDGE, len(moved))
            place = np.where((place + step < places[0]) | (place + step > places[-1]), place - step, place + step)
            target = np.interp(place, places, self.rank[own_bins])
            landed = np.minimum(np.searchsorted(np.cumsum(self.share), target), self.blank - 1)
            beyond = np.clip(bins[moved] + 2 * np.sign(landed - bins[moved]), own_bins[0], own_bins[-1])
            bins[moved] = np.where(np.abs(landed - bins[moved]) == 1, beyond, landed)
        return bins


class Matcher:
    def __init__(self, values: list[Floats], y: Codes) -> None:
        random = np.random.default_rng(0)
        rare = y != np.bincount(y).argmax()
        self._rows, self._matched = _chosen_rows(rare, random)
        self._y, self._rare = y[self._rows], rare[self._rows]
        variety = [len(np.unique(column[self._rows[:500]])) for column in values]
        self._places = sorted(np.argsort(np.negative(variety), kind="stable")[:_MOST_COLUMNS].tolist())
        self._columns = [_Binned(values[place][self._rows]) for place in self._places]
        nudges = 4 if len(self._rows) < 1500 else 1  # a small table needs the precision, and can afford it
        self._nudged = [[each.nudged(self._matched, self._y, random) for each in self._columns] for _ in range(nudges)]

    def constant_among_copies(self, groups: Codes | None) -> list[int] | None:
        """List the predictors in which near-copies agree exactly, or give None if no copies cross the `groups`."""
        if len(self._rows) < _FEWEST_ROWS or not any(column.is_measure for column in self._columns):
            return None
        rows, group = self._matched, self._rows if groups is None else groups[self._rows]
        barred = group[:, None] == group[rows]
        own = [column.bins[rows] for column in self._columns]
        for column in self._columns:
            column.exactly, column.nearly = 0.15, 0.15
        for _ in range(3):
            matches, _ = self._best(own, barred)
            for column in self._columns:
                column.learn(rows, matches)
        matches, scores = self._best(own, barred)
        nudged = [self._best(bins, barred) for bins in self._nudged]
        hits = self._y[matches] == self._y[rows]
        nudged_hits = np.mean([self._y[each] == self._y[rows] for each, _ in nudged], axis=0)
        nudged_scores = np.mean([each for _, each in nudged], axis=0)
        # Where few patients repeat, they are the rows that lose the most by the nudge.
        order = np.argsort(nudged_scores - scores, kind="stable")
        # Any match of a non-event tends to be a non-event, so the events alone show about twice the gain.
        events = order[self._rare[rows[order]]]
        both_sides = [(order, _LEAST_GAIN)] if len(events) < len(order) else []
        for part, least in (*both_sides, (events, 2 * _LEAST_GAIN), (order[: len(order) // 3], 2.5 * _LEAST_GAIN)):
            if _is_gain(hits[part], nudged_hits[part], least):
                clearest = part[: len(part) // 2]
                constant = self._constant(rows[clearest[hits[clearest]]], matches[clearest[hits[clearest]]])
                # Two columns that rise together also lose by a nudge. Copies agree in more, or exactly.
                if len(constant) + sum(each.exactly + each.nearly > 0.7 for each in self._columns) > 2:
                    return constant
        return [] if self._has_blurred_copies(barred) else None

    def _best(self, bins: list[Codes], barred: Flags) -> tuple[Codes, NDArray[np.float32]]:
        scores = np.where(barred, np.float32(-np.inf), np.float32(0))
        for column, own in zip(self._columns, bins, strict=True):
            scores += np.ascontiguousarray(column.weights()[own].T)[column.bins]
        return scores.argmax(axis=0), scores.max(axis=0)

    def _constant(self, rows: Codes, matches: Codes) -> list[int]:
        return [
            place
            for place, column in zip(self._places, self._columns, strict=True)
            if np.isclose(column.values[rows], column.values[matches], rtol=0, atol=0, equal_nan=True).mean() >= 0.93
        ]

    def _has_blurred_copies(self, barred: Flags) -> bool:
        """Whether rows have one neighbour far nearer than the rest, as copies do that differ by more than a nudge.

        Among independent rows, distances grow as a power of the neighbour's rank, whatever the number of dimensions.
        """
        ranks = [np.append(each.rank, 0.5)[each.bins] for each in self._columns if each.is_measure]
        if len(ranks) < 4 or barred.sum(axis=0).max() + 2 * _FEWEST_ROWS > len(self._rows):
            return False
        x, rows, weights = np.array(ranks, np.float32).T, self._matched, np.ones(len(ranks), np.float32)
        for _ in range(4):  # the measurements in which neighbours are closest come to count the most
            scaled = x * weights
            lengths = np.square(scaled).sum(axis=1)
            squares = np.maximum(lengths[rows, None] + lengths - 2 * scaled[rows] @ scaled.T, 1e-6)
            squares[barred.T] = np.inf
            gaps = np.abs(x[rows] - x[squares.argmin(axis=1)]).mean(axis=0)
            weights = (np.sort(gaps)[3] + 1e-6) / np.maximum(gaps, np.sort(gaps)[3] + 1e-6)
        nearest = np.argpartition(squares, [0, 11, 47], axis=1)[:, [0, 11, 47]]
        steps = np.diff(np.log(np.take_along_axis(squares, nearest, axis=1)), axis=1).mean(axis=0)
        first, twelfth = (self._y[nearest[:, place]] == self._y[rows] for place in (0, 1))
        # Without copies, the first step is about 2.2 times the second.
        return bool(steps[0] > 3 * steps[1]) and _is_gain(first, twelfth, 2 * _LEAST_GAIN)


def _chosen_rows(rare: Flags, random: np.random.Generator) -> tuple[Codes, Codes]:
    """Sample the rows to search, and give the indices within that sample of those to match: half `rare`, half not.

    A large table is cut to the stretch that holds its first events, since a patient's rows tend to be close together.
    """
    cases = np.flatnonzero(rare)[: 2 * _MOST_ROWS // 3]
    span = len(rare) if len(cases) == rare.sum() else cases[-1]
    others = np.sort(random.permutation(np.flatnonzero(~rare[:span]))[: _MOST_ROWS - len(cases)])
    sides = [np.arange(len(cases)), len(cases) + np.arange(len(others))]
    if len(others) < np.count_nonzero(~rare) / 2:
        sides.pop()  # most of their copies would be out of reach
    most = min(_MOST_MATCHED // len(sides), max(3 * len(cases), 100))
    return np.concatenate([cases, others]), np.concatenate([random.permutation(side)[:most] for side in sides])


def _is_gain(hits: Flags, others: Flags | Floats, least: float) -> bool:
    """Test by McNemar's method that `hits` are commoner than `others`, and by a share of at least `least`."""
    gains = hits.astype(float) - others
    return bool(gains.sum() >= max(least * len(hits), _STANDARD_ERRORS * np.sqrt(np.square(gains).sum()), 1))
