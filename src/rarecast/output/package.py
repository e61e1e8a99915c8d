"""A finished study's final model, with all that it needs to be used elsewhere."""

from datetime import date
from typing import Any

import numpy as np

from rarecast.cohort.cohort import Cohort
from rarecast.model.arrays import Flags, Floats
from rarecast.model.links import no_event_of
from rarecast.model.profile import profile_of, synthetic_rows
from rarecast.model.saved import ModelCard, SavedModel
from rarecast.results import Design
from rarecast.workflows.develop import Development

__all__ = ["package", "training_rows"]

_BACKGROUND_ROWS = 32


def package(finished: Development) -> SavedModel:
    cohort, final, function = finished.cohort, finished.results.final, finished.model
    inputs = function.inputs()
    recipe = cohort.recipe.only(cohort.predictors[each].name for each in inputs)
    no_event = no_event_of(cohort.outcome.y, len(cohort.outcome.classes))
    rows = training_rows(finished)
    weights = None if cohort.outcome.weights is None else cohort.outcome.weights[rows]
    profiles = profile_of(recipe.predictors, cohort.x[rows][:, inputs], weights, finished.spec.hide_below)
    thresholds = list(final.thresholds.values())
    card = ModelCard(
        model=final.id,
        title=finished.spec.paper.title,
        outcome=cohort.summary.outcome,
        event=cohort.summary.event,
        classes=cohort.outcome.classes.labels,
        no_event=no_event,
        thresholds=tuple(each.value for each in thresholds),
        threshold_rule=thresholds[0].rule,
        threshold_target=thresholds[0].target,
        date=date.today().isoformat(),
        versions=finished.results.design.versions,
        simulated=finished.results.simulated,
        setting=finished.spec.paper.setting,
        criteria=tuple(step.label for step in cohort.summary.flow),
        **_population(cohort, no_event, rows, weights),
        validation=_validation(finished.results.design),
        metrics=final.metrics,
        profiles=profiles,
        suspected_leaks=tuple(finished.results.suspected_leaks),
        hide_below=finished.spec.hide_below,
    )
    complete_only = any(each.preparation.complete_only for member in function.members for each in member.pipelines)
    background = synthetic_rows(profiles, _BACKGROUND_ROWS, blanks=not complete_only, seed=0)
    saved = SavedModel(function.narrowed(), recipe, card, background)
    if saved.holds_rows and not finished.spec.include_rows:
        raise AssertionError("A model that holds patients' rows became the final one without include_rows.")
    return saved


def training_rows(finished: Development) -> Flags:
    """Which of the cohort's rows the final model learned from."""
    cohort = finished.cohort
    if cohort.held_out is not None:
        return ~cohort.held_out
    if finished.results.design.held_out_rows is None:
        return np.ones(len(cohort.outcome.y), bool)
    return ~np.isin(cohort.row, finished.predictions["row"].to_numpy())  # with a hold-out, only its rows are listed


def _population(cohort: Cohort, no_event: int, rows: Flags, weights: Floats | None) -> dict[str, Any]:
    event = cohort.outcome.y[rows] != no_event
    return {"rows": len(event), "events": int(event.sum()), "prevalence": float(np.average(event, weights=weights))}


def _validation(design: Design) -> str:
    if design.held_out_rows is not None:
        return f"{design.held_out_rows:,} held-out rows"
    return f"{design.folds}-fold cross-validation" + f", repeated {design.repeats} times" * (design.repeats > 1)
