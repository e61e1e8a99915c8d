"""Who is in the cohort, and what counts as the event."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rarecast.spec.base import Names, Settings
from rarecast.spec.columns import Value, Values
from rarecast.spec.tables import Window

__all__ = ["Criterion", "OutcomeSpec", "Share"]

Share = Annotated[float, Field(gt=0, lt=1)]


class Criterion(Settings):
    label: str | None = None
    """The step's words in the flow diagram."""
    where: str | None = None
    """A condition that a row must meet, such as "age < 18"."""
    search: Values = []
    """Words, one of which must begin a word in `search_columns`. With `where` too, either is enough."""
    search_columns: Names = []
    """The columns of text to search."""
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
    follow_up: str | None = None
    """The column with the time to the event, or to the last contact."""
    horizon: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The event must occur by this time. Everyone must be followed to the event or to this time."""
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
            ("follow_up", "horizon"),
            ("horizon", "follow_up"),
        ]
        for given, needed in needs:
            if getattr(self, given) and not getattr(self, needed):
                raise ValueError(f"an outcome with {given} needs {needed} too")
        if self.percentile and self.positive:
            raise ValueError("an outcome has either percentile or positive")
        return self

    @property
    def title(self) -> str:
        return self.name or self.outcome or ", ".join(self.codes[:3])
