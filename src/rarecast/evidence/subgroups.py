"""Whom a model serves well: its performance within groups of patients, and the events that it misses."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.dataset import Dataset
from rarecast.cohort.description_groups import column_of, group_column
from rarecast.cohort.description_table import describe_variables
from rarecast.results.evidence import GroupPerformance, MissedCases, Subgroups
from rarecast.stats.estimate import Estimate
from rarecast.stats.predictions import Predictions

__all__ = ["GROUP_METRICS", "missed_cases", "performance_by_group", "subgroups_of"]

GROUP_METRICS = ("auroc", "calibration_intercept", "calibration_slope", "observed_expected", "sensitivity", "ppv")

_FEW_EVENTS = 10


def subgroups_of(predictions: Predictions, frame: pl.DataFrame, columns: Sequence[str]) -> list[Subgroups]:
    """Measure performance for one event within the subgroups that each of these columns defines."""
    found = []
    for column in columns:
        judged = predictions.scored()
        values = column_of(frame, column, "subgroups").filter(predictions.is_scored)
        groups = group_column(values, judged.outcome.patient)
        rows = [performance for performance, _ in performance_by_group(judged, groups.codes, groups.labels)]
        found.append(Subgroups(column, rows, groups.note))
    return found


def performance_by_group(
    judged: Predictions, codes: NDArray, labels: Sequence[str]
) -> list[tuple[GroupPerformance, Predictions]]:
    """Give the performance and the predictions of each non-empty group. `codes` is each row's index in `labels`."""
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=len(labels))))
    found = []
    for label, rows in zip(labels, members, strict=False):
        if rows.size:
            part = judged.subset(rows)
            metrics = part.estimates(GROUP_METRICS)
            part.resamples.forget()
            found.append((GroupPerformance(label, part.rows, part.events, metrics, _caution(part, metrics)), part))
    return found


def missed_cases(predictions: Predictions, data: Dataset, hide_below: int = 0) -> MissedCases:
    """Compare the predictors of missed events (flagged in under half the repeats) and caught ones. Two classes only."""
    has_risk, flagged = ~np.isnan(predictions.risk[..., 0]), predictions.flagged[..., 0]
    cases = predictions.event & has_risk.any(axis=0)
    missed = (2 * (flagged & has_risk).sum(axis=0) < has_risk.sum(axis=0))[cases]
    variables = []
    if missed.any() and not missed.all():
        groups = ("caught", "missed")
        variables = describe_variables(data.x[cases], data.predictors, missed.astype(np.int64), groups, hide_below)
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
