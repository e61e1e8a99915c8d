"""Newton's method with step halving, which every logistic regression here is fitted by."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

__all__ = ["maximise"]

_MOST_STEPS = 50
_MOST_HALVINGS = 30


class HasCoefficients(Protocol):
    coefficients: NDArray[np.float64]


P = TypeVar("P", bound=HasCoefficients)


def maximise(
    here: P,
    at: Callable[[NDArray[np.float64]], P],
    objective: Callable[[P], float],
    step_from: Callable[[P, float], NDArray[np.float64] | None],
    *,
    rounding: float,
) -> tuple[P, bool]:
    """Climb the objective from `here`. Return the last position, and whether the steps converged.

    `at` works out the sums over rows for some coefficients. `step_from` takes a position and what the last step
    gained, and gives the next step, or None to stop. A step is halved while it lowers the objective by more than
    the share `rounding`.
    """
    gain = np.inf
    for _ in range(_MOST_STEPS):
        if (step := step_from(here, gain)) is None:
            return here, True
        before = objective(here)
        for halvings in range(_MOST_HALVINGS):
            there = at(here.coefficients + step / 2**halvings)
            if (gain := objective(there) - before) >= -rounding * abs(before):
                break
        else:
            break
        here = there
    return here, False
