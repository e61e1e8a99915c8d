"""Whom a model serves well: its performance within groups of patients, and the events that it misses."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.description_groups import column_of, group_column
from rarecast.cohort.description_table import describe_variables
from rarecast.results.evidence import GroupPerformance, MissedCases, Subgroups
from rarecast.stats.estimate import Estimate
from rarecast.stats.predictions import Predictions

__all__ = ["GROUP_METRICS", "missed_cases", "performance_by_group", "subgroups_of"]

GROUP_METRICS = ("auroc", "calibration_intercept", "calibration_slope", "observed_expected", "sensitivity", "ppv")

_FEW_EVENTS = 10


def subgroups_of(judged: Predictions, frame: pl.DataFrame, columns: Sequence[str]) -> list[Subgroups]:
    found = []
    for column in columns:
        groups = group_column(column_of(frame, column, "subgroups").filter(judged.kept), judged.patient)
        rows = [performance for performance, _ in performance_by_group(judged, groups.codes, groups.labels)]
        found.append(Subgroups(column, rows, groups.note))
    return found


def performance_by_group(
    judged: Predictions, codes: NDArray, labels: Sequence[str]
) -> list[tuple[GroupPerformance, Predictions]]:
    """Each group that has rows, with its own predictions."""
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=len(labels))))
    found = []
    for label, rows in zip(labels, members, strict=False):
        if rows.size:
            part = judged.subset(rows)
            metrics = part.estimates(GROUP_METRICS)
            part.resamples.forget()
            found.append((GroupPerformance(label, part.rows, part.events, metrics, _caution(part, metrics)), part))
    return found


def missed_cases(cohort: Cohort, risk: NDArray, flagged: NDArray, *, hide_below: int = 0) -> MissedCases:
    """Who the missed events are, beside the caught ones. The cohort has two classes."""
    has_risk = ~np.isnan(np.atleast_2d(risk))
    cases = (cohort.outcome.y == 1) & has_risk.any(axis=0)
    missed = (2 * (np.atleast_2d(flagged) & has_risk).sum(axis=0) < has_risk.sum(axis=0))[cases]
    variables = []
    if missed.any() and not missed.all():
        groups = ("caught", "missed")
        variables = describe_variables(cohort.x[cases], cohort.predictors, missed.astype(np.int64), groups, hide_below)
    variables.sort(key=lambda variable: -(variable.smd or 0.0))
    return MissedCases(int((~missed).sum()), int(missed.sum()), variables)


def _caution(part: Predictions, metrics: dict[str, Estimate]) -> str | None:
    if part.events in (0, part.rows):
        return "Only events." if part.events else "No events."
    notes = []
    if part.events < _FEW_EVENTS:
        notes.append(f"Fewer than {_FEW_EVENTS} events.")
    if metrics["ppv"].estimate is None:
        notes.append("Nobody is flagged.")
    if metrics["calibration_slope"].estimate is None:
        notes.append("No slope: the risks are all equal, or separate the events completely.")
    return " ".join(notes) or None
