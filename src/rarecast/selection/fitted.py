"""Putting candidates through a set of splits: their fits, their out-of-fold risks and their corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarecast.catalogue.models import MODELS
from rarecast.engine.queue import Queue
from rarecast.engine.study_splits import Splits
from rarecast.engine.task import Task, TaskResult
from rarecast.methods.fit import Fit
from rarecast.model.arrays import Floats
from rarecast.model.pipeline import Member, RiskFunction, calibrated_risk, mean_risk, smoothed_log_odds
from rarecast.results.candidates import Status
from rarecast.selection.candidates import Candidate
from rarecast.selection.common_scale import CommonScale, common_scale, scale_varies
from rarecast.selection.crossfit import Correction, Corrector, Risks
from rarecast.selection.final_threshold import Carried, carried

__all__ = ["FittedCandidate", "deployed_thresholds", "run_candidates"]

_SMOOTHING = 0.05  # of the mean output, added to both sides of a vote


@dataclass(frozen=True, eq=False)
class FittedCandidate:
    """A candidate after its fits. What follows `reason` is there only when it ran."""

    candidate: Candidate
    status: Status
    reason: str | None = None
    fits: tuple[Fit, ...] = ()  # one for each split; the first and the hold-out's keep their pipelines
    parts: tuple["FittedCandidate", ...] = ()  # a blend's members
    output: Floats | None = None  # uncorrected: repeats by rows by targets, with the hold-out's rows in repeat 0
    smoothing: float = 0.0
    probed: Floats | None = None  # splits by probe rows by targets, on `scale` if there is one
    scale: CommonScale | None = None
    rescaled: Floats | None = None  # `output` on that scale
    correction: Correction | None = None  # learned from all the out-of-fold risks: the one that is deployed
    crossed: Risks | None = None
    held_out: Risks | None = None

    @property
    def members(self) -> tuple["FittedCandidate", ...]:
        return self.parts or (self,)

    @property
    def risks(self) -> Risks:
        """Those that it is judged on."""
        risks = self.held_out or self.crossed
        assert risks is not None, "only a candidate that ran has risks"
        return risks

    @property
    def ranking(self) -> Floats:
        """Its output before calibration, comparable between folds."""
        return self.risks.raw if self.rescaled is None else self.rescaled

    def log_odds(self) -> Floats:
        """Repeats by rows by targets by members."""
        outputs = ((each.output if each.scale is None else each.rescaled, each.smoothing) for each in self.members)
        return np.stack([smoothed_log_odds(np.asarray(output), smoothing) for output, smoothing in outputs], axis=3)

    def weighted_members(self) -> list["FittedCandidate"]:
        """A blend can give a member no weight."""
        return [each for each, used in zip(self.members, self._used(), strict=True) if used]

    def function(self, fits: Sequence[Fit]) -> RiskFunction:
        """The calibrated model, given a fit for each of `weighted_members`."""
        assert self.correction is not None
        entries = self.weighted_members()
        members = tuple(Member(fit.pipelines, each.smoothing) for each, fit in zip(entries, fits, strict=True))
        shape = len(self.correction.calibrators), len(members)
        intercepts, slopes = np.zeros(shape), np.ones(shape)
        for place, (each, fit) in enumerate(zip(entries, fits, strict=True)):
            if each.scale is not None:
                intercepts[:, place], slopes[:, place] = each.scale.line(mean_risk(fit.pipelines, each.scale.x))
        calibrators = []
        for own, intercept, slope in zip(self.correction.calibrators, intercepts, slopes, strict=True):
            weights = own.weights[self._used()]
            calibrators.append(
                replace(own, intercept=own.intercept + float(weights @ intercept), weights=weights * slope)
            )
        return RiskFunction(members, tuple(calibrators))

    def _used(self) -> np.ndarray:
        assert self.correction is not None
        return np.any([each.weights > 0 for each in self.correction.calibrators], axis=0)


def run_candidates(
    queue: Queue,
    candidates: Sequence[Candidate],
    layout: Splits,
    corrector: Corrector,
    stage: str,
    *,
    deadline: float | None = None,
) -> list[FittedCandidate]:
    """A candidate that fails in any split has no risks at all. Blends' members must be among the candidates."""
    fitted = [each for each in candidates if not each.skipped and not each.members]
    splits = layout.every_split
    fitted.sort(key=lambda each: (each.holds_rows or each.plan.estimator is not None, Task(splits[0], each.plan).work))
    # The quickest candidate is exempt from the deadline, so that there is a model to end with.
    tasks = [
        Task(split, each.plan, split in (splits[0], layout.holdout), deadline if number else None)
        for number, each in enumerate(fitted)
        for split in splits
    ]
    outcomes = queue.run(tasks, stage)
    entries = {each: FittedCandidate(each, "skipped", each.skipped) for each in candidates}
    for each in fitted:
        own, outcomes = outcomes[: len(splits)], outcomes[len(splits) :]
        entries[each] = _gathered(each, own, layout, corrector.event.shape)
        if entries[each].status == "ok" and corrector.method != "none" and scale_varies(each.plan, entries[each].fits):
            entries[each] = _on_one_scale(entries[each], layout, queue.data.x)
    for each in candidates:
        if each.members and not each.skipped:
            parts = tuple(entries[member] for member in each.members if entries[member].status == "ok")
            too_few = FittedCandidate(each, "skipped", "Fewer than two of the models that it would stack ran.")
            entries[each] = FittedCandidate(each, "ok", parts=parts) if len(parts) > 1 else too_few
    queue.progress.begin("Calibrating")
    ran = sorted((entry for entry in entries.values() if entry.status == "ok"), key=lambda entry: -len(entry.parts))
    entries |= {entry.candidate: entry for entry in queue.map(lambda each: _corrected(each, layout, corrector), ran)}
    return list(entries.values())


def deployed_thresholds(
    entry: FittedCandidate, correction: Correction, layout: Splits, corrector: Corrector, deployed: Floats | None = None
) -> tuple[Carried, ...]:
    """`deployed` is the final model's risks of the probe rows; by default, those of the hold-out's model."""
    probe = layout.splits[0].probe
    members = np.stack([smoothed_log_odds(np.asarray(each.probed), each.smoothing) for each in entry.members], axis=3)
    risks = np.array([calibrated_risk(correction.calibrators, each, corrector.strata_of(probe)) for each in members])
    trained = layout.trained_on_probe[: len(layout.splits)]
    return carried(correction.thresholds, risks[: len(trained)], trained, risks[-1] if deployed is None else deployed)


def _gathered(
    candidate: Candidate, outcomes: list[TaskResult], layout: Splits, shape: tuple[int, ...]
) -> FittedCandidate:
    if problem := next((done for done in outcomes if done.status != "ok"), None):
        return FittedCandidate(candidate, problem.status, problem.reason)
    output = np.full((layout.repeats, *shape), np.nan)
    for split, done in zip(layout.every_split, outcomes, strict=True):
        output[split.repeat, split.test] = done.risk
    if any(np.isnan(output[split.repeat, split.train]).all() for split in layout.splits):
        return FittedCandidate(candidate, "failed", "Too few rows are complete to calibrate it.")
    votes = (
        MODELS[candidate.plan.model].votes if candidate.plan.model in MODELS else candidate.plan.estimator is not None
    )
    smoothing = _SMOOTHING * float(np.nanmean(output[:, layout.training_rows])) if votes else 0.0
    fits, probed = tuple(done.fit for done in outcomes if done.fit), np.array([done.probed for done in outcomes])
    return FittedCandidate(candidate, "ok", None, fits, (), output, smoothing, probed)


def _on_one_scale(entry: FittedCandidate, layout: Splits, x: Floats) -> FittedCandidate:
    output, probed = np.array(entry.output), np.array(entry.probed)
    own = [risks[trained] for risks, trained in zip(probed, layout.trained_on_probe, strict=True)]
    scale = common_scale(x[layout.splits[0].probe], own[: len(layout.splits)])
    for place, split in enumerate(layout.every_split):
        output[split.repeat, split.test] = scale.moved(output[split.repeat, split.test], own[place])
        probed[place] = scale.moved(probed[place], own[place])
    return replace(entry, scale=scale, rescaled=output, probed=probed)


def _corrected(entry: FittedCandidate, layout: Splits, corrector: Corrector) -> FittedCandidate:
    """A blend has no uncorrected output: its stack is a calibration."""
    members = entry.log_odds()
    correction = corrector.learn(members, layout.training_rows)

    def risks(risk: np.ndarray, flagged: np.ndarray) -> Risks:
        if entry.output is None:
            return Risks(risk.astype(np.float64), risk, flagged)
        return Risks(
            np.where(np.isnan(risk), np.nan, entry.output[: len(risk)]) if layout.holdout else entry.output,
            risk,
            flagged,
        )

    held_out = None
    if layout.holdout is not None:
        test = layout.holdout.test
        moved = deployed_thresholds(entry, correction, layout, corrector)
        correction = replace(correction, thresholds=tuple(each.threshold for each in moved))
        risk, flagged = np.full((1, *members.shape[1:3]), np.nan, np.float32), np.zeros((1, *members.shape[1:3]), bool)
        risk[0, test], flagged[0, test] = correction.apply(members[0, test], corrector.strata_of(test))
        held_out = risks(risk, flagged)
    return replace(
        entry, correction=correction, crossed=risks(*corrector.cross_fit(members, layout.splits)), held_out=held_out
    )
