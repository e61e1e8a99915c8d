"""The final model: its figures, its curves, its calibration and its thresholds."""

from collections.abc import Iterator
from typing import Any

from rarecast.catalogue.models import MODELS
from rarecast.catalogue.preparing import RECALIBRATIONS
from rarecast.figures.picture import Picture
from rarecast.figures.rows import Cell, heat_map
from rarecast.report.blocks import Block, Figure, Heading, Note, Paragraph, Section, Table
from rarecast.report.numbers import count, count_or_hidden, decimal, listed, metric, p_is, p_value, percent, with_ci
from rarecast.report.sections import judgements
from rarecast.report.sections.assessed import calibration_figure, decision_figures, ranking_figures, thresholds_table
from rarecast.report.sections.cohort import labels_of, unit_of
from rarecast.report.sections.phrases import (
    basis,
    has_many_classes,
    in_prose,
    is_corrected,
    label_of,
    metric_name,
    own_figures,
    settings_in_words,
    threshold_rule,
    weighting,
    winner_of,
)
from rarecast.results import Results
from rarecast.results.evidence import Assessment

__all__ = ["calibration_section", "final_section", "in_prose_with_ci", "threshold_section"]

_CALIBRATION = ("calibration_intercept", "calibration_slope", "observed_expected")
_BELOW_CHANCE = (
    "An AUROC under 0.5 is no reason to reverse the model. With little or no signal, cross-validation often gives one: "
    "a chance pattern in the training folds tends to run the other way in the rows left out."
)


def in_prose_with_ci(results: Results, *names: str) -> str:
    """Such as "AUROC 0.81 (95% CI 0.78 to 0.84) and PPV 12.9% (11.3% to 14.8%)"."""
    shown = [metric(name, results.final.metrics[name]) for name in names]
    texts = [with_ci(each) if place == 0 or each.parts[""] is None else each for place, each in enumerate(shown)]
    return listed(f"{in_prose(metric_name(name))} {text}" for name, text in zip(names, texts, strict=True))


def final_section(results: Results) -> Section:
    many = has_many_classes(results)
    text = (
        f"{'Averaged over the classes, each against the rest, the' if many else 'The'} final model had "
        f"{in_prose_with_ci(results, 'auroc', 'auprc', 'brier')}. At {'their thresholds' if many else 'its threshold'} "
        f"it had {in_prose_with_ci(results, 'sensitivity', 'specificity', 'ppv', 'npv')}. {basis(results)}"
    )
    blocks: list[Block] = [Paragraph(text, see=["performance", "by_class", "roc", "precision_recall", "specification"])]
    if is_corrected(results):
        blocks.append(
            Note(
                "A winner owes part of its lead to luck. Only the corrected figures allow for that, so they are the "
                "ones to quote. The curves, thresholds, subgroups and comparisons that follow are from the winner's "
                "own out-of-fold risks, and are not corrected."
            )
        )
    if (results.final.metrics["auroc"].estimate or 1) < 0.5 and results.design.held_out_rows is None:
        blocks.append(Note(_BELOW_CHANCE))
    if sample := judgements.in_the_sample(results):
        blocks.append(Paragraph(sample))
    blocks += [
        _metrics(results),
        *(_classes(results) if many else ()),
        *ranking_figures(*_panels(results)),
        _members(results),
    ]
    return Section("final", "The final model", blocks)


def _metrics(results: Results) -> Table:
    winner, corrected = winner_of(results), is_corrected(results)
    cut = "likeliest class" if has_many_classes(results) else "at 0.5"
    columns: dict[str, Any] = {"Corrected for the choice" if corrected else "Final model": results.final.metrics}
    columns |= {"The winner's own": winner.metrics} if corrected else {}
    columns[f"Raw output, {cut}"] = winner.raw_metrics
    columns |= {f"Raw output, {cut}, unweighted": winner.sample_metrics} if winner.sample_metrics else {}
    rows = [
        [metric_name(name), *(metric(name, each[name]) if name in each else "" for each in columns.values())]
        for name in results.final.metrics
    ]
    threshold = results.final.threshold
    notes = [
        "Estimate (95% CI).",
        "Means over the classes." if threshold is None else f"The threshold is a risk of {percent(threshold)}.",
        weighting(results, "Unless marked, the figures"),
        "The raw output is before recalibration.",
        "That of a blend is already calibrated." * (results.final.model == "blend"),
    ]
    return Table("performance", "Performance of the final model.", ["Measure", *columns], rows, notes)


def _classes(results: Results) -> Iterator[Block]:
    final, sizes = results.final, results.cohort.classes
    shown = ("auroc", "sensitivity", "specificity", "ppv", "calibration_slope")
    rows = [
        [label, count(sizes[label]), percent(final.thresholds[label].value), *(metric(m, own[m]) for m in shown)]
        for label, own in (final.by_class or {}).items()
    ]
    header = ["Class", "Rows", "Threshold", *map(metric_name, shown)]
    yield Table("by_class", "Each class against the rest.", header, rows, ["Estimate (95% CI).", basis(results)])
    if final.confusion:
        cells = [_shaded(row) for row in final.confusion]
        true, likeliest = [f"Truly {label}" for label in sizes], [f"Predicted {label}" for label in sizes]
        caption = f"Confusion matrix of the calibrated risks. Darker is more of the row. {own_figures(results)}"
        yield Figure("confusion", caption, Picture(heat_map, true, likeliest, cells, scale=(0, 1)))
        counts = [[label, *map(count_or_hidden, row)] for label, row in zip(sizes, final.confusion, strict=True)]
        yield Table("confusion", "The confusion matrix.", ["True class", *likeliest], counts, supplementary=True)


def _shaded(row: list[float | None]) -> list[Cell]:
    """A hidden cell is left pale."""
    total = sum(each or 0 for each in row) or 1
    return [Cell(count_or_hidden(each), (each or 0) / total) for each in row]


def _panels(results: Results) -> tuple[dict[str, Assessment], str]:
    """Each class's curves under its title, and what their captions end with."""
    panels = {f"{results.cohort.outcome}: {each.label}": each.assessment for each in results.evidence.classes}
    return panels, "Each class is set against the rest. " * has_many_classes(results) + own_figures(results)


def _members(results: Results) -> Table:
    final, labels, everything = results.final, labels_of(results.cohort), len(results.cohort.predictors)
    given = {each.id: each.settings["model"] for each in results.candidates}
    rows = [
        [
            label_of(each.model, MODELS),
            decimal(each.weight, 3),
            settings_in_words(given.get(each.id, {}) | each.chosen),
            "All" if len(each.predictors) == everything else ", ".join(labels[name] for name in each.predictors),
        ]
        for each in final.members
    ]
    notes = ["The weights are means over the classes." if final.intercept is None else ""]
    if final.intercept is not None:
        steps = ", before the isotonic curve" * (results.design.settings["recalibration"] == "isotonic")
        notes.append(f"The log odds are {decimal(final.intercept, 3)} plus each part's times its weight{steps}.")
    notes.append("model.rarecast holds the whole model.")
    header = ["Part", "Weight", "Settings", "Predictors"]
    return Table("specification", "What the final model consists of.", header, rows, notes, supplementary=True)


def calibration_section(results: Results) -> Section:
    classes, method = results.evidence.classes, results.design.settings["recalibration"]
    the = "Averaged over the classes, the" if has_many_classes(results) else "The"
    text = f"{the} final model had {in_prose_with_ci(results, *_CALIBRATION)}"
    if not has_many_classes(results):
        text += f"; in Spiegelhalter's test, {p_is(classes[0].assessment.spiegelhalter_p)}"
    if results.final.model == "blend":
        change = "A blend is calibrated as its parts are stacked."
    elif results.final.recalibrated:
        change = f'Its output was recalibrated, by the method "{RECALIBRATIONS[method].label}".'
    else:
        change = (
            "The saved model's output was left as it is"
            + ", since no change was shown to be needed" * (method != "none")
            + "."
        )
    stages = {"before": [each.uncorrected for each in classes], "after": [e.assessment.calibration for e in classes]}
    if has_many_classes(results):
        labels = [f"{results.cohort.outcome}: {each.label}" for each in classes]
        panels = {stage: dict(zip(labels, own, strict=True)) for stage, own in stages.items()}
    else:
        panels = {"before and after": {f"{stage.title()} recalibration": own[0] for stage, own in stages.items()}}
    figures = [
        calibration_figure(
            "calibration_before" if stage == "before" else "calibration",
            f"Calibration {stage} recalibration",
            own,
            own_figures(results),
        )
        for stage, own in panels.items()
    ]
    opening = Paragraph(
        f"{text}. {judgements.calibration(results, with_figures=False)} {change}",
        see=["calibration", "calibration_before"],
    )
    return Section("calibration", "Calibration", [opening, *figures, _calibration(results), _recalibrations(results)])


def _calibration(results: Results) -> Table:
    winner, rows = winner_of(results), list[list[str]]()
    for each in results.evidence.classes:
        many, found = has_many_classes(results), each.assessment
        after = (winner.by_class or {})[each.label] if many else winner.metrics
        stages = [("Before", winner.raw_metrics, each.uncorrected, "")] * (not many)
        stages.append((each.label if many else "After", after, found.calibration, p_value(found.spiegelhalter_p)))
        rows += [
            [
                name,
                *(metric(m, (metrics or {})[m]) for m in _CALIBRATION),
                metric("spiegelhalter_z", (metrics or {})["spiegelhalter_z"].estimate),
                p,
                *(decimal(gap, 3) for gap in (curve.ici, curve.e50, curve.e90, curve.emax)),
            ]
            for name, metrics, curve, p in stages
        ]
    first = "Class" if has_many_classes(results) else "Stage"
    header = [first, "Intercept", "Slope", "O/E", "Z", "p", "ICI", "E50", "E90", "Emax"]
    note = (
        "Estimate (95% CI). The ideal intercept is 0, and the ideal slope and O/E (observed over expected events) are "
        "1. Z and p are Spiegelhalter's, whose test can miss gross miscalibration. ICI, E50, E90 and Emax are the "
        "mean, median, 90th percentile and largest gap between a risk and the lowess curve, over all risks."
    )
    grouped = "p allows for rows that share a patient; Z does not." * bool(results.cohort.grouping_statement)
    caption = f"Calibration {'after' if has_many_classes(results) else 'before and after'} recalibration."
    return Table("calibration", caption, header, rows, [note, grouped, own_figures(results)])


def _recalibrations(results: Results) -> Table:
    points = ("auroc", "log_loss", "brier")
    rows = [
        [
            Heading(f"{label} (used)") if each.chosen else label,
            *(metric(name, each.metrics[name].estimate) for name in points),
            *(metric(name, each.metrics[name]) for name in _CALIBRATION),
            metric("spiegelhalter_z", each.metrics["spiegelhalter_z"].estimate),
        ]
        for each in results.recalibrations
        for label in [RECALIBRATIONS[each.method].label]
    ]
    header = ["Method", *map(metric_name, points), "Intercept", "Slope", "O/E", "Z"]
    notes = ["Each is learned on other rows than those it is judged on.", own_figures(results)]
    return Table("recalibrations", "The recalibrations side by side.", header, rows, notes, supplementary=True)


def threshold_section(results: Results) -> Section:
    if has_many_classes(results):
        text = f"Each class has its own threshold, set {threshold_rule(results)}."
        text += " So a row may be flagged for several classes, or for none."
    else:
        heading, counts = judgements.per_thousand(results)
        text = f"{heading}, {counts[0].lower()}{counts[1:]} {judgements.usefulness(results)}"
    folds = "In the chosen row, each fold used the threshold learned from the others."
    notes = [
        own_figures(results),
        weighting(results),
        "The counts in the text are corrected." * (is_corrected(results) and not has_many_classes(results)),
        folds * (results.design.held_out_rows is None),
    ]
    by_class = {each.label: each.assessment for each in results.evidence.classes}
    blocks: list[Block] = [
        Paragraph(text),
        *decision_figures(*_panels(results)),
        thresholds_table(by_class, unit_of(results.cohort), notes),
    ]
    return Section("thresholds", "Thresholds and clinical use", blocks)
