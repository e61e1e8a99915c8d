"""Deciding when to stop a learner that improves round by round."""

import numpy as np

from rarecast.methods.training import TrainingSet
from rarecast.model.arrays import Floats
from rarecast.model.links import from_log_odds

__all__ = ["MOST_ROUNDS", "Stopper", "rounds_for_few_cases"]

MOST_ROUNDS = 2000
_WORTHWHILE = 1e-4  # a smaller share of the loss is no reason to go on


def rounds_for_few_cases(real_cases: int, learning_rate: float) -> int:
    """With few cases, held-back rows are too noisy a guide and too dear, so the rounds follow the cases."""
    return max(round(0.75 * np.sqrt(real_cases) / learning_rate), 5)


class Stopper:
    """Follows the log loss on the held-back rows, weighted to the class shares that the learner is fitting."""

    def __init__(self, training: TrainingSet, watch: TrainingSet, *, patience: int) -> None:
        self._y, self._patience = watch.y, patience
        self._weights = (training.class_weights() / np.maximum(watch.counts(), 1))[watch.y]
        self._best_loss = self._last_worthwhile_loss = np.inf
        self._last_worthwhile_round = self.best_round = 0

    def should_stop(self, rounds_done: int, output: Floats) -> bool:
        risk = from_log_odds(output.astype(np.float64))
        if risk.shape[1] == 1:
            right = np.where(self._y == 1, risk[:, 0], 1 - risk[:, 0])
        else:
            right = risk[np.arange(len(risk)), self._y]
        loss = -float(self._weights @ np.log(np.maximum(right, 1e-12)))
        if loss < self._best_loss:
            self._best_loss, self.best_round = loss, rounds_done
        if loss < self._last_worthwhile_loss * (1 - _WORTHWHILE):
            self._last_worthwhile_loss, self._last_worthwhile_round = loss, rounds_done
        return rounds_done - self._last_worthwhile_round >= self._patience
