"""The parts of a model as JSON values and arrays, and back. Only the listed parts can be built, so no code is run."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from rarecast.model.forms import Curve, Form
from rarecast.model.pipeline import Calibrator, Member, Pipeline, RiskFunction, Steps
from rarecast.model.preparation import Chain, ChainStep, Column, Preparation

__all__ = ["from_plain", "to_plain"]

# These names, and the names of their fields, are the stored format.
_PARTS = {
    part.__name__: part
    for part in (
        *get_args(Form),
        *(Calibrator, Chain, ChainStep, Column, Curve, Member, Pipeline, Preparation, RiskFunction, Steps),
    )
}


def to_plain(part: Any, put: Callable[[NDArray], Any]) -> Any:
    """`put` stores an array and returns the JSON value that stands for it."""
    if isinstance(part, np.ndarray):
        return {"array": put(part)}
    if is_dataclass(part):
        values = {field.name: to_plain(getattr(part, field.name), put) for field in fields(part)}
        return {"part": type(part).__name__, **values}
    if isinstance(part, tuple):
        return [to_plain(each, put) for each in part]
    return part.item() if isinstance(part, np.generic) else part


def from_plain(plain: Any, get: Callable[[Any], NDArray]) -> Any:
    """`get` returns the array for a value that `put` gave."""
    if isinstance(plain, list):
        return tuple(from_plain(each, get) for each in plain)
    if not isinstance(plain, dict):
        return plain
    if "array" in plain:
        return get(plain["array"])
    return _PARTS[plain["part"]](**{name: from_plain(value, get) for name, value in plain.items() if name != "part"})
