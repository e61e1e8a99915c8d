"""How the weights for censoring were estimated."""

from dataclasses import dataclass
from typing import Literal

__all__ = ["CensoringModel"]


@dataclass(frozen=True)
class CensoringModel:
    method: Literal["kaplan_meier", "cox"]  # with cox, a patient's weight depends on their predictors
    p: float | None  # of the test that censoring depends on the predictors; None if it was not tested
    seldom_followed: float = 0.0  # the share of rows whose chance of staying uncensored to the horizon is under 1 in 20
