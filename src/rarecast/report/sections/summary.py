"""The first screen: what a clinician needs, in a minute."""

from collections.abc import Iterator

from rarecast.report.blocks import Answers, Block, Note, Paragraph, Section
from rarecast.report.numbers import count, counted, listed, metric, percent
from rarecast.report.sections import judgements
from rarecast.report.sections.assessed import tiles
from rarecast.report.sections.cohort import studied
from rarecast.report.sections.leaks import leak_notes
from rarecast.report.sections.phrases import (
    basis,
    final_in_words,
    has_many_classes,
    in_prose,
    is_corrected,
    leaned_on,
    metric_name,
    notes_on_final,
)
from rarecast.results import Results

__all__ = ["SIMULATED", "first_screen"]

SIMULATED = "These data are simulated. They show how rarecast works, and say nothing about real patients."

_TILES = {
    "auroc": "AUROC",
    "sensitivity": "Events caught (sensitivity)",
    "specificity": "Others cleared (specificity)",
    "ppv": "Flags that are right (PPV)",
}
_MEAN_TILES = {name: f"Mean {in_prose(metric_name(name))}" for name in _TILES}
_MOST_CLASSES_NAMED, _MOST_CRITERIA, _MOST_COLUMNS = 4, 3, 5
_PLAIN_REGRESSIONS = ("logistic", "lasso", "points_score")


def first_screen(results: Results, *, brief: bool = False) -> Section:
    """A brief one leaves out who was studied, which a run has already said."""
    blocks: list[Block] = [
        *leak_notes(results),
        Paragraph(results.cohort.event_statement),
        *[Note(SIMULATED)] * results.simulated,
        *(Note(text, warning=True) for text in judgements.cautions(results, with_leak=False)),
        tiles(results.final.metrics, _MEAN_TILES if has_many_classes(results) else _TILES),
        Answers(list(_findings(results))[brief:]),
        Paragraph(_basis(results)),
    ]
    return Section("summary", "", blocks)


def _findings(results: Results) -> Iterator[tuple[str, str]]:
    yield "Who was studied", _who(results)
    yield "The model", _model(results)
    yield "How well it predicts", f"{judgements.discrimination(results)} {judgements.calibration(results)}"
    if has_many_classes(results):
        yield "The rarer classes", _rarer_classes(results)
    else:
        heading, counts = judgements.per_thousand(results)
        yield heading, f"{counts} {judgements.usefulness(results)}"
    if sample := judgements.in_the_sample(results):
        yield "Sample and population", sample
    if rival := results.evidence.comparator:
        yield "Against the comparator", judgements.against_comparator(rival)
    if results.sites:
        yield "At other sites", judgements.elsewhere(results.sites, "site")
    if results.periods:
        yield "In later periods", judgements.elsewhere(results.periods, "period")
    yield "Did rebalancing help?", _helped(results) + judgements.rebalancing(results)
    yield "Were the data enough?", _enough(results) + judgements.enough_data(results)


def _basis(results: Results) -> str:
    """The findings that rest on something else must not borrow the final figures' credit."""
    others = ["against the comparator"] * bool(results.evidence.comparator)
    others += ["at other sites"] * bool(results.sites) + ["in later periods"] * bool(results.periods)
    if not others:
        return basis(results)
    text = basis(results).replace("These figures", "The final model's figures")
    text += f" Those {listed(others)} are not corrected." * is_corrected(results)
    return text + f" In those {listed(others)}, the event is any class but the commonest." * has_many_classes(results)


def _who(results: Results) -> str:
    cohort = results.cohort
    text = f"{studied(cohort)}, with {counted(len(cohort.predictors), 'predictor')}."
    if cohort.rows != cohort.rows_read:
        steps = [each.label for each in cohort.flow if each.excluded != 0]
        criteria = "; ".join(steps[:_MOST_CRITERIA]) + f"; and {len(steps) - _MOST_CRITERIA} more" * (
            len(steps) > _MOST_CRITERIA
        )
        read = "the" if cohort.rows_read is None else count(cohort.rows_read)
        text += f" Among {read} rows read, these met the criteria: {criteria}."
    if len(cohort.set_aside) > _MOST_COLUMNS:
        text += f" Set aside: {count(len(cohort.set_aside))} columns."
    elif cohort.set_aside:
        text += f" Set aside: {listed(cohort.set_aside)}."
    if suspected := dict.fromkeys(each.column for each in cohort.suspected_missing_codes):
        text += f" Check {listed(suspected, 3)} for missing codes that were used as real values."
    return text


def _model(results: Results) -> str:
    final, words = results.final, final_in_words(results)
    used = len({name for member in final.members for name in member.predictors})
    text = f"{words[0].upper()}{words[1:]}, fitted to {counted(used, 'predictor')}"
    text += f": the choice among {count(final.contenders)} candidates." if final.contenders > 1 else "."
    notes = [each for each in notes_on_final(results) if "near tie" not in each]
    if results.explanations and judgements.supports_a_model(results) and not has_many_classes(results):
        strongest = leaned_on(results.explanations.shap)
        notes += [f"It leans most on {listed(strongest)}."] * (0 < len(strongest) < used)
    return " ".join([text, *notes])


def _rarer_classes(results: Results) -> str:
    sizes, by_class = results.cohort.classes, results.final.by_class or {}
    rarer = sorted(sizes, key=lambda label: sizes[label])[:-1][:_MOST_CLASSES_NAMED]
    return " ".join(
        f'"{label}": AUROC {metric("auroc", by_class[label]["auroc"])}; at its threshold, sensitivity '
        f"{percent(by_class[label]['sensitivity'].estimate)} and PPV {percent(by_class[label]['ppv'].estimate)}."
        for label in rarer
    )


def _helped(results: Results) -> str:
    if (verdict := results.verdicts.rebalancing) is None:
        return ""
    helped = [each.id for each in verdict.contrasts if each.finding == "better"]
    if results.final.id in helped:
        return "Yes. "
    return "For some candidates, none of them the final model. " if helped else "Not shown. "


def _enough(results: Results) -> str:
    if not results.adequacy.enough:
        return "No. "
    if results.adequacy.events < judgements.FEW_EVENTS:
        return "In doubt, with so few events. "
    is_plain = all(each.model in _PLAIN_REGRESSIONS for each in results.final.members)
    return "Yes. " if is_plain else "Yes for a plain regression, but this model may need more. "
