"""One predictor, as the models and the reader see it."""

from dataclasses import dataclass
from typing import Literal

__all__ = ["Predictor"]


@dataclass(frozen=True)
class Predictor:
    """A predictor. In the matrix, a number is itself, a category is its index in `levels`, and a blank is NaN.

    Text and codes are the keys of their `Documents`, and are never NaN.
    """

    name: str
    kind: Literal["numeric", "category", "text", "code"]
    label: str
    unit: str | None = None
    levels: tuple[str, ...] = ()  # as the reader sees them, the reference level first
    ordered: bool = False
    numbered: bool = False  # its levels are whole numbers, which may count something: models get their trend too

    @property
    def has_words(self) -> bool:
        """Whether it is text or codes, whose values in the matrix are keys and have no order or meaning."""
        return self.kind in ("text", "code")
