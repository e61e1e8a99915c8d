"""A cache that threads share."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

__all__ = ["Memo"]

T = TypeVar("T")


class Memo:
    """Computes each value once; another thread that wants it meanwhile waits. Only the last `keep` values stay."""

    def __init__(self, keep: int | None = None) -> None:
        self._keep = keep
        self._values: dict[Hashable, Any] = {}
        self._making: defaultdict[Hashable, Lock] = defaultdict(Lock)
        self._guard = Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._guard:
            making = self._making[key]
        with making:
            with self._guard:
                if key in self._values:
                    self._values[key] = self._values.pop(key)  # now the most recently used
                    return self._values[key]
            value = make()
            with self._guard:
                self._values[key] = value
                if self._keep is not None and len(self._values) > self._keep:
                    del self._values[next(iter(self._values))]
            return value
