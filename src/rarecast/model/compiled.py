"""Kernels that are compiled only when the work repays it, since importing numba outlasts scoring one patient."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

__all__ = ["compiled", "kernel_for"]

_STEPS_WORTH_COMPILING = 50_000


def kernel_for(function: Callable[..., Any], *, steps: int) -> Callable[..., Any]:
    """`function` itself for a few steps of its inner loop, and compiled for many."""
    if steps < _STEPS_WORTH_COMPILING and "numba" not in sys.modules:
        return function
    return compiled(function)


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from numba import njit

    return njit(cache=True, nogil=True)(function)
