"""Decide when to stop a learner that improves round by round."""

import numpy as np

from rarecast.methods.training import TrainingSet
from rarecast.methods.trial_scores import FOLD_SCORES, log_score
from rarecast.model.arrays import Floats
from rarecast.model.links import from_log_odds

__all__ = ["MOST_ROUNDS", "Stopper", "rounds_for_few_cases"]

MOST_ROUNDS = 2000
_WORTHWHILE = 5e-4  # a smaller share of the loss is no reason to go on


def rounds_for_few_cases(real_cases: int, learning_rate: float) -> int:
    """Set the number of boosting rounds from the number of cases, when there are too few to hold any back."""
    return max(round((3.5 + 0.45 * np.sqrt(real_cases)) / learning_rate), 5)


class Stopper:
    """Stops a learner when its log loss on the held-back rows no longer improves.

    A rebalanced learner's risks are too high by design, so its loss is taken after recalibration.
    """

    def __init__(self, training: TrainingSet, watch: TrainingSet, *, patience: int, stalls: bool = False) -> None:
        """`stalls` delays the first check if there are synthetic cases, among which some learners start slowly."""
        self._patience = patience
        self._first_round = 4 * patience if stalls and training.counts().min() > training.real_cases else 0
        self._events, self._weights = watch.events, watch.weights
        as_they_are = np.allclose(training.shares(), watch.shares(), rtol=0.15)
        self._score = log_score if as_they_are else FOLD_SCORES["log_loss"]
        self._best_loss = self._last_worthwhile_loss = np.inf
        self._last_worthwhile_round = self.best_round = 0

    def should_stop(self, rounds_done: int, output: Floats) -> bool:
        if rounds_done < self._first_round:
            return False
        risk = from_log_odds(output.astype(np.float64))
        loss = -sum(self._score(*pair, self._weights) for pair in zip(self._events.T, risk.T, strict=True))
        if loss < self._best_loss:
            self._best_loss, self.best_round = loss, rounds_done
        if loss < self._last_worthwhile_loss * (1 - _WORTHWHILE):
            self._last_worthwhile_loss, self._last_worthwhile_round = loss, rounds_done
        return rounds_done - self._last_worthwhile_round >= self._patience
