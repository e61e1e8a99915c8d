"""Who is in the cohort, and what counts as the event."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rarecast.errors import InputError
from rarecast.spec.base import Names, Settings
from rarecast.spec.columns import Value, Values
from rarecast.spec.tables import Window

__all__ = ["TIMING_KEYS", "Criterion", "Endings", "FollowUpColumns", "Horizon", "OutcomeSpec", "Share"]

Share = Annotated[float, Field(gt=0, lt=1)]
Horizon = Annotated[float, Field(gt=0, allow_inf_nan=False)]
TIMING_KEYS = ("follow_up", "horizon", "competing", "censored")


def _joined(names: Any) -> Any:
    return ",".join(map(str, names)) if isinstance(names, list | tuple) else names


def _split_values(values: Any) -> Any:
    """Split "2,3" at its commas, but leave whole a condition such as "cause in (2, 3)"."""
    if isinstance(values, str):
        return [each.strip() for each in re.split(r",(?![^()]*\))", values) if each.strip()]
    return values


FollowUpColumns = Annotated[str, BeforeValidator(_joined)]
"""A column of times, or two or three columns of dates with commas between them."""
Endings = Annotated[Values, BeforeValidator(_split_values)]
"""Values of the outcome's column."""


class Criterion(Settings):
    label: str | None = None
    """The step's words in the flow diagram."""
    where: str | None = None
    """A condition that a row must meet, such as "age < 18"."""
    search: Values = []
    """Words, one of which must begin a word in `search_columns`. With `where` too, either is enough."""
    search_columns: Names = []
    """The columns of text to search."""
    negation: bool = True
    """Whether a negated word, as in "no fever" or "denies fever", fails to match."""
    exclude: bool = False
    """Leave out the rows that match, instead of those that do not."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_condition(cls, given: Any) -> Any:
        return {"where": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if not (self.where or self.search) or bool(self.search) != bool(self.search_columns):
            raise ValueError("a criterion needs where, or search with search_columns")
        return self


class OutcomeSpec(Settings):
    name: str | None = None
    """A short name, for headings and for the outcome's folder."""
    outcome: str | None = None
    """A column, or a condition such as "weight < 2500"."""
    positive: Value | None = None
    """The column's value that is the event."""
    percentile: Annotated[float, Field(gt=0, lt=100)] | None = None
    """The event is a value beyond this percentile of the column."""
    tail: Literal["above", "below"] = "above"
    """The side of the percentile on which the event lies."""
    among: str | None = None
    """A condition for the subgroup whose percentile it is. The cut then applies to everyone."""
    codes: Values = []
    """Code prefixes or ranges that mean the event. They complete `outcome` where both are given."""
    code_columns: Names = []
    """The columns that hold the codes. Write a column of another table as "table.column"."""
    absent: Literal["no_event", "unknown"] | None = None
    """What it means when nothing is recorded for a patient."""
    window: Window | None = None
    """Only codes recorded this long after the patient's start count. By default, all do."""
    follow_up: FollowUpColumns | None = None
    """The column with the time to the event or the last contact, or the columns of the start and end dates."""
    horizon: Horizon | None = None
    """Predict the risk of the event by this time, in the unit of `follow_up`. Between dates, that is days."""
    competing: Endings = []
    """The outcome's values, or a condition, for events that rule the event out, such as death from another cause."""
    censored: Endings = []
    """The outcome's values that only mean that follow-up ended. They are asked for if the words do not show it."""
    population_prevalence: Share | None = None
    """This outcome's real frequency, where the rows were sampled by outcome."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_outcome(cls, given: Any) -> Any:
        return {"outcome": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if not self.outcome and not self.codes:
            raise ValueError("an outcome needs outcome or codes")
        if self.codes and not self.absent:
            raise ValueError('say what it means when a patient has no such code: absent = "no_event" or "unknown"')
        needs = [
            ("codes", "code_columns"),
            ("code_columns", "codes"),
            ("window", "codes"),
            ("percentile", "outcome"),
            ("positive", "outcome"),
            ("among", "percentile"),
        ]
        for given, needed in needs:
            if getattr(self, given) and not getattr(self, needed):
                raise ValueError(f"an outcome with {given} needs {needed} too")
        if self.percentile and self.positive:
            raise ValueError("an outcome has either percentile or positive")
        return self

    def check_timing(self) -> None:
        """Stop unless the keys of a risk by a horizon are complete. The study may have supplied some of them."""
        if self.follow_up and not self.horizon:
            raise InputError("follow_up needs a horizon: the time by which the risk is predicted", setting="horizon")
        for key in TIMING_KEYS:
            if getattr(self, key) and not self.follow_up:
                raise InputError(
                    f"{key} needs follow_up: the column with the time to the event or the last contact",
                    setting="follow_up",
                )

    def starts_after(self, window: list[float] | None) -> bool:
        """Whether the codes that define it all come after a table's `window`."""
        return bool(window and self.window and window[1] < self.window[0])

    @property
    def title(self) -> str:
        return self.name or self.outcome or ", ".join(self.codes[:3])
