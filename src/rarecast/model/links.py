"""Turn a model's output into risks: one column for two classes (the event's), or else one for each class."""

import numpy as np

from rarecast.model.arrays import Floats
from rarecast.stats.logistic import expit

__all__ = ["from_log_odds", "normalised"]


def from_log_odds(output: Floats) -> Floats:
    if output.shape[1] == 1:
        return expit(output)
    return normalised(np.exp(output - output.max(axis=1, keepdims=True)))


def normalised(risk: Floats) -> Floats:
    """Scale each row's risks so that the classes add up to 1."""
    return risk if risk.shape[-1] == 1 else risk / risk.sum(axis=-1, keepdims=True)
