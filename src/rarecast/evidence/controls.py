"""Did rebalancing, or another imputer, help? Each is set against a fair control, on the same patients and resamples."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from rarecast.model.arrays import Floats
from rarecast.results.evidence import ControlComparison, ControlComparisons, ControlContrast, Finding
from rarecast.selection.contest import Contest
from rarecast.selection.fitted import FittedCandidate
from rarecast.selection.scorecard import Scorecard, tally
from rarecast.stats.estimate import Z_95, interval
from rarecast.stats.matched import specificity_at

__all__ = ["judge_against_controls"]


_ERROR_RATE = 0.05  # for any false claim, either way, among all of a verdict's comparisons
# Resampling the risks misses what differs between fits. In simulation, differences vary this much more than it shows.
_TRAINING_DOUBT = 1.2
_LEAST_DIFFERENCE = 0.002  # in a large cohort, two nearly identical rankings differ significantly by nothing
_PAIRED = ("auroc", "auprc", "log_loss", "brier", "calibration_slope")
_OTHERS: dict[Finding, str] = {"mixed": "was better by one measure but worse by another", "worse": "did worse"}
_RAW = ("sensitivity", "specificity", "observed_expected")


@dataclass(frozen=True)
class _Gap:
    point: float
    drawn: Floats


class _Matched:
    """The control's specificity at the sensitivity of a candidate's uncorrected output."""

    def __init__(self, contest: Contest, entry: FittedCandidate, control: FittedCandidate) -> None:
        self._event, self._weights = contest.corrector.event, contest.cohort.outcome.weights
        self._raw = Scorecard(self._event, entry.risks.raw, entry.risks.raw_flagged, self._weights, ["sensitivity"])
        self._risk, self.blocks = control.risks.risk, list[Floats]()

    def on(self, counts: np.ndarray, sensitivity: Floats) -> Floats:
        found = [
            specificity_at(sensitivity[target], self._event[:, target], risk[:, target], counts, self._weights)
            for risk in self._risk
            for target in range(self._event.shape[1])
        ]
        return np.mean(found, axis=0)

    def add(self, counts: np.ndarray) -> None:
        self.blocks.append(self.on(counts, self._raw.on(counts)["sensitivity"]))

    def gap(self) -> _Gap:
        once = np.ones((len(self._event), 1), np.uint8)
        return _Gap(float(self.on(once, self._raw.point["sensitivity"][:, None])[0]), np.concatenate(self.blocks))


def judge_against_controls(contest: Contest, raw_cards: dict[FittedCandidate, Scorecard]) -> ControlComparisons:
    """Tallies `raw_cards` on the way, so that the resamples are drawn once for both."""
    rebalanced = _pairs(contest, "rebalance", "none")
    imputed = _pairs(contest, "impute", "median" if "median" in contest.spec.impute else contest.spec.impute[0])
    imputed = [pair for pair in imputed if pair[0].candidate.plan.rebalancing.name == "none"]
    matched = {entry: _Matched(contest, entry, control) for entry, control in rebalanced}
    common = {entry: _on_common_rows(contest, entry, control) for entry, control in imputed}
    fresh = [card for pair in common.values() for card in pair if card not in contest.cards.values()]
    tally([*raw_cards.values(), *matched.values(), *fresh], contest.resamples, contest.queue.map)

    rows = []
    for entry, control in rebalanced:
        gaps, own = _gaps(contest.cards[entry], contest.cards[control], _PAIRED), matched[entry].gap()
        raw, patient = raw_cards[entry], contest.resamples.patient
        gaps["specificity"] = _Gap(raw.point["specificity"][-1] - own.point, raw.drawn("specificity")[-1] - own.drawn)
        at_half = [{name: card.estimates(patient)[name] for name in _RAW} for card in (raw, raw_cards[control])]
        contrast = _contrast(entry, control, entry.candidate.plan.rebalancing.name, gaps)
        matched_specificity = interval(own.point, own.drawn)
        rows.append(
            (replace(contrast, raw=at_half[0], control_raw=at_half[1], matched_specificity=matched_specificity), gaps)
        )
    rebalancing = _verdict(
        rows, ["auroc", "auprc", "specificity"], "Rebalancing", "the same model with its threshold moved"
    )
    rows = []
    for entry, control in imputed:
        gaps = _gaps(*common[entry], (*_PAIRED, "specificity"))
        rows.append((_contrast(entry, control, entry.candidate.plan.preparing.impute, gaps), gaps))
    baseline = f"the {imputed[0][1].candidate.plan.preparing.impute} imputer on the same patients" if imputed else ""
    return ControlComparisons(
        rebalancing, _verdict(rows, ["auroc", "auprc"], "Another way of handling blanks", baseline)
    )


def _pairs(contest: Contest, dimension: str, baseline: str) -> list[tuple[FittedCandidate, FittedCandidate]]:
    """Each entry that ran, with the one that differs from it only in having the baseline method."""

    def parts(entry: FittedCandidate) -> dict[str, object]:
        plan, choices = entry.candidate.plan, entry.candidate.choices
        rest = {
            key: repr(value) for key, value in choices.items() if key not in ("ratio", "class_counts", "imputations")
        }
        return {"model": plan.model, "rebalance": plan.rebalancing.name, "impute": plan.preparing.impute, **rest}

    ran = [entry for entry in contest.entries if entry in contest.cards]
    controls = {tuple(parts(entry).values()): entry for entry in ran if parts(entry)[dimension] == baseline}
    found = [(entry, controls.get(tuple((parts(entry) | {dimension: baseline}).values()))) for entry in ran]
    return [(entry, control) for entry, control in found if control is not None and control is not entry]


def _on_common_rows(contest: Contest, *pair: FittedCandidate) -> tuple[Scorecard, Scorecard]:
    either = np.isnan(pair[0].risks.risk) | np.isnan(pair[1].risks.risk)
    first, second = (
        contest.cards[each]
        if np.array_equal(np.isnan(each.risks.risk), either)
        else Scorecard(
            contest.corrector.event,
            np.where(either, np.nan, each.risks.risk),
            each.risks.flagged,
            contest.cohort.outcome.weights,
        )
        for each in pair
    )
    return first, second


def _gaps(card: Scorecard, control: Scorecard, names: Iterable[str]) -> dict[str, _Gap]:
    return {
        name: _Gap(card.point[name][-1] - control.point[name][-1], card.drawn(name)[-1] - control.drawn(name)[-1])
        for name in names
    }


def _contrast(entry: FittedCandidate, control: FittedCandidate, method: str, gaps: dict[str, _Gap]) -> ControlContrast:
    rows = int(np.count_nonzero(~np.isnan(entry.risks.risk[0, :, 0] + control.risks.risk[0, :, 0])))
    differences = {name: interval(float(gap.point), gap.drawn) for name, gap in gaps.items()}
    return ControlContrast(
        entry.candidate.id, control.candidate.id, entry.candidate.plan.model, method, rows, differences, "no difference"
    )


def _verdict(
    rows: list[tuple[ControlContrast, dict[str, _Gap]]], tested: list[str], subject: str, control: str
) -> ControlComparison | None:
    """Bonferroni's correction over every contrast and tested metric, on bootstrap standard errors."""
    if not rows:
        return None
    critical = _TRAINING_DOUBT * NormalDist().inv_cdf(1 - _ERROR_RATE / (2 * len(rows) * len(tested)))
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
        conclusion = f"{subject} showed no {benefit} over {control} in {'any of ' * (len(rows) > 1)}{comparisons}"
    conclusion += "".join(
        f", and {words} in {counts[finding]}" for finding, words in _OTHERS.items() if counts[finding]
    )
    return ControlComparison(contrasts, tested, bool(better), f"{conclusion}.")


def _finding(gaps: list[_Gap], critical: float) -> Finding:
    """A gain is mixed when another metric is lower even by the unadjusted test."""
    signs = {sign for gap in gaps if (sign := _clear_sign(gap, critical))}
    if 1 in signs:
        return "mixed" if any(_clear_sign(gap, Z_95) == -1 for gap in gaps) else "better"
    return "worse" if signs else "no difference"


def _clear_sign(gap: _Gap, critical: float) -> int:
    drawn = gap.drawn[np.isfinite(gap.drawn)]
    is_clear = len(drawn) > 1 and abs(gap.point) > max(critical * drawn.std(), _LEAST_DIFFERENCE)
    return int(np.sign(gap.point)) if is_clear else 0
