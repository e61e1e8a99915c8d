"""From a form's output to probabilities: one column for two classes (the event's), else one for each class."""

import numpy as np

from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.stats.logistic import expit

__all__ = ["as_one_event", "by_target", "from_log_odds", "no_event_of", "normalised"]


def by_target(y: Integers, classes: int) -> Flags:
    """Whether each row has each target, in the same layout."""
    return y[:, None] == (np.arange(classes) if classes > 2 else np.array([1]))


def no_event_of(y: Integers, classes: int) -> int:
    """The class that stands against the rest wherever one event is wanted: the first of two, or the commonest."""
    return 0 if classes == 2 else int(np.bincount(y).argmax())


def as_one_event(risk: Floats, flagged: Flags, no_event: int) -> tuple[Floats, Flags]:
    """The risk of, and the flag for, any class but `no_event`. Targets are the last axis."""
    if risk.shape[-1] == 1:
        return risk[..., 0], flagged[..., 0]
    return 1 - risk[..., no_event], np.delete(flagged, no_event, axis=-1).sum(axis=-1) > 0


def from_log_odds(output: Floats) -> Floats:
    if output.shape[1] == 1:
        return expit(output)
    return normalised(np.exp(output - output.max(axis=1, keepdims=True)))


def normalised(risk: Floats) -> Floats:
    """Each class's own risk, scaled so that the classes add up to 1."""
    return risk if risk.shape[-1] == 1 else risk / risk.sum(axis=-1, keepdims=True)
