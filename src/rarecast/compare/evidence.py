"""The clinical evidence about the final model: its curves, subgroups, missed cases and comparator."""

from dataclasses import dataclass

from rarecast.compare.assessment import Assessment, assessment_of
from rarecast.compare.comparator import Comparator, compare_with_score
from rarecast.compare.contest import Contest
from rarecast.compare.subgroups import MissedCases, Subgroups, missed_cases, subgroups_of
from rarecast.stats.calibration_curve import CalibrationCurve, curve_of

__all__ = ["ClassEvidence", "Evidence", "gather_evidence"]


@dataclass(frozen=True)
class ClassEvidence:
    label: str
    assessment: Assessment
    uncorrected: CalibrationCurve  # before recalibration


@dataclass(frozen=True)
class Evidence:
    """All of it is from the winner's own out-of-fold or hold-out risks, so it is not corrected for the choice.

    With more than two classes, the subgroups and the comparator take the event to be any class but the commonest.
    """

    classes: list[ClassEvidence]  # with two classes, the event alone
    subgroups: list[Subgroups]
    missed: MissedCases | None
    comparator: Comparator | None


def gather_evidence(contest: Contest) -> Evidence:
    cohort, spec, risks = contest.cohort, contest.spec, contest.winner.risks
    thresholds = contest.thresholds

    def of_class(target: int) -> ClassEvidence:
        event = contest.corrector.event[:, target]
        judged = contest.predictions(event, risks.risk[:, :, target], risks.flagged[:, :, target])
        before = curve_of(contest.predictions(event, risks.raw[:, :, target]), spec.hide_below)
        after = assessment_of(judged, thresholds[target].value, spec.hide_below)
        return ClassEvidence(cohort.classes[target - len(thresholds)], after, before)

    event, risk, flagged = contest.as_one_event(risks.risk, risks.flagged)
    subgroups, comparator = [], None
    if spec.subgroups or spec.comparator:
        judged = contest.predictions(event, risk, flagged)
        subgroups = subgroups_of(judged, cohort.frame, spec.subgroups)
        comparator = compare_with_score(judged, cohort.frame[spec.comparator]) if spec.comparator else None
    missed = missed_cases(cohort, risk, flagged, hide_below=spec.hide_below) if len(thresholds) == 1 else None
    return Evidence(contest.queue.map(of_class, range(len(thresholds))), subgroups, missed, comparator)
