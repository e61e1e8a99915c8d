"""The report of an external validation: its first screen, the saved model's figures, and the order of the rest."""

from collections.abc import Iterator

from rarecast.report.blocks import Answers, Block, Note, Paragraph, Report, Section, Table, citing_all
from rarecast.report.numbers import count, counted, metric, percent, with_ci
from rarecast.report.sections.assessed import (
    calibration_figure,
    decision_figures,
    ranking_figures,
    thresholds_table,
    tiles,
)
from rarecast.report.sections.cohort import cohort_section, studied, unit_of
from rarecast.report.sections.differences import differences_in_words, differences_section
from rarecast.report.sections.groups import comparator_blocks, subgroup_blocks
from rarecast.report.sections.judgements import FEW_EVENTS, against_comparator, faults_in, flagging, is_too_wide
from rarecast.report.sections.phrases import metric_name
from rarecast.report.sections.updates import advice, calculator_file, model_file, update_blocks
from rarecast.results.validation import ValidationResults
from rarecast.stats.estimate import UNDEFINED

__all__ = ["calculator_file", "findings", "model_file", "validation_report", "warnings_of"]

_HEADLINE = ("auroc", "observed_expected", "calibration_slope", "sensitivity", "ppv")


def validation_report(results: ValidationResults) -> Report:
    card, rival = results.model, results.comparator
    sections = [
        _first_screen(results),
        Section("performance", "The saved model", list(_performance(results))),
        differences_section(results),
        Section("updates", "Updates", list(update_blocks(results))),
        Section("subgroups", "Subgroups", list(subgroup_blocks(results.subgroups))),
        Section("comparator", "Against the comparator", list(comparator_blocks(rival)) if rival else []),
        cohort_section(results.cohort, results.description),
    ]
    subtitle = f"The model {card.model}, made on {card.date}. Data: {results.cohort.source}."
    title = f"External validation: {card.title or card.event}"
    return Report(title, subtitle, [citing_all(each) for each in sections if each.blocks])


def warnings_of(results: ValidationResults) -> Iterator[str]:
    """What must be read before any figure."""
    auroc, found = results.final.metrics["auroc"], results.assessment
    if results.model.simulated:
        yield "The model was fitted to simulated data, and says nothing about real patients."
    if results.is_training_cohort:
        yield "These appear to be the rows that the model was fitted to. If so, this is no validation, and flatters it."
    if (fewest := min(found.events, found.rows - found.events)) < FEW_EVENTS:
        which = "with" if fewest == found.events else "without"
        yield f"There are only {counted(fewest, 'row')} {which} the event. Below {FEW_EVENTS}, figures are uncertain."
    if auroc.low is None or auroc.low <= 0.5:
        yield "Here the model is not shown to be better than chance. Check the outcome's coding and the units."
    if unscored := results.cohort.rows - results.final.rows:
        yield f"The model gives no risk to {counted(unscored, 'row')}. The figures are of the others."


def findings(results: ValidationResults) -> list[tuple[str, str]]:
    """Short answers, each after its question."""
    now, before = results.final.metrics, results.model.metrics
    auroc, earlier = with_ci(metric("auroc", now["auroc"])), metric("auroc", before.get("auroc", UNDEFINED))
    mean = ", averaged over the classes," * (results.final.threshold is None)
    answers = [
        ("How well it ranks", f"The AUROC{mean} was {auroc}, against {earlier} where the model was made."),
        ("Are its risks right?", _calibration(results)),
        ("At its threshold", _at_threshold(results)),
        ("How this cohort differs", differences_in_words(results)),
        ("Should it be updated?", advice(results)),
    ]
    return answers + [("Against the comparator", against_comparator(each)) for each in [results.comparator] if each]


def _first_screen(results: ValidationResults) -> Section:
    blocks: list[Block] = [
        Paragraph(
            f"The saved model was applied, unchanged, to {studied(results.cohort)}. {results.cohort.event_statement}"
        ),
        *(Note(text, warning=True) for text in warnings_of(results)),
        tiles(results.final.metrics, {name: metric_name(name) for name in _HEADLINE[:4]}),
        Answers(findings(results)),
    ]
    if results.final.threshold is None:
        blocks.append(Note(f"Curves, subgroups and differences take the event to be {results.model.event}."))
    return Section("summary", "", blocks)


def _calibration(results: ValidationResults) -> str:
    metrics, by_class = results.final.metrics, results.final.by_class
    no_fault = "No clear fault" + " in any class" * bool(by_class)
    no_fault += (
        ", but too few events to rule one out." if any(map(is_too_wide, (by_class or {"": metrics}).values())) else "."
    )
    if by_class:  # in a mean over the classes, opposite faults would cancel
        faults = [f'for "{label}" they were {faults_in(own)}' for label, own in by_class.items() if faults_in(own)]
        return f"No: {'; '.join(faults)}." if faults else no_fault
    ratio, slope = (with_ci(metric(name, metrics[name])) for name in ("observed_expected", "calibration_slope"))
    answer = f"No: they were {faults_in(metrics)}." if faults_in(metrics) else no_fault
    return f"{answer} Observed/expected was {ratio} and the calibration slope {slope}; 1 is ideal for both."


def _at_threshold(results: ValidationResults) -> str:
    row = next(each for each in results.assessment.thresholds if each.chosen)
    total, _, outcome = flagging(results.assessment.prevalence, row.sensitivity, row.specificity)
    cut = "each class's threshold" if row.threshold is None else f"a threshold of {percent(row.threshold)}"
    return f"Of {count(total)} {unit_of(results.cohort)}, {cut} {outcome}"


def _performance(results: ValidationResults) -> Iterator[Block]:
    card, found = results.model, results.assessment
    text = (
        f"The model was made from {counted(card.rows, 'row')} with {counted(card.events, 'event')}. Here it was given "
        "the same criteria, predictors and threshold, and nothing was fitted again."
    )
    yield Paragraph(text + "".join(f" It had been given {each}." for each in card.updates), see=["performance"])
    rows = [
        [metric_name(name), metric(name, value), metric(name, card.metrics.get(name, UNDEFINED))]
        for name, value in results.final.metrics.items()
    ]
    notes = ["Estimate (95% CI).", f"The earlier figures are from {card.validation}."]
    notes.append("The Brier score, log loss, AUPRC, PPV and NPV move with the event's frequency.")
    header = ["Measure", "In this cohort", "Where it was made"]
    yield Table("performance", "Performance of the saved model.", header, rows, notes)
    if by_class := results.final.by_class:
        rows = [[label, *(metric(name, own[name]) for name in _HEADLINE)] for label, own in by_class.items()]
        yield Table(
            "by_class", "Each class against the rest.", ["Class", *map(metric_name, _HEADLINE)], rows, notes[:1]
        )
    yield calibration_figure("calibration", "Calibration", {"": found.calibration})
    yield from ranking_figures({"": found})
    yield from decision_figures({"": found})
    yield thresholds_table({"": found}, unit_of(results.cohort))
