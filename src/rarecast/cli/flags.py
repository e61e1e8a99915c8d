"""The flags that several commands share. Each is a key of study.toml."""

import re
import tomllib
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from rarecast.errors import InputError

__all__ = ["CohortFlags", "Json", "JudgingFlags", "ThresholdFlags", "settings_of"]

_KEY = r"""(?:\s*(?:"(?:[^"\\]|\\.)*"|'[^']*')\s*|[^.="'][^.=]*)"""
Text = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON to standard output.")]


@Parameter(name="*", group="Cohort")
@dataclass(kw_only=True)
class CohortFlags:
    outcome: str | None = None
    """A column, or a condition such as "weight < 2500"."""
    positive: Text = None
    """The outcome's value that is the event."""
    absent: str | None = None
    """What a blank outcome means: no_event or unknown."""
    follow_up: str | None = None
    """The column with the time to the event or the last contact, or two columns of dates, as START,END."""
    horizon: float | None = None
    """Predict the risk of the event by this time, in the unit of the follow-up. Between dates, that is days."""
    competing: list[str] | None = None
    """The outcome's values for events that rule the event out, as V,V."""
    censored: list[str] | None = None
    """The outcome's values that only mean that follow-up ended, as V,V."""
    drop: list[str] | None = None
    """Columns that are not predictors, as A,B."""
    keep: list[str] | None = None
    """Columns that stay predictors although they would be set aside."""
    predictors: list[str] | None = None
    """The only columns that may be predictors."""
    text: list[str] | None = None
    """Columns of free text, as A,B. By default they are found from the values."""
    codes: list[str] | None = None
    """Columns of codes such as ICD-10, as A,B. By default they are found from the values."""
    group: str | None = None
    """The column that names the patient, where one patient has many rows."""
    time: str | None = None
    """Also train on earlier periods of this column and test on later ones."""
    site: str | None = None
    """Also leave out each value of this column in turn."""
    population_prevalence: float | None = None
    """The outcome's real frequency, where the rows were sampled by outcome."""
    sheet: str | None = None
    """The sheet of a workbook."""
    set: list[str] | None = None
    """Any other key of study.toml, as KEY=VALUE. May be repeated."""


@Parameter(name="*", group="Parameters")
@dataclass(kw_only=True)
class JudgingFlags:
    positive: Text = None
    """The outcome's value that is the event."""
    absent: str | None = None
    """What a blank outcome means: no_event or unknown."""
    follow_up: str | None = None
    """The column with the time to the event or the last contact, or two columns of dates, as START,END."""
    horizon: float | None = None
    """Predict the risk of the event by this time, in the unit of the follow-up. Between dates, that is days."""
    competing: list[str] | None = None
    """The outcome's values for events that rule the event out, as V,V."""
    censored: list[str] | None = None
    """The outcome's values that only mean that follow-up ended, as V,V."""
    censoring: str | None = None
    """Whether the censoring weights depend on the predictors: auto, independent or predictors."""
    group: str | None = None
    """The column that names the patient, where one patient has many rows."""
    weights: str | None = None
    """A column of sampling weights."""
    subgroups: list[str] | None = None
    """Columns within whose values the risks are judged, as A,B."""
    seed: int | None = None
    """The same seed gives the same numbers."""


@Parameter(name="*", group="Threshold (one of)")
@dataclass(kw_only=True)
class ThresholdFlags:
    sensitivity: float | None = None
    """Catch this share of events. The default is 0.8."""
    specificity: float | None = None
    """Leave this share of patients without the event unflagged."""
    ppv: float | None = None
    """Keep this share of the flagged patients true cases."""
    youden: bool | None = None
    """Maximise sensitivity plus specificity."""
    cost_ratio: float | None = None
    """How many false alarms are as bad as one missed event."""
    flag_share: float | None = None
    """Flag at most this share of patients."""
    threshold: float | None = None
    """Flag risks from this one up."""


def settings_of(*groups: Any) -> dict[str, Any]:
    """Turn the flags that were given into settings. A repeated flag adds to its list."""
    given = {key: value for group in groups if group for key, value in asdict(group).items() if value is not None}
    assignments = given.pop("set", [])
    settings = {key: ",".join(value) if isinstance(value, list) else value for key, value in given.items()}
    for assignment in assignments:
        # A name with a space, a dot or a sign goes in quotes, as in TOML.
        found = re.fullmatch(rf"((?:{_KEY}\.)*{_KEY})=(.*)", assignment, re.DOTALL)
        path, text = found.groups() if found else ("?", "")
        parts = (part.strip() for part in re.findall(_KEY, path))
        *tables, key = (str(value_of(part)) if part.startswith(("'", '"')) else part for part in parts)
        within: Any = settings
        for table in tables:
            within = within.setdefault(table, {}) if isinstance(within, dict) else None
        if not found or not isinstance(within, dict):
            raise InputError(
                f'--set takes KEY=VALUE, such as repeats=3 or settings.xgboost.max_depth=3, not "{assignment}".',
                setting=path if found else None,
            )
        within[key] = value_of(text)
    return settings


def value_of(text: str) -> Any:
    """Read a value as TOML, or else keep it as text, since a shell strips quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
