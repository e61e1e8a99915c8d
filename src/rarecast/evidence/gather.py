"""The clinical evidence about the final model: its curves, subgroups, missed cases and comparator."""

from rarecast.evidence.comparator import compare_with_score
from rarecast.evidence.curves import assessment_of
from rarecast.evidence.subgroups import missed_cases, subgroups_of
from rarecast.results.evidence import ClassEvidence, Evidence
from rarecast.selection.contest import Contest
from rarecast.stats.calibration_curve import curve_of

__all__ = ["gather_evidence"]


def gather_evidence(contest: Contest) -> Evidence:
    cohort, spec, risks = contest.cohort, contest.spec, contest.winner.risks
    thresholds = contest.thresholds

    def of_class(target: int) -> ClassEvidence:
        event = contest.corrector.event[:, target]
        judged = contest.predictions(event, risks.risk[:, :, target], risks.flagged[:, :, target])
        before = curve_of(contest.predictions(event, risks.raw[:, :, target]), spec.hide_below)
        after = assessment_of(judged, thresholds[target].value, spec.hide_below)
        return ClassEvidence(cohort.outcome.classes.labels[target - len(thresholds)], after, before)

    event, risk, flagged = contest.as_one_event(risks.risk, risks.flagged)
    subgroups, comparator = [], None
    if spec.subgroups or spec.comparator:
        judged = contest.predictions(event, risk, flagged)
        subgroups = subgroups_of(judged, cohort.frame, spec.subgroups)
        comparator = compare_with_score(judged, cohort.frame[spec.comparator]) if spec.comparator else None
    missed = missed_cases(cohort, risk, flagged, hide_below=spec.hide_below) if len(thresholds) == 1 else None
    return Evidence(contest.queue.map(of_class, range(len(thresholds))), subgroups, missed, comparator)
