"""`rarecast.describe`: the cohort, Table 1 and the missing values. It fits no model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from rarecast.api.request import request_of
from rarecast.cohort.build import build_cohorts
from rarecast.cohort.description import Description, describe_cohort
from rarecast.cohort.summary import CohortSummary
from rarecast.tables.read import Data

__all__ = ["Described", "describe"]


@dataclass(frozen=True)
class Described:
    cohort: CohortSummary
    description: Description

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def describe(
    source: Data = None, /, *, frames: Mapping[str, Data] | None = None, **settings: Any
) -> Described | dict[str, Described]:
    """It takes what `run` takes. With several outcomes, the result maps each one's name to its description."""
    request = request_of(source, settings)
    spec = request.spec
    described = {
        cohort.outcome: Described(
            cohort.summary, describe_cohort(cohort, rates_by=spec.rates_by, hide_below=spec.hide_below)
        )
        for cohort in build_cohorts(spec, request.frame, frames, min_events=1)
    }
    return described if len(described) > 1 else next(iter(described.values()))
