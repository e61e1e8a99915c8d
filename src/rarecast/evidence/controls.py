"""Tests whether rebalancing or another imputer helped, against a control on the same patients and resamples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from rarecast.results.evidence import ControlComparison, ControlComparisons, ControlContrast, Finding
from rarecast.selection.fitted import FittedCandidate
from rarecast.stats.bootstrap import Map
from rarecast.stats.estimate import Z_95, interval
from rarecast.stats.matched import matched_specificities
from rarecast.stats.predictions import Difference, bootstrap_difference

__all__ = ["judge_against_controls"]

_ERROR_RATE = 0.05  # for any false claim, either way, among all of a verdict's comparisons
# The bootstrap omits variation between fits. In simulation, true standard errors are this many times as large.
_TRAINING_INFLATION = 1.2
_LEAST_DIFFERENCE = 0.002  # smaller differences are ignored, though a large cohort can make them significant
_PAIRED = ("auroc", "auprc", "log_loss", "brier", "calibration_slope")
_OTHERS: dict[Finding, str] = {"mixed": "was better by one measure but worse by another", "worse": "did worse"}
_RAW = ("sensitivity", "specificity", "observed_expected")

_Pair = tuple[FittedCandidate, FittedCandidate]
"""A candidate and its control."""
_Row = tuple[ControlContrast, dict[str, Difference]]


def judge_against_controls(
    candidates: Sequence[FittedCandidate], imputers: Sequence[str], parallel: Map = map
) -> ControlComparisons:
    """Compare each rebalanced candidate with itself not rebalanced, and each imputer with the median (or the first)."""
    return ControlComparisons(_rebalancing(candidates, parallel), _imputation(candidates, imputers))


def _rebalancing(candidates: Sequence[FittedCandidate], parallel: Map) -> ControlComparison | None:
    pairs, rows = _pairs(candidates, "rebalance", "none"), []
    matched = matched_specificities([(control.predictions, own.uncalibrated) for own, control in pairs], parallel)
    for (own, control), theirs in zip(pairs, matched, strict=True):
        gaps = own.predictions.minus(control.predictions, _PAIRED)
        ours = own.uncalibrated.point_and_drawn("specificity")
        gaps["specificity"] = bootstrap_difference("specificity", ours - theirs)
        contrast = replace(
            _contrast(own, control, own.candidate.plan.rebalancing.name, gaps),
            raw=own.uncalibrated.estimates(_RAW),
            control_raw=control.uncalibrated.estimates(_RAW),
            matched_specificity=interval(theirs[0], theirs[1:]),
        )
        rows.append((contrast, gaps))
    return _verdict(rows, ["auroc", "auprc", "specificity"], "Rebalancing", "the same model with its threshold moved")


def _imputation(candidates: Sequence[FittedCandidate], imputers: Sequence[str]) -> ControlComparison | None:
    baseline, rows = "median" if "median" in imputers else imputers[0], []
    for own, control in _pairs(candidates, "impute", baseline):
        if own.candidate.plan.rebalancing.name == "none":
            gaps = own.predictions.minus(control.predictions, (*_PAIRED, "specificity"))
            rows.append((_contrast(own, control, own.candidate.plan.preparing.impute, gaps), gaps))
    against = f"the {baseline} imputer on the same patients"
    return _verdict(rows, ["auroc", "auprc"], "Another way of handling blanks", against)


def _pairs(candidates: Sequence[FittedCandidate], dimension: str, baseline: str) -> list[_Pair]:
    """Pair each candidate with the one that differs from it only in having the baseline method."""

    def parts(fitted: FittedCandidate) -> dict[str, object]:
        plan, choices = fitted.candidate.plan, fitted.candidate.choices
        rest = {
            key: repr(value) for key, value in choices.items() if key not in ("ratio", "class_counts", "imputations")
        }
        return {"model": plan.model, "rebalance": plan.rebalancing.name, "impute": plan.preparing.impute, **rest}

    controls = {tuple(parts(each).values()): each for each in candidates if parts(each)[dimension] == baseline}
    found = [(own, controls.get(tuple((parts(own) | {dimension: baseline}).values()))) for own in candidates]
    return [(own, control) for own, control in found if control is not None and control is not own]


def _contrast(
    own: FittedCandidate, control: FittedCandidate, method: str, gaps: dict[str, Difference]
) -> ControlContrast:
    rows = int(np.count_nonzero(~np.isnan(own.predictions.risk[0, :, 0] + control.predictions.risk[0, :, 0])))
    differences = {name: gap.difference for name, gap in gaps.items()}
    return ControlContrast(
        own.candidate.id, control.candidate.id, own.candidate.plan.model, method, rows, differences, "no difference"
    )


def _verdict(rows: list[_Row], tested: list[str], subject: str, control: str) -> ControlComparison | None:
    """Test each contrast on its bootstrap standard errors, with Bonferroni's correction, and sum up in a sentence."""
    if not rows:
        return None
    critical = _TRAINING_INFLATION * NormalDist().inv_cdf(1 - _ERROR_RATE / (2 * len(rows) * len(tested)))
    contrasts = [
        replace(contrast, finding=_finding([gaps[name] for name in tested], critical)) for contrast, gaps in rows
    ]
    better = [each.id for each in contrasts if each.finding == "better"]
    comparisons = f"{len(rows)} comparisons, allowing for their number" if len(rows) > 1 else "1 comparison"
    counts = Counter(each.finding for each in contrasts)
    if better:
        named = ", ".join(better[:3]) + (f" and {len(better) - 3} more" if len(better) > 3 else "")
        conclusion = f"{subject} did better than {control} in {len(better)} of {comparisons} ({named})"
    else:
        benefit = "overall benefit" if counts["mixed"] else "benefit"
        among = f"any of {comparisons}" if len(rows) > 1 else comparisons
        conclusion = f"{subject} showed no {benefit} over {control} in {among}"
    conclusion += "".join(
        f", and {words} in {counts[finding]}" for finding, words in _OTHERS.items() if counts[finding]
    )
    return ControlComparison(contrasts, tested, bool(better), f"{conclusion}.")


def _finding(gaps: list[Difference], critical: float) -> Finding:
    """Classify a contrast. A clear gain is "mixed" if another metric is clearly lower at the unadjusted 5% level."""
    signs = {sign for gap in gaps if (sign := _clear_sign(gap, critical))}
    if 1 in signs:
        return "mixed" if any(_clear_sign(gap, Z_95) == -1 for gap in gaps) else "better"
    return "worse" if signs else "no difference"


def _clear_sign(gap: Difference, critical: float) -> int:
    """Give the sign of a difference that exceeds `critical` standard errors, and otherwise 0."""
    size, error = gap.difference.estimate or 0, gap.standard_error
    return int(np.sign(size)) if error is not None and abs(size) > max(critical * error, _LEAST_DIFFERENCE) else 0
