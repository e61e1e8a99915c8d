"""Judges the risks that any model gave."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, astuple, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.build import build_risk_cohort
from rarecast.cohort.cohort import Cohort
from rarecast.cohort.reviewing import action_lines
from rarecast.errors import InputError
from rarecast.evidence.curves import assessment_of
from rarecast.evidence.subgroups import subgroups_of
from rarecast.results.evidence import Assessment, Subgroups
from rarecast.spec.data import DataSpec
from rarecast.spec.settings import checked
from rarecast.spec.threshold import ThresholdSpec
from rarecast.stats.estimate import Estimate
from rarecast.stats.metrics import METRICS
from rarecast.stats.predictions import Difference, Predictions, differences, draw_together
from rarecast.stats.thresholds import Threshold, choose_threshold
from rarecast.tables.read import Data

__all__ = ["Evaluation", "RiskEvaluation", "evaluate"]

_PAIRED = [name for name, metric in METRICS.items() if metric.direction]
_MOST_RESAMPLES = 100_000


@dataclass(frozen=True)
class RiskEvaluation:
    threshold: Threshold
    metrics: dict[str, Estimate]
    interval_methods: dict[str, str]
    assessment: Assessment
    paired: dict[str, list[Difference]]  # this column less each of the others
    subgroups: list[Subgroups]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The findings for each column of risks. The properties are the same findings as tidy tables."""

    risks: dict[str, RiskEvaluation]
    notes: list[str]  # which value is the event, and which rows were left out

    def as_json(self) -> dict[str, dict[str, Any]]:
        found = {}
        for name, each in self.risks.items():
            fields = asdict(each)
            assessment, rule = fields.pop("assessment"), fields["threshold"]
            extra = {"threshold": rule.pop("value"), "threshold_rule": rule, "notes": self.notes + each.notes}
            found[name] = fields | assessment | extra
        return found

    @property
    def metrics(self) -> pl.DataFrame:
        return self._table(
            lambda each: (
                {"metric": name, **asdict(value), "method": each.interval_methods[name]}
                for name, value in each.metrics.items()
            )
        )

    @property
    def paired(self) -> pl.DataFrame:
        """Each pair once: `risk` less `against`."""
        rows = [
            (name, other, gap.metric, *astuple(gap.difference), gap.p, gap.method)
            for name, other in combinations(self.risks, 2)
            for gap in self.risks[name].paired[other]
        ]
        schema = [(name, pl.String) for name in ("risk", "against", "metric")]
        numbers = [(name, pl.Float64) for name in ("estimate", "low", "high", "p")]
        return pl.DataFrame(rows, [*schema, *numbers, ("method", pl.String)], orient="row")

    @property
    def thresholds(self) -> pl.DataFrame:
        """Counts per 1,000 patients."""
        return self._table(lambda each: map(asdict, each.assessment.thresholds))

    @property
    def decision_curve(self) -> pl.DataFrame:
        return self._table(lambda each: map(asdict, each.assessment.decision_curve))

    @property
    def calibration(self) -> pl.DataFrame:
        """The smooth curve and its band."""
        return self._table(
            lambda each: (
                {"predicted": point.risk, "observed": point.observed, "low": point.low, "high": point.high}
                for point in each.assessment.calibration.smooth
            )
        )

    @property
    def subgroups(self) -> pl.DataFrame:
        return self._table(
            lambda each: (
                {"column": by.column, "group": group.label, "metric": name, **asdict(value)}
                | {"rows": group.rows, "events": group.events, "note": group.note}
                for by in each.subgroups
                for group in by.groups
                for name, value in group.metrics.items()
            )
        )

    def __repr__(self) -> str:
        lines = [*self.notes]
        for name, each in self.risks.items():
            lines += ["", f"{name}, flagged from a risk of {each.threshold.value:.3g}", *each.notes]
            lines += [f"  {METRICS[metric].label:<26} {_in_words(value)}" for metric, value in each.metrics.items()]
            for by in each.subgroups:
                lines += ["", f"{name}, AUROC by {by.column}"]
                lines += [f"  {group.label:<26} {_in_words(group.metrics['auroc'])}" for group in by.groups]
        for name, other in combinations(self.risks, 2):
            lines += ["", f"{name} less {other}"]
            gaps = self.risks[name].paired[other]
            lines += [f"  {METRICS[gap.metric].label:<26} {_in_words(gap.difference)}" for gap in gaps]
        return "\n".join(lines)

    def _table(self, rows_of: Callable[[RiskEvaluation], Iterable[dict[str, Any]]]) -> pl.DataFrame:
        rows = [{"risk": name, **row} for name, each in self.risks.items() for row in rows_of(each)]
        return pl.DataFrame(rows, infer_schema_length=None)


def evaluate(
    data: Data,
    *,
    outcome: str,
    risk: str | Sequence[str],
    positive: str | float | None = None,
    absent: str | None = None,
    group: str | None = None,
    weights: str | None = None,
    subgroups: str | Sequence[str] = (),
    seed: int = 0,
    resamples: int = 1000,
    **threshold_rule: Any,
) -> Evaluation:
    """Discrimination, calibration and clinical usefulness of each column of `risk`, and their paired differences.

    `data` is a file or a frame. `threshold_rule` is one setting of `ThresholdSpec`, by default `sensitivity=0.8`.
    """
    names = [risk] if isinstance(risk, str) else list(dict.fromkeys(risk))
    _check_options(names, seed, resamples)
    rule = checked(ThresholdSpec, threshold_rule).rule
    roles = {"outcome": outcome, "positive": positive, "group": group, "weights": weights, "subgroups": subgroups}
    spec = checked(DataSpec, roles | {"absent": absent})
    cohort = build_risk_cohort(spec, names, data)
    _check_cohort(cohort)

    event, risks = cohort.outcome.y == 1, dict(zip(names, cohort.x.T, strict=True))
    thresholds = {name: choose_threshold(event, risks[name], *rule, weights=cohort.outcome.weights) for name in names}
    rows = Predictions(
        event,
        risks[names[0]],
        weights=cohort.outcome.weights,
        patient=cohort.outcome.patient,
        seed=seed,
        resamples=resamples,
    )
    judged = {name: rows.with_risk(risks[name], risks[name] >= thresholds[name].value) for name in names}
    draw_together(
        list(judged.values()), [name for name in METRICS if name in _PAIRED or rows.method(name) == "bootstrap"]
    )
    metrics = {name: each.estimates() for name, each in judged.items()}
    found = {
        name: RiskEvaluation(
            threshold=thresholds[name],
            metrics=metrics[name],
            interval_methods={metric: each.method(metric) for metric in METRICS},
            assessment=assessment_of(each, thresholds[name].value),
            paired={other: differences(each, judged[other], _PAIRED) for other in names if other != name},
            subgroups=subgroups_of(each, cohort.frame, spec.subgroups),
            notes=_cautions(risks[name], thresholds[name], metrics[name]),
        )
        for name, each in judged.items()
    }
    return Evaluation(found, _cohort_notes(cohort))


def _check_options(names: list[str], seed: int, resamples: int) -> None:
    if not names:
        raise InputError("Name at least one column of risks.")
    if not isinstance(resamples, int | np.integer) or not 2 <= resamples <= _MOST_RESAMPLES:
        raise InputError(f"resamples must be a whole number from 2 to {_MOST_RESAMPLES:,}, not {resamples!r}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or above, not {seed!r}.")


def _check_cohort(cohort: Cohort) -> None:
    if len(cohort.outcome.classes) > 2:
        raise InputError(
            f'The outcome "{cohort.name}" has {len(cohort.outcome.classes)} values ({", ".join(cohort.outcome.classes.labels)}). '
            "Say which one the risks predict with --positive."
        )
    for predictor, risk in zip(cohort.predictors, cohort.x.T, strict=True):
        if fault := _fault(risk):
            wrong, problem, advice = fault
            source = cohort.summary.source
            place = f'{source}, column "{predictor.name}", row {cohort.row[wrong][0]} (not counting the header)'
            raise InputError(f"{place}: {problem}, as in {wrong.sum():,} of {risk.size:,} rows. {advice}")


def _fault(risk: NDArray[np.float64]) -> tuple[NDArray[np.bool_], str, str] | None:
    """The rows whose value is not a risk, what is wrong with the first, and what to do."""
    if (outside := (risk < 0) | (risk > 1)).any():
        advice = "Give probabilities, not scores or log odds."
        if np.nanmin(risk) >= 0 and np.nanmax(risk) <= 100:
            advice = "If these are percentages, divide them by 100."
        return outside, f"the risk ({risk[outside][0]:.10g}) is outside 0 to 1", advice
    if (blank := np.isnan(risk)).any():
        return blank, "the risk is blank", "Give every row a risk, or remove those rows."
    return None


def _cautions(risk: NDArray[np.float64], threshold: Threshold, metrics: dict[str, Estimate]) -> list[str]:
    notes = [threshold.note] if threshold.note else []
    if ((risk == 0) | (risk == 1)).all():
        notes.append("Every value is 0 or 1. These are labels, not risks, so only the figures at the threshold hold.")
    if metrics["auroc"].high is not None and metrics["auroc"].high < 0.5:
        notes.append("Higher risks go with fewer events. Check which value of the outcome these risks predict.")
    return notes


def _cohort_notes(cohort: Cohort) -> list[str]:
    summary = cohort.summary
    notes = [summary.event_statement]
    notes += [
        f'{step.excluded:,} rows are left out at the step "{step.label}".' for step in summary.flow if step.excluded
    ]
    if summary.group:
        notes.append(f'The rows come from {summary.patients:,} patients ("{summary.group}"), who are resampled whole.')
    return [*notes, *action_lines(summary.review.actions), *summary.notes]


def _in_words(value: Estimate) -> str:
    if value.estimate is None:
        return "undefined"
    known = value.low is not None and value.high is not None
    return f"{value.estimate:.3f}" + (f" ({value.low:.3f} to {value.high:.3f})" if known else "")
