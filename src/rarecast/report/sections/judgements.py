"""What the results allow one to say, each as plain sentences. A claim needs its 95% interval behind it."""

from collections.abc import Iterator

from rarecast.report.numbers import count, counted, decimal, estimate, exact_percent, listed, metric, percent, with_ci
from rarecast.report.sections.cohort import unit_of
from rarecast.report.sections.leaks import leak_caution
from rarecast.report.sections.phrases import Names, balances_itself, has_many_classes, rarest, threshold_rule, winner_of
from rarecast.results import Results
from rarecast.results.cohort import FEWEST_EVENTS
from rarecast.results.evidence import Comparator
from rarecast.results.refits import Transport
from rarecast.stats.estimate import Estimate

__all__ = [
    "FEW_EVENTS",
    "against_comparator",
    "beats_chance",
    "calibration",
    "cautions",
    "discrimination",
    "elsewhere",
    "enough_data",
    "faults_elsewhere",
    "faults_in",
    "flagging",
    "in_the_sample",
    "is_too_wide",
    "per_thousand",
    "rebalancing",
    "supports_a_model",
    "usefulness",
]

FEW_EVENTS = 100
_SUSPICIOUS_AUROC = 0.98
_WIDEST_INTERVAL = 0.6  # of the calibration slope, and of observed over expected events
_NOTABLE_AUROC_GAP = 0.02


def _side(found: Estimate, level: float) -> int:
    """1 if the whole interval is above the level, -1 if it is below, and otherwise 0."""
    if found.low is None or found.high is None:
        return 0
    return 1 if found.low > level else -1 if found.high < level else 0


def beats_chance(results: Results) -> bool:
    return _side(results.final.metrics["auroc"], 0.5) > 0


def supports_a_model(results: Results) -> bool:
    return beats_chance(results) and results.adequacy.events >= FEWEST_EVENTS


def cautions(results: Results, *, with_leak: bool = True) -> Iterator[str]:
    """What must be read before any figure. The first screen tells of a leak at more length, and leaves it out here."""
    if with_leak and (leak := leak_caution(results)):
        yield leak
    events, tested = results.adequacy.events, results.design.held_out_events
    few = rarest(results, events) + " to learn from" * (tested is not None)
    if events < FEWEST_EVENTS:
        yield f"{few} cannot support a model. The figures below may be mostly chance, and must not guide care."
    elif events < FEW_EVENTS:
        yield f"There are only {few}. With fewer than {FEW_EVENTS}, the model and its figures are uncertain."
    if tested is not None and tested < FEW_EVENTS:
        yield f"The hold-out has only {counted(tested, 'event')}. With fewer than {FEW_EVENTS}, figures are uncertain."
    auroc = results.final.metrics["auroc"]
    if not beats_chance(results):
        yield (
            f"The model is no better than chance, as far as these data show: its AUROC is "
            f"{with_ci(metric('auroc', auroc))}, and chance gives 0.5. It should not be used."
        )
    elif not has_many_classes(results) and (default := _unbeaten_default(results)):
        yield f"At its threshold, the model is not shown to be better than treating {default}."
    if not results.leak_signs and (auroc.estimate or 0) >= _SUSPICIOUS_AUROC and events >= FEWEST_EVENTS:
        yield "An AUROC this high is rare in medicine. A predictor may have been recorded after the outcome."
    if (rival := results.evidence.comparator) and rival.contrasts:
        side = _side(rival.contrasts[0].difference, 0)
        if side <= 0:
            yield f"The model is {'worse' if side else 'not shown to be better'} than {rival.column}, the comparator."
    yield from dict.fromkeys(each.note for each in results.final.thresholds.values() if each.note)


def _unbeaten_default(results: Results) -> str | None:
    """Net benefit exceeds that of treating everyone just when the unflagged have a lower event rate than the
    threshold, and that of treating nobody just when the flagged have a higher one."""
    metrics, threshold = results.final.metrics, results.final.threshold or 0
    if _side(metrics["npv"], 1 - threshold) <= 0:
        return "everyone"
    return "nobody" if _side(metrics["ppv"], threshold) <= 0 else None


def discrimination(results: Results) -> str:
    auroc = results.final.metrics["auroc"]
    shown = with_ci(metric("auroc", auroc))
    if has_many_classes(results):
        return f"The AUROC, averaged over the classes, was {shown}."
    if not beats_chance(results):
        return (
            f"The AUROC was {shown}, which is not {'clearly ' * ((auroc.estimate or 0) > 0.5)}above the 0.5 of chance."
        )
    return (
        f"The AUROC was {shown}: of two patients, one with the event and one without, the model gives the first the "
        f"higher risk {percent(auroc.estimate, 0)} of the time."
    )


def calibration(results: Results, *, with_figures: bool = True) -> str:
    metrics, classes = results.final.metrics, results.evidence.classes
    ratio, slope = metrics["observed_expected"], metrics["calibration_slope"]
    figures = f"{'on average, ' * has_many_classes(results)}observed/expected {decimal(ratio.estimate)}"
    if not beats_chance(results):
        return "Its risks are not shown to say more than the event rate does."
    figures += f", slope {decimal(slope.estimate)}" * (slope.estimate is not None)
    figures = f" ({figures})" * with_figures
    if faults := faults_in(metrics):
        return f"Its risks were {faults}{figures}."
    if doubtful := [f'"{label}"' for label, own in (results.final.by_class or {}).items() if faults_in(own)]:
        return f"Its risks showed signs of miscalibration for {listed(doubtful, 4)}{figures}."
    tests = [each.assessment.spiegelhalter_p for each in classes]
    if any(p is not None and p < 0.05 / len(tests) for p in tests):
        return f"Its risks had no clear fault in level or spread{figures}, but failed Spiegelhalter's test."
    if any(map(is_too_wide, [metrics, *(results.final.by_class or {}).values()])):
        where = " in every class" * has_many_classes(results)
        return f"These data cannot show whether its risks are well calibrated{where}{figures}."
    return f"Its risks showed no clear miscalibration{figures}."


def is_too_wide(metrics: dict[str, Estimate]) -> bool:
    """Whether the intervals leave room for a grave fault of calibration, so that finding none says little."""
    return any(
        each.low is None or each.high is None or each.high - each.low > _WIDEST_INTERVAL
        for each in (metrics["calibration_slope"], metrics["observed_expected"])
    )


def faults_in(metrics: dict[str, Estimate]) -> str:
    """Of calibration. It follows "the risks were", and is empty if none is clear."""
    spread = "too far apart" if (metrics["calibration_slope"].estimate or 0) > 0 else "no guide to the outcome"
    faults = [
        {1: "too low overall", -1: "too high overall"}.get(_side(metrics["observed_expected"], 1)),
        {1: "too close together", -1: spread}.get(_side(metrics["calibration_slope"], 1)),
    ]
    return listed(filter(None, faults))


def per_thousand(results: Results) -> tuple[str, str]:
    """A heading, and the final sensitivity and specificity retold as counts. Two classes only."""
    metrics, prevalence = results.final.metrics, results.evidence.classes[0].assessment.prevalence
    total, events, outcome = flagging(prevalence, metrics["sensitivity"].estimate, metrics["specificity"].estimate)
    return (
        f"For {count(total)} {unit_of(results.cohort)}",
        f"About {count(events)} have the event. Flagging a risk of {percent(results.final.threshold)} or more (a "
        f"threshold set {threshold_rule(results)}) {outcome}",
    )


def flagging(prevalence: float | None, sensitivity: float | None, specificity: float | None) -> tuple[int, int, str]:
    """A round number of patients that holds at least five events, those events, and what the flags do to them."""
    prevalence = prevalence or 0
    total = 1000 if prevalence >= 0.005 else 10_000 if prevalence >= 0.0005 else 100_000
    events = round(total * prevalence)
    caught = round(events * (sensitivity or 0))
    alarms = round((total - events) * (1 - (specificity or 0)))
    outcome = (
        f"flags {count(caught + alarms)}: it catches {count(caught)} of the {count(events)}, misses "
        f"{count(events - caught)} and raises {counted(alarms, 'false alarm')}."
    )
    return total, events, outcome


def usefulness(results: Results) -> str:
    if not supports_a_model(results):
        return "It is not shown to be better than treating everyone, or nobody."
    if default := _unbeaten_default(results):
        return f"At that threshold, its net benefit was not clearly above that of treating {default}."
    return "At that threshold, its net benefit was above that of treating everyone or nobody."


def in_the_sample(results: Results) -> str | None:
    """What a paper that ignored the sampling would print, beside the same flags in the population."""
    winner = winner_of(results)
    if not winner.sample_metrics or not winner.raw_metrics:
        return None
    sample, prevalence = winner.sample_metrics, results.cohort.population_prevalence
    where = f"At the real prevalence of {exact_percent(prevalence)}" if prevalence else "With the sampling weights"
    if sample["ppv"] is None:
        return f"The uncorrected output flags nobody at 0.5. {where}, the PPV at the threshold is " + (
            f"{with_ci(metric('ppv', results.final.metrics['ppv']))}."
        )
    return (
        f"In the sample as drawn, the uncorrected output at 0.5 has a sensitivity of {percent(sample['sensitivity'])}, "
        f"a PPV of {percent(sample['ppv'])} and an F1 of {metric('f1', sample['f1'])}. {where}, the PPV of those same "
        f"flags is {with_ci(metric('ppv', winner.raw_metrics['ppv']))}."
    )


def rebalancing(results: Results) -> str:
    if verdict := results.verdicts.rebalancing:
        text = Names(results).spelled_out(verdict.conclusion)
    elif any(each.rebalance != "none" for each in results.candidates):
        text = "No rebalanced candidate could be compared with its control."
    else:
        text = "No rebalancer was tried."
    return text + " The final model draws balanced subsamples of its own, and that was not tested." * balances_itself(
        results
    )


def enough_data(results: Results) -> str:
    found = results.adequacy
    verdict = "meets" if found.enough else "falls short of"
    return (
        f"For {counted(found.parameters, 'parameter')}, Riley's criteria ask for {count(found.needed.n)} rows with "
        f"{rarest(results, found.needed.events)}. The model "
        f"learned from {count(found.rows)} with {count(found.events)}, which {verdict} them."
    ) + " They count every record as another patient." * (results.cohort.patients != results.cohort.rows)


def against_comparator(rival: Comparator) -> str:
    if not rival.contrasts:
        return f"{rival.column} could not be compared. {rival.note}"
    auroc = rival.contrasts[0]
    verdict = {1: "better than", -1: "worse than", 0: "not clearly different from"}[_side(auroc.difference, 0)]
    rows = "rows" if rival.rows is None else counted(rival.rows, "row")
    return (
        f"On the {rows} that have both, the model was {verdict} {rival.column}: AUROC "
        f"{metric('auroc', auroc.model.estimate)} against {metric('auroc', auroc.score.estimate)}, a difference of "
        f"{with_ci(metric('auroc', auroc.difference))}."
    )


def faults_elsewhere(results: Results) -> Iterator[str]:
    """Good calibration in the folds must not be the last word where other sites or later periods speak against it."""
    for found, where in ((results.sites, "At sites left out of training"), (results.periods, "In later periods")):
        if found and found.groups.pooled and (faults := _pooled_faults(found)):
            yield f"{where}, the model's risks were {faults}."


def _pooled_faults(found: Transport) -> str:
    return faults_in({each.metric: each.estimate for each in found.groups.pooled})


def elsewhere(found: Transport, noun: str) -> str:
    """`noun` is "site" or "period"."""
    groups = found.groups.groups
    if not groups:
        return " ".join([f"No {noun} could be tested.", *found.notes[-1:]])
    pooled = {each.metric: each for each in found.groups.pooled}
    how = "each left out of training" if noun == "site" else "each predicted from the earlier ones"
    opening = f"In {counted(len(groups), noun)} (by {found.column}), {how},"
    auroc, ratio = pooled["auroc"], pooled["observed_expected"]
    if auroc.estimate.estimate is None:
        return f"{opening} the AUROC of all the tested rows was {with_ci(metric('auroc', found.overall['auroc']))}."
    some = f" of the {auroc.groups} with enough events" * (auroc.groups < len(groups))
    text = f"{opening} the pooled AUROC{some} was {with_ci(metric('auroc', auroc.estimate))}"
    text += f" and observed/expected {estimate(ratio.estimate)}." if ratio.estimate.estimate is not None else "."
    together = found.overall["auroc"].estimate
    if together is not None and abs(together - auroc.estimate.estimate) > _NOTABLE_AUROC_GAP:
        text += f" Over all the tested rows together, the AUROC was {metric('auroc', together)}."
    if faults := _pooled_faults(found):
        text += f" Risks there were {faults}."
    if auroc.prediction_low is not None:
        text += f" A new {noun} can expect an AUROC from {decimal(auroc.prediction_low)} to "
        text += f"{decimal(auroc.prediction_high)}{', which reaches down to chance' * (auroc.prediction_low <= 0.5)}."
    return text
