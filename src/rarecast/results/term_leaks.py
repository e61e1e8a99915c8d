"""The words and codes that were left out of a predictor because they state the outcome."""

from dataclasses import dataclass

__all__ = ["TermLeak"]


@dataclass(frozen=True)
class TermLeak:
    """One word or code, with its other spellings and endings. The counts are of the screened rows' patients."""

    column: str
    terms: list[str]  # those that may be shown, commonest first; none if each is rare or may be a name
    outcome: str  # what it tells, such as "the event" or "no event"
    patients: int | None  # who have any of its forms; None, as is the share, where `hide_below` hides it
    share: float | None  # of them, with that outcome
    share_without: float | None = None  # of the other patients, with that outcome
