"""Every metric of one set of risks, on the rows as they are and on each resample."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rarecast.model.arrays import Flags, Floats
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.estimate import Estimate, interval
from rarecast.stats.metrics import METRICS, Judged, averaged

__all__ = ["Scorecard", "Tallied", "tally"]

Counts = NDArray[np.uint8]


class Tallied(Protocol):
    def add(self, counts: Counts) -> None: ...


class Scorecard:
    """Arrays of metrics have a row for each target and a last one for their mean. Repeats are averaged.

    `risk` and `flagged` are repeats by rows by targets.
    """

    def __init__(
        self, event: Flags, risk: NDArray, flagged: Flags, weights: Floats | None, names: Sequence[str] = tuple(METRICS)
    ) -> None:
        self.names, self.repeats = names, len(risk)
        self._judged = [
            [
                Judged(event[:, target], each[:, target], flags[:, target], weights)
                for each, flags in zip(risk, flagged, strict=True)
            ]
            for target in range(event.shape[1])
        ]
        self._blocks: list[dict[str, Floats]] = []
        self._point: dict[str, Floats] | None = None

    @property
    def point(self) -> dict[str, Floats]:
        if self._point is None:
            self._point = self._over_targets(lambda judged: judged.point(self.names))
        return self._point

    def on(self, counts: NDArray) -> dict[str, Floats]:
        return self._over_targets(lambda judged: judged.resampled(counts, self.names))

    def add(self, counts: Counts) -> None:
        self._blocks.append(self.on(counts))
        _ = self.point  # made here, because `tally` runs on threads

    def drawn(self, name: str) -> Floats:
        return np.concatenate([block[name] for block in self._blocks], axis=1)

    def estimates(self, patient: NDArray | None, target: int = -1) -> dict[str, Estimate]:
        """Of one target, or by default of their mean."""
        found = {name: interval(float(self.point[name][target]), self.drawn(name)[target]) for name in self.names}
        return self.widened(found, patient, target)

    def widened(self, found: dict[str, Estimate], patient: NDArray | None, target: int = -1) -> dict[str, Estimate]:
        is_mean_of_several = target == -1 and len(self._judged) > 1
        return found if is_mean_of_several else self._judged[target][0].widened(found, patient)

    def prevalences(self) -> Floats:
        """Of each target among the rows that are judged."""
        tables = np.array([repeats[0].confusion() for repeats in self._judged])
        return tables[:, 1::2].sum(axis=1) / tables.sum(axis=1)

    def events(self, target: int, patient: NDArray | None) -> float:
        """The effective number of patients with one target's event; 0 for a mean of several."""
        is_mean_of_several = target == -1 and len(self._judged) > 1
        return 0.0 if is_mean_of_several else self._judged[target][0].effective_size("sensitivity", patient)

    def _over_targets(self, measure: Callable[[Judged], Any]) -> dict[str, Floats]:
        by_target = [averaged([measure(judged) for judged in repeats]) for repeats in self._judged]
        by_target.append(averaged(by_target))
        return {name: np.array([each[name] for each in by_target]) for name in self.names}


def tally(cards: Iterable[Tallied], resamples: Resamples, each: Callable[..., Any]) -> None:
    """Gives every card the same resamples, each block drawn beside the work on the last. `each` is a `map`."""
    cards, blocks = list(cards), resamples.blocks()
    counts = next(blocks, None)
    while counts is not None:
        work = [partial(next, blocks, None), *(partial(card.add, counts) for card in cards)]
        counts = each(lambda piece: piece(), work)[0]
