"""The report of an external validation: the saved model on the new cohort, how that differs, and the updates."""

from collections.abc import Iterator

from rarecast.compare.validation import PAIRED, PredictorChange, UpdateResult, ValidationResults
from rarecast.figures import curves
from rarecast.figures.picture import Picture
from rarecast.model.drift import LEAST_DRIFT
from rarecast.model.profile import Profile
from rarecast.recipe.predictor import Predictor
from rarecast.report.blocks import (
    Block,
    Figure,
    Findings,
    Heading,
    Indented,
    Link,
    Note,
    Paragraph,
    Report,
    Section,
    Table,
    Tiles,
)
from rarecast.report.numbers import count, counted, decimal, listed, metric, p_value, percent, with_ci
from rarecast.report.sections.cohort import cohort_section, labels_of, studied, unit_of
from rarecast.report.sections.judgements import FEW_EVENTS, against_comparator
from rarecast.report.sections.words import metric_name
from rarecast.stats.estimate import UNDEFINED, Estimate

__all__ = ["calculator_file", "findings", "model_file", "validation_report", "warnings_of"]

_HEADLINE = ("auroc", "observed_expected", "calibration_slope", "sensitivity", "ppv")
_COMPARED = (
    "log_loss",
    "brier",
    "auroc",
    "observed_expected",
    "calibration_slope",
    "sensitivity",
    "specificity",
    "ppv",
)
_INTERVALS = "Estimate (95% CI)."
_CALIBRATION_LEGEND = (
    "The line is a smooth curve with its 95% band, points are tenths of risk, and the diagonal is ideal."
)


def model_file(update: str) -> str:
    return f"model_{update}.rarecast"


def calculator_file(update: str) -> str:
    return f"calculator_{update}.html"


def validation_report(results: ValidationResults) -> Report:
    card = results.model
    sections = [
        _first_screen(results),
        Section("performance", "The saved model", list(_performance(results))),
        Section("differences", "How this cohort differs", list(_differences(results))),
        Section("updates", "Updates", list(_updates(results))),
        Section("subgroups", "Subgroups", list(_subgroups(results))),
        Section("comparator", "Against the comparator", list(_comparator(results))),
        cohort_section(results.cohort, results.description),
    ]
    subtitle = f"The model {card.model}, made on {card.date}, applied to {results.cohort.source}."
    return Report(f"External validation: {card.title or card.event}", subtitle, [s for s in sections if s.blocks])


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
        ("How this cohort differs", _in_what(results)),
        ("Should it be updated?", _advice(results)),
    ]
    return answers + [("Against the comparator", against_comparator(each)) for each in [results.comparator] if each]


def _first_screen(results: ValidationResults) -> Section:
    metrics = results.final.metrics
    tiles = [
        (metric_name(name), metric(name, metrics[name].estimate), _interval(name, metrics[name]))
        for name in _HEADLINE[:4]
    ]
    blocks: list[Block] = [
        Paragraph(
            f"The saved model was applied, unchanged, to {studied(results.cohort)}. {results.cohort.event_statement}"
        ),
        *(Note(text, warning=True) for text in warnings_of(results)),
        Tiles(tiles),
        Findings(findings(results)),
    ]
    if results.final.threshold is None:
        blocks.append(Note(f"Curves, subgroups and differences take the event to be {results.model.event}."))
    return Section("summary", "", blocks)


def _interval(name: str, found: Estimate) -> str:
    return "" if found.low is None else f"95% CI {metric(name, found.low)} to {metric(name, found.high)}"


def _calibration(results: ValidationResults) -> str:
    if by_class := results.final.by_class:  # in a mean over the classes, opposite faults would cancel
        faults = [f'for "{label}" they were {_faults(own)}' for label, own in by_class.items() if _faults(own)]
        return f"No: {'; '.join(faults)}." if faults else "No clear fault in any class."
    metrics = results.final.metrics
    ratio, slope = (with_ci(metric(name, metrics[name])) for name in ("observed_expected", "calibration_slope"))
    answer = f"No: they were {_faults(metrics)}." if _faults(metrics) else "No clear fault."
    return f"{answer} Observed/expected was {ratio} and the calibration slope {slope}; 1 is ideal for both."


def _faults(metrics: dict[str, Estimate]) -> str:
    level = _fault(metrics["observed_expected"], "too high overall", "too low overall")
    return listed(filter(None, [level, _fault(metrics["calibration_slope"], "too far apart", "too close together")]))


def _fault(found: Estimate, below_one: str, above_one: str) -> str:
    if found.low is None or found.high is None:
        return ""
    return below_one if found.high < 1 else above_one if found.low > 1 else ""


def _at_threshold(results: ValidationResults) -> str:
    row = next(each for each in results.assessment.thresholds if each.chosen)
    start = "By each class's threshold" if row.threshold is None else f"From a risk of {percent(row.threshold)}"
    return (
        f"{start}, it flags {count(row.flagged)} of 1,000 {unit_of(results.cohort)}. It catches {count(row.caught)} "
        f"events and misses {count(row.missed)}, with {count(row.false_alarms)} false alarms."
    )


def _in_what(results: ValidationResults) -> str:
    labels = labels_of(results.cohort)
    drifted = [labels[each.shift.predictor] for each in _most_changed_first(results) if each.shift.drifted]
    rates = f"{percent(results.assessment.prevalence)}, against {percent(results.model.prevalence)}"
    which = f"The distribution of {listed(drifted, 6)} has" if drifted else "No predictor's distribution has clearly"
    return f"The event's frequency was {rates} in training. {which} changed."


def _most_changed_first(results: ValidationResults) -> list[PredictorChange]:
    return sorted(results.predictors, key=lambda each: (not each.shift.drifted, -(each.shift.stability_index or 0)))


def _advice(results: ValidationResults) -> str:
    if results.update_validation is None:
        return "There are too few events to update it."
    if results.recommended is None:
        return "Not shown. No update was clearly better than the model as it is."
    update = next(each for each in results.updates if each.name == results.recommended)
    gap = next(each.difference for each in update.against_unchanged if each.metric == "log_loss")
    return (
        f"Yes, by {update.label}, which changed the cross-validated log loss by {with_ci(metric('log_loss', gap))}. "
        f"The updated model is {model_file(update.name)}."
    )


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
    notes = [_INTERVALS, f"The earlier figures are from {card.validation}."]
    notes.append("The Brier score, log loss, AUPRC, PPV and NPV move with the event's frequency.")
    header = ["Measure", "In this cohort", "Where it was made"]
    yield Table("performance", "Performance of the saved model.", header, rows, notes)
    if by_class := results.final.by_class:
        rows = [[label, *(metric(name, own[name]) for name in _HEADLINE)] for label, own in by_class.items()]
        yield Table(
            "by_class", "Each class against the rest.", ["Class", *map(metric_name, _HEADLINE)], rows, notes[:1]
        )
    decision = "Decision curve. The model helps at the thresholds where its line is above both others."
    for key, caption, picture in [
        ("calibration", f"Calibration. {_CALIBRATION_LEGEND}", (curves.calibration, {"": found.calibration})),
        ("roc", "ROC curve. The diagonal is chance.", (curves.roc, {"": {"": found.roc}})),
        ("decision_curve", decision, (curves.decision_curve, {"": found})),
        (
            "risks",
            "Predicted risks by outcome. The last bar holds any higher ones.",
            (curves.risks_by_outcome, {"": found}),
        ),
    ]:
        yield Figure(key, caption, Picture(curves.plot_each, *picture))
    rows = [
        [
            Heading("The model's") if each.chosen else "",
            percent(each.threshold),
            *map(count, (each.flagged, each.caught, each.missed, each.false_alarms)),
            *map(percent, (each.sensitivity, each.specificity, each.ppv)),
        ]
        for each in found.thresholds
    ]
    header = ["Use", "Threshold", "Flagged", "Caught", "Missed", "False alarms", "Sensitivity", "Specificity", "PPV"]
    caption = f"What each threshold does to 1,000 {unit_of(results.cohort)}."
    yield Table("thresholds", caption, header, rows, supplementary=True)


def _differences(results: ValidationResults) -> Iterator[Block]:
    yield Paragraph(_in_what(results), see=["differences"])
    known = {each.name: (each, old) for each, old in zip(results.cohort.variables, results.model.profiles, strict=True)}
    rows = []
    for change in _most_changed_first(results):
        shift, (predictor, old) = change.shift, known[change.shift.predictor]
        name = predictor.label + f" ({predictor.unit})" * bool(predictor.unit)
        rows.append(
            [
                Heading(name) if shift.drifted else name,
                *_typical(predictor, old, change.profile),
                *map(percent, (old.blank_share, shift.blank_share)),
                count(shift.below_range + shift.above_range) if old.deciles else "",
                decimal(shift.stability_index),
            ]
        )
    header = [
        "Predictor",
        "In training",
        "Here",
        "Missing in training",
        "Missing here",
        "Out of range",
        "Stability index",
    ]
    notes = [
        "Median (10th to 90th percentile), or the level whose share of the known values moved most.",
        "Out of range counts the rows beyond the training cohort's lowest and highest values.",
        f"The population stability index is 0 for equal distributions. In bold, it is {LEAST_DRIFT:g} or more above "
        "what chance could give.",
    ]
    yield Table("differences", "The predictors here and in training, the most changed first.", header, rows, notes)


def _typical(predictor: Predictor, *profiles: Profile) -> list[str]:
    if predictor.kind == "numeric":
        return ["{4:.4g} ({0:.4g} to {8:.4g})".format(*each.deciles) if each.deciles else "" for each in profiles]
    old, new = ([share / ((1 - each.blank_share) or 1) for share in each.shares[:-1]] for each in profiles)
    level = max(reversed(range(len(old))), key=lambda place: round(abs(new[place] - old[place]), 9))
    return [f"{predictor.levels[level]}: {percent(shares[level])}" for shares in (old, new)]


def _updates(results: ValidationResults) -> Iterator[Block]:
    made = [each for each in results.updates if each.status == "ok"]
    yield Paragraph(
        "A new intercept moves every risk up or down. A new slope also spreads the risks or draws them together. "
        "Further training adds boosted trees to the result, and so can change who ranks above whom."
    )
    yield from (Note(f"Not tried: {each.label}. {each.reason}") for each in results.updates if each.reason)
    if not made:
        return
    text = (
        f"Each was judged by {results.update_validation} within this cohort, with a new threshold by the study's "
        "rule. From the simplest up, an update is advised only if the 95% interval of its log loss, less that of the "
        "model in hand, is below zero."
    )
    yield Paragraph(text, see=["updates", "update_gaps"])
    yield Findings([("Should it be updated?", _advice(results))])
    yield _update_table(results, made)
    gaps = [{gap.metric: gap.difference for gap in each.against_unchanged} for each in made]
    rows = [[metric_name(name), *(metric(name, each[name]) for each in gaps)] for name in PAIRED]
    notes = [
        f"{_INTERVALS} Lower is better for the log loss and the Brier score.",
        "An intercept or a slope changes no ranking: their AUROC moves only because each fold has its own.",
        "Sensitivity and specificity move with the new threshold.",
    ]
    yield Table("update_gaps", "Each update less the unchanged model.", ["Measure", *map(_title, made)], rows, notes)
    panels = {"Unchanged": results.assessment.calibration, **{_title(each): each.calibration for each in made}}
    caption = f"Calibration of each update, from out-of-fold risks. {_CALIBRATION_LEGEND}"
    yield Figure("update_calibration", caption, Picture(curves.plot_each, curves.calibration, panels))
    yield Note("An updated model has been fitted to this cohort, so it is no longer externally validated.")
    for each in made:
        yield Link(f"The calculator of {model_file(each.name)}, with {each.label}", calculator_file(each.name))


def _title(update: UpdateResult) -> str:
    return update.label.removeprefix("a ").capitalize()


def _update_table(results: ValidationResults, made: list[UpdateResult]) -> Table:
    columns = [results.final.metrics, *(each.metrics or {} for each in made)]
    rows: list[list[str]] = [[metric_name(name), *(metric(name, each[name]) for each in columns)] for name in _COMPARED]
    if results.final.threshold is not None:
        rows.append(["Threshold", *map(percent, [results.final.threshold, *(each.thresholds[0] for each in made)])])
    notes = [_INTERVALS, "Observed/expected is near 1 for any update, since each learns this cohort's frequency."]
    return Table("updates", "The model and its updates.", ["Measure", "Unchanged", *map(_title, made)], rows, notes)


def _subgroups(results: ValidationResults) -> Iterator[Block]:
    rows: list[list[str]] = []
    notes = [_INTERVALS, "Nothing is adjusted for the number of groups, so some will differ by chance."]
    for each in results.subgroups:
        rows.append([Heading(each.column)])
        notes += [f"{each.column}: {each.note}"] * bool(each.note)
        for group in each.groups:
            figures = (metric(name, group.metrics[name]) for name in _HEADLINE)
            rows.append([Indented(group.label), count(group.rows), count(group.events), *figures])
            notes += [f"{group.label}: {group.note}"] * bool(group.note)
    if rows:
        header = ["Subgroup", "Rows", "Events", *map(metric_name, _HEADLINE)]
        yield Table("subgroups", "The saved model within subgroups.", header, rows, notes)


def _comparator(results: ValidationResults) -> Iterator[Block]:
    if (rival := results.comparator) is None:
        return
    left_out = f" Rows without the score, left out on both sides: {count(rival.rows_without_score)}."
    yield Paragraph(against_comparator(rival) + left_out * bool(rival.rows_without_score), see=["comparator"])
    rows = [
        [
            metric_name(each.metric) + " at the same sensitivity" * (each.metric == "specificity"),
            *(metric(each.metric, found) for found in (each.model, each.score, each.difference)),
            p_value(each.p),
        ]
        for each in rival.contrasts
    ]
    if rows:
        header, notes = ["Measure", "Model", rival.column, "Difference", "p"], [_INTERVALS, rival.note or ""]
        yield Table("comparator", f"The saved model and {rival.column}, on the same rows.", header, rows, notes)
