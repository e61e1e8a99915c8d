"""`rarecast.describe`: the cohort, Table 1 and the missing values. It fits no model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from rarecast.api.reported import Reported
from rarecast.api.request import request_of
from rarecast.cohort.build import build_cohorts
from rarecast.cohort.description import describe_cohort
from rarecast.cohort.summary_hiding import check_class_sizes, hidden_summary
from rarecast.output.tidy_tables import frame_of
from rarecast.report.blocks import Report
from rarecast.report.sections.cohort import cohort_section, studied
from rarecast.report.sections.missing import missing_section
from rarecast.report.text import as_text
from rarecast.results.cohort import CohortSummary
from rarecast.results.description import Description
from rarecast.tables.read import Data

__all__ = ["Described", "describe"]


@dataclass(frozen=True, repr=False)
class Described(Reported):
    """A cohort and its description. It prints as text, and displays in a notebook."""

    cohort: CohortSummary
    description: Description

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def _make_report(self) -> Report:
        sections = [cohort_section(self.cohort, self.description), missing_section(self.description)]
        return Report(f"The cohort for {self.cohort.outcome}", studied(self.cohort), sections)

    @property
    def numeric(self) -> pl.DataFrame:
        """A row for each numeric predictor in each class. `group` is null for all rows."""
        variables = [each for each in self.description.variables if each.kind == "numeric"]
        return frame_of({"predictor": each.name, **vars(row)} for each in variables for row in each.summaries)

    @property
    def categories(self) -> pl.DataFrame:
        """A row for each level of each category, and each common code, in each class. `group` is null for all rows."""
        return frame_of(
            {"predictor": each.name, "level": level.label, **vars(row)}
            for each in self.description.variables
            for level in each.levels
            for row in level.counts
        )

    def __str__(self) -> str:
        return as_text(self.report, also=("set_aside", "flow_steps", "review", "rates", "missing", "correlated"))

    def __repr__(self) -> str:
        return f"<rarecast description of {self.cohort.outcome}: {studied(self.cohort)}>"


def describe(
    source: Data = None, /, *, frames: Mapping[str, Data] | None = None, **settings: Any
) -> Described | dict[str, Described]:
    """Describe a cohort: its flow of rows, Table 1 and missing values. No model is fitted.

    `source` is a file, a polars or pandas frame, or a study.toml. `settings` are the keys of study.toml, and `frames`
    stand in for the files of joined tables. With several outcomes, the result maps each name to its description.

    >>> rarecast.describe("patients.csv", outcome="died").numeric
    """
    request = request_of(source, settings)
    spec = request.spec
    described = {}
    for cohort in build_cohorts(spec, request.frame, frames, min_events=1):
        check_class_sizes(cohort.summary.classes, spec.hide_below)
        description = describe_cohort(cohort, rates_by=spec.rates_by, hide_below=spec.hide_below)
        described[cohort.name] = Described(hidden_summary(cohort.summary, spec.hide_below), description)
    return described if len(described) > 1 else next(iter(described.values()))
